// Finding a core op by its name, among all families.
#include "willow/ir/ops.hpp"

#include <map>

#include "willow/ir/custom_op.hpp"
#include "willow/ir/forest_ops.hpp"
#include "willow/ir/image_ops.hpp"
#include "willow/ir/lookup_ops.hpp"
#include "willow/ir/quantized_ops.hpp"
#include "willow/ir/random_ops.hpp"
#include "willow/ir/recurrent_ops.hpp"
#include "willow/ir/scatter_ops.hpp"
#include "willow/ir/selection_ops.hpp"
#include "willow/ir/series_ops.hpp"
#include "willow/ir/shape_rules.hpp"
#include "willow/ir/text_ops.hpp"
#include "willow/support/fail.hpp"

namespace willow::ir {

const Op& coreOp(std::string_view name) {
  static const auto byName = [] {
    std::map<std::string_view, const Op*> ops;
    for (const auto& family :
         {elementwiseOps(), forestOps(), selectionOps(), movementOps(), recurrentOps(), scatterOps(), quantizedOps(),
          layerOps(), imageOps(), randomOps(), seriesOps(), lookupOps(), textOps(), customOps()}) {
      for (const Op* op : family) ops[op->name] = op;
    }
    return ops;
  }();
  const auto found = byName.find(name);
  if (found == byName.end()) fail("there is no op named '{}'", name);
  return *found->second;
}

}  // namespace willow::ir
