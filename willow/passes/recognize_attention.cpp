// Finds softmax(scale·q·kᵀ + mask)·v, wherever the exporter put the scale.
#include "willow/passes/matching.hpp"
#include "willow/passes/passes.hpp"
#include "willow/passes/rewriter.hpp"

namespace willow::passes {
using namespace ir;
namespace {

/// scale·product + mask.
struct Scores {
  const Node* product;
  double scale;
  /// Null if there is none.
  Value* mask;
};

/// Attention never stores its scores, so nothing else may read them at any step.
std::optional<Scores> scaledProductIn(Value* value, Value* mask) {
  const Scaled scaled = withoutScale(value);
  for (const Value* step = value; step != scaled.value; step = step->producer()->input(0)) {
    if (!step->soleUser()) return std::nullopt;
  }
  const Node* product = soleProducer(scaled.value, op::MatMul);
  return product ? std::optional(Scores{product, scaled.factor, mask}) : std::nullopt;
}

std::optional<Scores> scoresIn(const Symbols& symbols, Value* value) {
  const Node* add = soleProducer(value, op::Add);
  if (!add) return scaledProductIn(value, nullptr);
  for (const auto& [unmasked, mask] : bothOrders(*add)) {
    // A mask may not widen the scores.
    if (mask == unmasked || !fitsInto(symbols, mask->shape(), unmasked->shape())) continue;
    if (const std::optional<Scores> scores = scaledProductIn(unmasked, mask)) return scores;
  }
  return std::nullopt;
}

/// k, from the right operand of the product. Its scale may come before or after its Transpose.
Scaled keysIn(Editor& editor, Value* transposed) {
  Scaled keys = withoutScale(transposed);
  if (const Node* transpose = keys.value->producer(op::Transpose)) {
    const Scaled inner = withoutScale(transpose->input(0));
    keys = {withInputs(editor, *transpose, {inner.value}), keys.factor * inner.factor};
  }
  return {editor.transposeMatrix(keys.value), keys.factor};
}

/// `batch`, followed by the last two sizes of `matrices`.
Dims batched(Dims batch, const Value* matrices) {
  batch.insert(batch.end(), matrices->shape().end() - 2, matrices->shape().end());
  return batch;
}

bool recognizeProducts(Rewriter& rewriter, Node& node) {
  const Node* softmax = node.is(op::MatMul) ? soleProducer(node.input(0), op::Softmax) : nullptr;
  // It must normalise over the keys.
  if (!softmax || (*softmax)[key::axis] != softmax->output()->rank() - 1) return false;
  const std::optional<Scores> scores = scoresIn(rewriter.symbols(), softmax->input(0));
  Value* values = node.input(1);
  if (!scores || values == softmax->output()) return false;
  // With a constant it is a dense layer, whose weights are better packed once.
  if (isConstant(values) || isConstant(scores->product->input(1))) return false;
  // Keys and values may be shared between heads, but values that add heads would repeat the scores for each.
  const Dims& shape = scores->product->output()->shape();
  const Dims batch(shape.begin(), shape.end() - 2);
  for (const Value* operand : {scores->product->input(0), scores->product->input(1), values}) {
    if (!fitsInto(rewriter.symbols(), operand->shape(), batched(batch, operand))) return false;
  }

  const Scaled queries = withoutScale(scores->product->input(0)), keys = keysIn(rewriter, scores->product->input(1));
  std::vector<Value*> inputs{queries.value, keys.value, values};
  for (Value*& input : inputs) input = rewriter.expand(input, batched(batch, input));
  if (scores->mask) inputs.push_back(scores->mask);
  const double scale = scores->scale * queries.factor * keys.factor;
  return rewriter.replace(rewriter.add(op::Attention, inputs, {key::scale(scale)}));
}

}  // namespace

bool recognizeAttention(Graph& graph) { return applyPatterns(graph, {recognizeProducts}); }

}  // namespace willow::passes
