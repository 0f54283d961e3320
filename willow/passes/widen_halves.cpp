// 16-bit floats become float32 between a graph's edges.
#include <algorithm>
#include <unordered_map>

#include "willow/ir/bit_cast.hpp"
#include "willow/ir/custom_op.hpp"
#include "willow/passes/decompose.hpp"
#include "willow/passes/passes.hpp"

namespace willow::passes {
namespace {

using namespace ir;

bool isHalf(const Value* value) {
  return value->element() == DataType::FLOAT16 || value->element() == DataType::BFLOAT16;
}

}  // namespace

void widenHalves(Graph& graph, bool (*keeps)(const Node&)) {
  // The float32 value that a half stands for, where that is at hand unrounded.
  std::unordered_map<const Value*, Value*> wide;
  std::vector<Node*> nodes;
  for (Node& node : graph.nodes()) {
    // A subgraph takes its operands as they are, and is widened on its own.
    if (!subgraphsOf(node).empty()) continue;
    // Widening changes the bits, and a user's kernel expects the model's types.
    if (node.is(op::BitCast) || node.is(op::Custom)) continue;
    if (std::ranges::any_of(node.inputs(), isHalf) && !(keeps && keeps(node))) nodes.push_back(&node);
  }
  for (Node* node : nodes) {
    Editor editor(graph, node->origin, node);
    std::vector<Value*> inputs = node->inputs();
    // A value may also arrive by a way that rounds it, and must still equal itself. So comparisons take what is
    // rounded.
    const bool compares = node->output()->element() == DataType::BOOL;
    for (Value*& input : inputs) {
      if (!isHalf(input)) continue;
      if (compares) {
        input = editor.cast(input, DataType::FLOAT);
        continue;
      }
      if (!wide.contains(input)) wide[input] = editor.cast(input, DataType::FLOAT);
      input = wide.at(input);
    }
    Value* result = editor.add(node->op(), inputs, node->attributes());
    Value* narrowed = editor.cast(result, node->output()->element());
    if (narrowed != result) wide[narrowed] = result;
    graph.replaceUses(node->output(), narrowed);
  }
  eliminateDeadCode(graph);
}

}  // namespace willow::passes
