// Replaces integer arithmetic on sizes by its result, as dimensions.
#include <algorithm>

#include "willow/passes/matching.hpp"
#include "willow/passes/passes.hpp"
#include "willow/reference/contents.hpp"

namespace willow::passes {
using namespace ir;

bool foldShapes(Graph& graph) {
  reference::ProvenContents contents;
  bool changed = false;
  for (Node& node : graph.nodes()) {
    // Nodes on constants alone, or on nothing, are for foldConstants.
    if (node.outputCount() != 1 || !node.isUsed() || std::ranges::all_of(node.inputs(), isConstant)) continue;
    Value* result = node.output();
    const std::optional<Dims> values = contents.dimsOf(*result);
    if (!values) continue;
    const Attributes attributes{key::values(*values), key::shape(result->shape()), key::type(result->element())};
    graph.replaceUses(result, Editor(graph, node.origin, &node).add(op::Sizes, {}, attributes));
    changed = true;
  }
  // Not before, since `contents` knows values by their addresses.
  if (changed) eliminateDeadCode(graph);
  return changed;
}

}  // namespace willow::passes
