// Erases the nodes that no output depends on.
#include "willow/passes/passes.hpp"

namespace willow::passes {

bool eliminateDeadCode(ir::Graph& graph) {
  std::list<ir::Node>& nodes = graph.nodes();
  const size_t before = nodes.size();
  // Backwards, so that a node's users have gone before it is looked at.
  for (auto kept = nodes.end(); kept != nodes.begin();) {
    ir::Node& node = *std::prev(kept);
    if (node.isUsed()) {
      --kept;
    } else {
      graph.erase(node);
    }
  }
  return nodes.size() != before;
}

}  // namespace willow::passes
