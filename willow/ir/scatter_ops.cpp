#include "willow/ir/scatter_ops.hpp"

#include "willow/ir/ops.hpp"
#include "willow/ir/shape_rules.hpp"
#include "willow/support/fail.hpp"

namespace willow::ir {
namespace {

/// The second operand has positions along one axis of the first, and lies within its other axes.
void requireIndices(const Operands& in) {
  const Type &x = in[0], &indices = in[1];
  const int64_t indexed = checkedAxis(in, in.attributes[key::axis]);
  if (indices.element != DataType::INT32 && indices.element != DataType::INT64) {
    fail("indices must be int32 or int64, but {}", in.describe(1));
  }
  if (indices.rank() != x.rank()) fail("the ranks must agree, but {} and {}", in.describe(0), in.describe(1));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != indexed && !in.symbols.lessOrEqual(indices.dim(axis), x.dim(axis))) {
      fail("the indices leave axis {}, since {} and {}", axis, in.describe(0), in.describe(1));
    }
  }
}

std::vector<Type> gatherAlong(const Operands& in) {
  requireIndices(in);
  return {{in[0].element, in[1].shape}};
}

std::vector<Type> scatter(const Operands& in) {
  const Type &x = in[0], &indices = in[1], &updates = in[2];
  if (updates.element != x.element || updates.rank() != x.rank() || indices.rank() != x.rank()) {
    fail("the operands must agree, but {}, {} and {}", in.describe(0), in.describe(1), in.describe(2));
  }
  if (x.element == DataType::STRING && in.attributes[key::update] != Update::Replace)
    fail("strings can only be replaced, and not combined");
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!in.symbols.equal(indices.dim(axis), updates.dim(axis))) {
      fail("it needs an index for each update, but {} and {}", in.describe(1), in.describe(2));
    }
  }
  requireIndices(in);
  return {x};
}

std::vector<Type> overwrite(const Operands& in) {
  const Dims& shape = in.attributes[key::shape];
  const int64_t written = checkedAxis(in, in.attributes[key::axis]);
  for (size_t i = 0; i < 2; ++i) {
    bool fits = in[i].element == in[0].element && in[i].rank() == shape.size();
    for (int axis = 0; fits && axis < in[i].rank(); ++axis) {
      fits = axis == written ? in.symbols.lessOrEqual(in[i].dim(axis), shape[axis])
                             : in.symbols.equal(in[i].dim(axis), shape[axis]);
    }
    if (!fits) fail("the updates must fit along axis {}, but {} and {}", written, in.describe(0), in.describe(1));
  }
  if (in[2].element != DataType::INT64) fail("starts must be int64, but {}", in.describe(2));
  requireBroadcastsTo(in, 2, {shape.begin(), shape.begin() + written});
  return {{in[0].element, shape}};
}

}  // namespace

const Op op::GatherAlong{"GatherAlong", OpKind::Other, 2, 2, {"axis"}, gatherAlong};
const Op op::Scatter{"Scatter", OpKind::Other, 3, 3, {"axis", "update"}, scatter};
const Op op::Overwrite{"Overwrite", OpKind::Other, 3, 3, {"axis", "shape", "clears"}, overwrite};

void requireRoom(int64_t start, int64_t count, int64_t size) {
  if (start < 0 || start > size - count)
    fail("{} updates from the index {} on are out of range for an axis of size {}", count, start, size);
}

std::vector<const Op*> scatterOps() { return {&op::GatherAlong, &op::Scatter, &op::Overwrite}; }

}  // namespace willow::ir
