#include "willow/targets/cpu/edges.hpp"

#include <algorithm>

#include "willow/ir/editor.hpp"
#include "willow/ir/ops.hpp"
#include "willow/ir/scatter_ops.hpp"

namespace willow::cpu {
namespace {

using ir::Node;
using ir::Value;

/// The value whose memory `result` can share, if that is a graph input: writing `result` there changes nothing that is
/// still to be read.
const Value* continuedBy(const Value* result) {
  if (const Node* concat = result->producer(ir::op::Concat)) return concat->input(0);
  const Node* overwrite = result->producer(ir::op::Overwrite);
  if (!overwrite) return result;
  const Value* x = overwrite->input(0);
  return x->users().size() == 1 && !x->isGraphOutput() ? x : nullptr;
}

void makeRoom(Operand& operand, int axis, const ir::Dim& capacity) {
  ir::Dims room = operand.type.shape;
  room[axis] = maxOf(room[axis], capacity);
  operand.strides = denseStrides(room, ir::identityPermutation(operand.type.rank()));
}

/// Tensors that grow alike share a symbol, so that the layers which read them share kernels.
void addCapacity(Edges& edges, runtime::Continuation& added, ir::Symbols& symbols) {
  const auto lengthsOf = [&](const runtime::Continuation& one) {
    return ir::Dims{edges.inputs[one.input].type.dim(one.axis), edges.outputs[one.output].type.dim(one.axis)};
  };
  const runtime::Continuation& first = *std::ranges::find_if(
      edges.continuations, [&](const auto& one) { return one.axis >= 0 && lengthsOf(one) == lengthsOf(added); });
  const ir::Dim capacity = symbols.add({ir::Symbol::Source::Capacity, first.input, first.axis, 0});
  added.capacity = capacity.terms()[0].atoms[0].symbol;
  makeRoom(edges.inputs[added.input], added.axis, capacity);
  makeRoom(edges.outputs[added.output], added.axis, capacity);
}

}  // namespace

Edges edgesOf(const ir::Graph& graph, bool mayGrow) {
  Edges edges;
  const std::vector<Value*> inputs = graph.inputs();
  for (const Value* input : inputs)
    edges.inputs.push_back(rowMajorIn(Operand::Space::Input, edges.inputs.size(), input->type()));
  for (const auto& [name, value] : graph.outputs()) {
    const auto output = static_cast<int>(edges.outputs.size());
    edges.outputs.push_back(rowMajorIn(Operand::Space::Output, output, value->type()));
    const auto input = static_cast<int>(std::ranges::find(inputs, continuedBy(value)) - inputs.begin());
    if (input == inputs.size() || std::ranges::count(edges.continuations, input, &runtime::Continuation::input) > 0)
      continue;
    if (inputs[input]->shape() == value->shape()) {
      edges.continuations.push_back({input, output});
    } else if (const auto axis = static_cast<int>((*value->producer())[ir::key::axis]);
               mayGrow && !inputs[input]->type().dim(axis).isConstant()) {
      addCapacity(edges, edges.continuations.emplace_back(runtime::Continuation{input, output, axis}), graph.symbols());
    }
  }
  return edges;
}

}  // namespace willow::cpu
