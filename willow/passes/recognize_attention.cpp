// Finds softmax(scale·q·kᵀ + masks)·v, wherever the exporter put the scale, and however it grouped the heads.
#include <algorithm>

#include "willow/passes/matching.hpp"
#include "willow/passes/passes.hpp"
#include "willow/passes/rewriter.hpp"

namespace willow::passes {
using namespace ir;
namespace {

/// A mask, a bias for relative positions, and one to spare.
constexpr size_t kMostMasks = 3;

struct Mask {
  Value* value;
  /// Of the scores where it is added.
  Dims shape;
};

/// scale·product + masks.
struct Scores {
  const Node* product;
  double scale;
  /// In the order in which they are added.
  std::vector<Mask> masks;
};

Dims batchOf(const Dims& shape) { return {shape.begin(), shape.end() - 2}; }

/// Whether a Reshape only regroups matrices, as when heads are merged into the batch.
bool keepsMatrices(const Symbols& symbols, const Node& reshape) {
  const Type &from = reshape.input(0)->type(), &to = reshape.output()->type();
  return from.shape.size() >= 2 && to.shape.size() >= 2 && sameSize(symbols, from.dim(-1), to.dim(-1)) &&
         sameSize(symbols, from.dim(-2), to.dim(-2));
}

Value* beforeRegrouping(const Symbols& symbols, Value* value) {
  const Node* reshape = soleProducer(value, op::Reshape);
  return reshape && keepsMatrices(symbols, *reshape) ? reshape->input(0) : value;
}

/// Attention never stores its scores, so nothing else may read them at any step.
std::optional<Scores> scaledProductIn(const Symbols& symbols, Value* value) {
  const Scaled scaled = withoutScale(value);
  for (const Value* step = value; step != scaled.value; step = step->producer()->input(0)) {
    if (!step->soleUser()) return std::nullopt;
  }
  const Node* product = soleProducer(beforeRegrouping(symbols, scaled.value), op::MatMul);
  return product ? std::optional(Scores{product, scaled.factor, {}}) : std::nullopt;
}

std::optional<Scores> scoresIn(const Symbols& symbols, Value* value, size_t masksLeft = kMostMasks) {
  value = beforeRegrouping(symbols, value);
  const Node* add = soleProducer(value, op::Add);
  if (!add || masksLeft == 0) return scaledProductIn(symbols, value);
  for (const auto& [unmasked, mask] : bothOrders(*add)) {
    // A mask may not widen the scores.
    if (mask == unmasked || !fitsInto(symbols, mask->shape(), unmasked->shape())) continue;
    if (std::optional<Scores> scores = scoresIn(symbols, unmasked, masksLeft - 1)) {
      scores->masks.push_back({mask, unmasked->shape()});
      return scores;
    }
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
Value* beforeMergedTranspose(Editor& editor, const Value* value) {
  const Node* split = value->producer(op::Reshape);
  const Node* transpose = split ? split->input(0)->producer(op::Transpose) : nullptr;
  if (!transpose || (*transpose)[key::permutation] != Ints{0, 2, 1}) return nullptr;
  if (!keepsMatrices(editor.symbols(), *split)) return nullptr;
  Value* merged = transpose->input(0);
  return editor.reshape(beforeReshapes(merged), batched(batchOf(value->shape()), merged));
}

/// k, from the right operand of the product. Its scale may come before or after its Transpose.
Scaled keysIn(Editor& editor, Value* transposed) {
  Scaled keys = withoutScale(transposed);
  if (Value* plain = beforeMergedTranspose(editor, keys.value)) return {plain, keys.factor};
  if (const Node* transpose = keys.value->producer(op::Transpose)) {
    const Scaled inner = withoutScale(transpose->input(0));
    keys = {withInputs(editor, *transpose, {inner.value}), keys.factor * inner.factor};
  }
  return {editor.transposeMatrix(keys.value), keys.factor};
}

/// Matrices that broadcast to the batch `from`, grouped as the batch `to`.
Value* regrouped(Editor& editor, Value* x, const Dims& from, const Dims& to) {
  return editor.reshape(editor.expand(x, batched(from, x)), batched(to, x));
}

Value* sumOf(Editor& editor, const std::vector<Mask>& masks, const Dims& batch) {
  Value* sum = nullptr;
  for (auto [mask, shape] : masks) {
    if (batchOf(shape) != batch)
      mask = regrouped(editor, editor.reshape(mask, withRank(mask->shape(), static_cast<int>(shape.size()))),
                       batchOf(shape), batch);
    sum = sum ? editor.add(op::Add, {sum, mask}) : mask;
  }
  return sum;
}

bool recognizeProducts(Rewriter& rewriter, Node& node) {
  if (!node.is(op::MatMul)) return false;
  const Symbols& symbols = rewriter.symbols();
  const auto [softmax, zeroNaNs] = probabilitiesIn(beforeRegrouping(symbols, node.input(0)));
  // It must normalise over the keys.
  if (!softmax || (*softmax)[key::axis] != softmax->output()->rank() - 1) return false;
  const std::optional<Scores> scores = scoresIn(symbols, softmax->input(0));
  Value* values = node.input(1);
  if (!scores || values == node.input(0)) return false;
  // With a constant it is a dense layer, whose weights are better packed once.
  if (isConstant(values) || isConstant(scores->product->input(1))) return false;
  // Keys and values may be shared between heads, but values that add heads would repeat the scores for each.
  const Dims first = batchOf(scores->product->output()->shape()), last = batchOf(node.input(0)->shape());
  const auto fits = [&](const Value* x, const Dims& batch) { return fitsInto(symbols, x->shape(), batched(batch, x)); };
  if (!fits(scores->product->input(0), first) || !fits(scores->product->input(1), first) || !fits(values, last))
    return false;

  // In the grouping that a mask is added in, it need not be repeated for each head.
  const Dims batch = scores->masks.empty() ? first : batchOf(scores->masks.back().shape);
  const Scaled queries = withoutScale(scores->product->input(0)), keys = keysIn(rewriter, scores->product->input(1));
  std::vector<Value*> inputs{regrouped(rewriter, queries.value, first, batch),
                             regrouped(rewriter, keys.value, first, batch), regrouped(rewriter, values, last, batch)};
  if (Value* mask = sumOf(rewriter, scores->masks, batch)) inputs.push_back(mask);
  const double scale = scores->scale * queries.factor * keys.factor;
  Value* result = rewriter.add(op::Attention, inputs, {key::scale(scale), key::zeroNaNs(zeroNaNs)});
  return rewriter.replace(rewriter.reshape(result, node.output()->shape()));
}

/// For matrices that an Expand repeats and a Reshape regroups, the Expand's result. Otherwise null.
Value* repeatsIn(const Symbols& symbols, Value* value) {
  Value* repeated = beforeRegrouping(symbols, value);
  return repeated != value && repeated->producer(op::Expand) ? repeated : nullptr;
}

// Keys and values that are repeated for each head of a group, and then merged with the groups, would be copied.
// Splitting the queries into groups instead leaves the repeats as views.
bool splitHeadsIntoGroups(Rewriter& rewriter, Node& node) {
  if (!node.is(op::Attention)) return false;
  Value *keys = repeatsIn(rewriter.symbols(), node.input(1)), *values = repeatsIn(rewriter.symbols(), node.input(2));
  if (!keys || !values) return false;
  const Dims merged = batchOf(node.input(0)->shape()), grouped = batchOf(keys->shape());
  if (merged.empty() || grouped.size() != merged.size() + 1 || grouped != batchOf(values->shape())) return false;
  // Only the last axis of the batch is split.
  if (!sameShape(rewriter.symbols(), {merged.begin(), merged.end() - 1}, {grouped.begin(), grouped.end() - 2}))
    return false;

  std::vector<Value*> inputs{rewriter.reshape(node.input(0), batched(grouped, node.input(0))), keys, values};
  if (node.inputs().size() > 3) {
    Dims shape = withRank(node.input(3)->shape(), node.output()->rank());
    const bool isShared = shape.end()[-3] == 1;
    shape.end()[-3] = isShared ? 1 : grouped.back();
    shape.insert(shape.end() - 3, isShared ? 1 : grouped.end()[-2]);
    inputs.push_back(rewriter.reshape(node.input(3), shape));
  }
  return rewriter.replace(rewriter.reshape(withInputs(rewriter, node, inputs), node.output()->shape()));
}

}  // namespace

bool recognizeAttention(Graph& graph) { return applyPatterns(graph, {recognizeProducts, splitHeadsIntoGroups}); }

}  // namespace willow::passes
