// Computes once what several nodes compute alike.
#include <map>

#include "willow/ir/random_ops.hpp"
#include "willow/passes/passes.hpp"
#include "willow/passes/rewriter.hpp"

namespace willow::passes {
using namespace ir;
namespace {

/// Nodes with equal signatures have equal results, and their authors put them in the same place.
struct Signature {
  const Op* op;
  std::vector<Value*> inputs;
  Hash attributes;
  std::optional<int64_t> chip, pipelineStage;

  auto operator<=>(const Signature&) const = default;
};

}  // namespace

bool eliminateCommonSubexpressions(Graph& graph) {
  // Only looked up, so the order of its pointers has no effect.
  std::map<Signature, Node*> firsts;
  bool changed = false;
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    if (node.is(op::FreshSeed)) continue;
    Signature signature{&node.op(), node.inputs(), node.attributes().hash(), node.origin.chip,
                        node.origin.pipelineStage};
    const auto [first, isNew] = firsts.emplace(std::move(signature), &node);
    // The first one reads the same inputs, so this erases no other node.
    if (!isNew) changed = Rewriter(graph, node).replace(first->second->outputs());
  }
  return changed;
}

}  // namespace willow::passes
