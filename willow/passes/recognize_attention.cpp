// Finds softmax(scale·q·kᵀ + mask)·v, wherever the exporter put the scale.
#include <algorithm>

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

/// `batch`, followed by the last two sizes of `matrices`.
Dims batched(Dims batch, const Value* matrices) {
  batch.insert(batch.end(), matrices->shape().end() - 2, matrices->shape().end());
  return batch;
}

struct Probabilities {
  /// Null if they come from none.
  const Node* softmax;
  bool zeroNaNs = false;
};

/// p = softmax(…), or where(p == p, p, 0), which is how PyTorch keeps a query with no keys from giving NaN.
Probabilities probabilitiesIn(Value* value) {
  const Node* where = soleProducer(value, op::Where);
  if (!where) return {soleProducer(value, op::Softmax)};
  const Node* test = soleProducer(where->input(0), op::Equal);
  const Value* p = where->input(1);
  if (!test || test->input(0) != p || test->input(1) != p) return {nullptr};
  if (where->input(2)->scalar() != 0 || value->rank() != p->rank()) return {nullptr};
  const auto isOurs = [&](const Node* user) { return user == where || user == test; };
  if (p->isGraphOutput() || !std::ranges::all_of(p->users(), isOurs)) return {nullptr};
  return {p->producer(op::Softmax), true};
}

/// x, if `value` is its matrices transposed in PyTorch's way: with the leading axes merged before, and split after.
Value* beforeMergedTranspose(const Symbols& symbols, const Value* value) {
  const Node* split = value->producer(op::Reshape);
  const Node* transpose = split ? split->input(0)->producer(op::Transpose) : nullptr;
  if (!transpose || (*transpose)[key::permutation] != Ints{0, 2, 1}) return nullptr;
  const Value* merged = transpose->input(0);
  Value* x = beforeReshapes(transpose->input(0));
  if (x->rank() != value->rank()) return nullptr;
  Dims swapped = x->shape();
  std::swap(swapped.end()[-2], swapped.end()[-1]);
  const bool keepsMatrices = sameShape(symbols, merged->shape(), batched({merged->shape()[0]}, x));
  return keepsMatrices && sameShape(symbols, swapped, value->shape()) ? x : nullptr;
}

/// k, from the right operand of the product. Its scale may come before or after its Transpose.
Scaled keysIn(Editor& editor, Value* transposed) {
  Scaled keys = withoutScale(transposed);
  if (Value* plain = beforeMergedTranspose(editor.symbols(), keys.value)) return {plain, keys.factor};
  if (const Node* transpose = keys.value->producer(op::Transpose)) {
    const Scaled inner = withoutScale(transpose->input(0));
    keys = {withInputs(editor, *transpose, {inner.value}), keys.factor * inner.factor};
  }
  return {editor.transposeMatrix(keys.value), keys.factor};
}

bool recognizeProducts(Rewriter& rewriter, Node& node) {
  if (!node.is(op::MatMul)) return false;
  const auto [softmax, zeroNaNs] = probabilitiesIn(node.input(0));
  // It must normalise over the keys.
  if (!softmax || (*softmax)[key::axis] != softmax->output()->rank() - 1) return false;
  const std::optional<Scores> scores = scoresIn(rewriter.symbols(), softmax->input(0));
  Value* values = node.input(1);
  if (!scores || values == node.input(0)) return false;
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
  return rewriter.replace(rewriter.add(op::Attention, inputs, {key::scale(scale), key::zeroNaNs(zeroNaNs)}));
}

}  // namespace

bool recognizeAttention(Graph& graph) { return applyPatterns(graph, {recognizeProducts}); }

}  // namespace willow::passes
