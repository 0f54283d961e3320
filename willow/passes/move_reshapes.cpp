// Moves reshapes out of the way of fusion, so that elementwise ops follow the op that makes their operand.
#include <algorithm>

#include "willow/passes/matching.hpp"
#include "willow/passes/passes.hpp"
#include "willow/passes/patterns.hpp"

namespace willow::passes {
using namespace ir;
namespace {

/// Neighbouring axes along all of which an operand varies, or along all of which it is broadcast.
struct Run {
  bool varies;
  Dim size;
};

/// The shape that broadcasts against a Reshape's operand as `shape` does against its result. Absent if the Reshape
/// mixes an axis along which `shape` varies with one along which it does not.
std::optional<Dims> shapeBefore(const Node& reshape, Dims shape) {
  const Dims &from = reshape.input(0)->shape(), &to = reshape.output()->shape();
  shape = withRank(std::move(shape), std::ssize(to));
  std::vector<Run> runs;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 1) continue;
    const bool varies = shape[axis] != 1;
    if (varies && shape[axis] != to[axis]) return std::nullopt;
    if (runs.empty() || runs.back().varies != varies) runs.push_back({varies, 1});
    runs.back().size = runs.back().size * to[axis];
  }

  Dims result;
  for (const Run& run : runs) {
    for (Dim covered = 1; covered != run.size;) {
      if (result.size() == from.size()) return std::nullopt;
      const Dim& size = from[result.size()];
      covered = covered * size;
      result.push_back(run.varies ? size : 1);
    }
  }
  while (result.size() < from.size() && from[result.size()] == 1) result.emplace_back(1);
  return result.size() == from.size() ? std::optional(result) : std::nullopt;
}

/// The shape that an operand takes when its elementwise op moves before `reshape`. Absent if it cannot, or if that
/// would only trade one Reshape of the full size for another.
std::optional<Dims> operandShapeBefore(const Node& reshape, Value* operand) {
  if (operand == reshape.output()) return reshape.input(0)->shape();
  if (operand->type().size() == 1) return Dims();
  std::optional<Dims> shape = shapeBefore(reshape, operand->shape());
  const bool isFull = shape == reshape.input(0)->shape();
  return !isFull || isConstant(operand) || beforeReshapes(operand)->shape() == shape ? shape : std::nullopt;
}

// op(reshape(x), y) → reshape(op(x, y)).
bool sinkThroughElementwise(Rewriter& rewriter, Node& node) {
  if (node.op().kind != OpKind::Elementwise) return false;
  const Dims& result = node.output()->shape();
  // Another reader would keep the Reshape alive, and an operand that widens the result has no place before it.
  const auto leading = std::ranges::find_if(
      node.inputs(), [&](const Value* input) { return soleProducer(input, op::Reshape) && input->shape() == result; });
  if (leading == node.inputs().end()) return false;

  std::vector<Dims> shapes;
  for (Value* input : node.inputs()) {
    std::optional<Dims> shape = operandShapeBefore(*(*leading)->producer(), input);
    if (!shape) return false;
    shapes.push_back(std::move(*shape));
  }
  std::vector<Value*> inputs;
  for (size_t i = 0; i < shapes.size(); ++i)
    inputs.push_back(rewriter.reshape(beforeReshapes(node.input(i)), shapes[i]));
  return rewriter.replace(rewriter.reshape(withInputs(rewriter, node, inputs), result));
}

// reduce(reshape(x)) → reshape(reduce(x)).
bool sinkThroughReduce(Rewriter& rewriter, Node& node) {
  const Node* reshape = node.is(op::Reduce) ? soleProducer(node.input(0), op::Reshape) : nullptr;
  if (!reshape) return false;
  const std::optional<Dims> reduced = shapeBefore(*reshape, node.output()->shape());
  if (!reduced) return false;
  Value* x = reshape->input(0);
  Ints axes = identityPermutation(x->rank());
  std::erase_if(axes, [&](int64_t axis) { return (*reduced)[axis] == x->shape()[axis]; });
  Value* result = rewriter.add(op::Reduce, {x}, node.attributes().with({key::axes(axes)}));
  return rewriter.replace(rewriter.reshape(result, node.output()->shape()));
}

// reshape(x·w + bias) → reshape(x)·w + bias, which also frees a residual Add that could not move before the Reshape.
bool liftOverProduct(Rewriter& rewriter, Node& node) {
  if (!node.is(op::Reshape) || node.output()->rank() < 2) return false;
  const Node* user = node.output()->soleUser();
  if (!user || user->op().kind != OpKind::Elementwise) return false;
  const Node* add = soleProducer(node.input(0), op::Add);
  const Node* matMul = soleProducer(add ? add->input(0) : node.input(0), op::MatMul);
  // Rows can be regrouped only if all meet the same matrix, and keep their columns.
  if (!matMul || matMul->input(1)->rank() != 2) return false;
  const Dim& columns = matMul->output()->shape().back();
  if (columns == 0 || node.output()->shape().back() != columns) return false;
  if (add && !fitsInto(rewriter.symbols(), withRank(add->input(1)->shape(), 2), {1, columns})) return false;

  Dims rows = node.output()->shape();
  rows.back() = matMul->input(0)->shape().back();
  Value* product = rewriter.add(op::MatMul, {rewriter.reshape(matMul->input(0), rows), matMul->input(1)});
  return rewriter.replace(add ? rewriter.add(op::Add, {product, add->input(1)}) : product);
}

}  // namespace

bool moveReshapes(Graph& graph) {
  return applyPatterns(graph,
                       {foldConstant, simplifyReshape, liftOverProduct, sinkThroughElementwise, sinkThroughReduce});
}

}  // namespace willow::passes
