// Turns the product of a one-hot matrix and a table into a lookup.
#include <algorithm>
#include <limits>

#include "willow/passes/matching.hpp"
#include "willow/passes/passes.hpp"
#include "willow/passes/patterns.hpp"

namespace willow::passes {
using namespace ir;
namespace {

/// The Equal whose result `numbers` holds as ones and zeros, or null.
const Node* comparisonIn(const Value* numbers) {
  const Node* node = numbers->producer();
  if (!node) return nullptr;
  const bool selects = node->is(op::Where) && node->input(1)->scalar() == 1 && node->input(2)->scalar() == 0;
  if (!selects && !node->is(op::Cast)) return nullptr;
  return node->input(0)->shape() == numbers->shape() ? node->input(0)->producer(op::Equal) : nullptr;
}

/// Whether it is 0, 1, …, count − 1 along its last axis.
bool countsUp(const Value* classes, const Dim& count) {
  // A fraction equals no class, but would be truncated to one.
  if (!isInteger(classes->element()) || classes->rank() == 0) return false;
  if (classes->shape().back() != count || classes->type().size() != count) return false;
  const std::optional<std::vector<double>> values = smallConstant(classes);
  return values && std::ranges::equal(*values, identityPermutation(std::ssize(*values)));
}

/// The product for each class in turn, and then for none. That is `weights` and a row of zeros, except that the
/// product also multiplies the other rows by zero, which gives NaN where one of them is not finite.
Value* productTable(Editor& editor, Value* weights) {
  const DataType type = weights->element();
  Value* zero = editor.scalar(type, 0);
  Value* rows =
      editor.add(op::Pad, {weights, zero}, {key::before({0, 0}), key::after({1, 0}), key::padMode(PadMode::Constant)});
  if (!isFloat(type)) return rows;
  // Zero is false, and NaN is true.
  Value* spoils = editor.cast(editor.cast(editor.add(op::Mul, {rows, zero}), DataType::BOOL), DataType::INT32);
  Value* inColumn = editor.add(op::Reduce, {spoils}, {key::axes({0}), key::reduction(Reduction::Sum)});
  Value* nan = editor.scalar(type, std::numeric_limits<double>::quiet_NaN());
  return editor.add(op::Where, {editor.add(op::Equal, {spoils, inColumn}), rows, nan});
}

// matMul(indices == [0, 1, 2, …], weights) → gather(weights, indices).
bool pickRows(Rewriter& rewriter, Node& node) {
  if (!node.is(op::MatMul)) return false;
  Value* weights = node.input(1);
  const Node* equal = comparisonIn(node.input(0));
  // The table is worth making only once.
  if (!equal || !isConstant(weights) || weights->rank() != 2) return false;
  Value* indices = equal->input(0);
  const Dim& classes = weights->shape()[0];
  if (!countsUp(equal->input(1), classes)) return false;
  // Each row must compare one index with every class.
  if (indices->rank() > 0 && indices->shape().back() != 1) return false;

  if (indices->element() != DataType::INT32) indices = rewriter.cast(indices, DataType::INT64);
  const Dims& result = node.output()->shape();
  indices = rewriter.reshape(indices, {result.begin(), result.end() - 1});
  // Both limits are the index of the table's last row.
  Value* low = rewriter.scalar(indices->element(), -1);
  Value* high = rewriter.scalar(indices->element(), static_cast<double>(classes.offset()));
  indices = rewriter.add(op::Clip, {indices, low, high});
  return rewriter.replace(rewriter.add(op::Gather, {productTable(rewriter, weights), indices}, {key::axis(0)}));
}

}  // namespace

bool recognizeOneHotProduct(Graph& graph) { return applyPatterns(graph, {foldConstant, pickRows}); }

}  // namespace willow::passes
