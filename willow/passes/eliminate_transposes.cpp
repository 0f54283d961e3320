// Moves transposes towards the outputs, where they meet and cancel.
#include <algorithm>

#include "willow/passes/matching.hpp"
#include "willow/passes/passes.hpp"
#include "willow/passes/patterns.hpp"

namespace willow::passes {
using namespace ir;
namespace {

/// Whether undoing the permutation on an operand leaves no Transpose to run.
bool isFreeToUndo(const Value* operand, const Ints& permutation) {
  const Node* transpose = operand->producer(op::Transpose);
  return isConstant(operand) || (transpose && (*transpose)[key::permutation] == permutation) ||
         keepsOrder(withRank(operand->shape(), std::ssize(permutation)), inversePermutation(permutation));
}

Value* undone(Editor& editor, Value* operand, const Ints& permutation) {
  if (operand->rank() == 0) return operand;
  Value* full = editor.reshape(operand, withRank(operand->shape(), std::ssize(permutation)));
  return editor.transpose(full, inversePermutation(permutation));
}

/// The attributes that do before the permutation what the node's do after it.
Attributes attributesBefore(const Node& node, const Ints& permutation) {
  const Ints inverse = inversePermutation(permutation);
  const auto undo = [&](auto perAxis) { return perAxis(permuted(node[perAxis], inverse)); };
  if (node.is(op::Pad)) return node.attributes().with({undo(key::before), undo(key::after)});
  if (node.is(op::Slice)) return {undo(key::starts), undo(key::strides), undo(key::shape)};
  if (node.is(op::Reduce)) {
    Ints axes = permuted(permutation, node[key::axes]);
    std::ranges::sort(axes);
    return node.attributes().with({key::axes(axes)});
  }
  return node.attributes().has(key::axis.name) ? Attributes{key::axis(permutation[node[key::axis]])}
                                               : node.attributes();
}

/// The node, applied to `inputs` and then transposed.
Value* transposedAfter(Editor& editor, const Node& node, std::vector<Value*> inputs, const Ints& permutation) {
  return editor.transpose(editor.add(node.op(), std::move(inputs), attributesBefore(node, permutation)), permutation);
}

// op(transpose(x), transpose(y)) → transpose(op(x, y)), for elementwise ops and Concat.
bool sinkThroughOperands(Rewriter& rewriter, Node& node) {
  if (node.op().kind != OpKind::Elementwise && !node.is(op::Concat)) return false;
  const auto leading = std::ranges::find_if(node.inputs(), [&](const Value* input) {
    // One Transpose must go for the one that comes, and that one must not be larger.
    return soleProducer(input, op::Transpose) &&
           (node.is(op::Concat) || sameShape(rewriter.symbols(), input->shape(), node.output()->shape()));
  });
  if (leading == node.inputs().end()) return false;
  const Ints& permutation = (*(*leading)->producer())[key::permutation];
  if (!std::ranges::all_of(node.inputs(), [&](Value* input) { return isFreeToUndo(input, permutation); })) return false;

  std::vector<Value*> inputs;
  for (Value* input : node.inputs()) inputs.push_back(undone(rewriter, input, permutation));
  return rewriter.replace(transposedAfter(rewriter, node, inputs, permutation));
}

// op(transpose(x)) → transpose(op(x)), for Reduce, Slice and Pad.
bool sinkThroughAxes(Rewriter& rewriter, Node& node) {
  if (!node.is(op::Reduce) && !node.is(op::Slice) && !node.is(op::Pad)) return false;
  const Node* transpose = node.input(0)->producer(op::Transpose);
  // The others shrink their operand, so a second Transpose of their result costs little.
  if (!transpose || (node.is(op::Pad) && !node.input(0)->soleUser())) return false;
  // But many slices that overlap, as a convolution's taps do, would turn each element many times.
  constexpr int64_t kMostTurns = 4;
  const int64_t share = node.input(0)->type().size().example() / std::ssize(node.input(0)->users());
  if (node.is(op::Slice) && node.output()->type().size().example() / kMostTurns > share) return false;
  std::vector<Value*> inputs = node.inputs();
  inputs[0] = transpose->input(0);
  return rewriter.replace(transposedAfter(rewriter, node, inputs, (*transpose)[key::permutation]));
}

// transpose(softmax(transpose(x))) → softmax(x) along another axis.
bool cancelAroundSoftmax(Rewriter& rewriter, Node& node) {
  if (!node.is(op::Transpose) || !node.input(0)->soleUser()) return false;
  const Node* softmax = node.input(0)->producer();
  if (!softmax || (!softmax->is(op::Softmax) && !softmax->is(op::LogSoftmax))) return false;
  const Node* first = softmax->input(0)->producer(op::Transpose);
  // The last axis is the quickest, so it is given up only if both transposes go.
  if (!first || (*first)[key::permutation] != inversePermutation(node[key::permutation])) return false;
  const Attributes attributes = attributesBefore(*softmax, (*first)[key::permutation]);
  return rewriter.replace(rewriter.add(softmax->op(), {first->input(0)}, attributes));
}

}  // namespace

bool eliminateTransposes(Graph& graph) {
  return applyPatterns(graph, {foldConstant, simplifyTranspose, simplifyReshape, sinkThroughOperands, sinkThroughAxes,
                               cancelAroundSoftmax});
}

}  // namespace willow::passes
