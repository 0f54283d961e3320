// ONNX's Attention. Its function body adds float32 masks to those of other types, and takes the root of the scale.
#include "willow/onnx/import/ops/attention.hpp"

#include <cmath>

#include "willow/onnx/import/lowerings.hpp"

namespace willow::importer {
namespace {

enum Input { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kKeyCounts };
constexpr size_t kScoresOutput = 3;

/// The given mask as scores. Keys past its end are hidden.
Value* givenMask(NodeReader& node, DataType type, const Dim& keys) {
  Value* mask = node.input(kMask);
  requireRankAtLeast(mask, 1);
  mask = mask->element() == DataType::BOOL ? penalty(node, mask, type, -HUGE_VAL) : node.cast(mask, type);
  if (node.opset() < 24 || node.symbols().equal(mask->shape().back(), keys)) return mask;
  Dims missing = mask->shape();
  missing.back() = keys - missing.back();
  return node.add(op::Concat, {mask, node.filled(type, -HUGE_VAL, missing)}, {key::axis(mask->rank() - 1)});
}

/// All that is added to scores of that shape, or null.
Value* biasFor(NodeReader& node, DataType type, const Dims& shape) {
  Value* sum = node.optionalInput(kMask) ? givenMask(node, type, shape[3]) : nullptr;
  const auto keepKeysBefore = [&](Value* end) {
    Value* term = penalty(node, node.add(op::Less, {node.positions(shape[3], 0, 1), end}), type, -HUGE_VAL);
    sum = sum ? node.add(op::Add, {sum, term}) : term;
  };
  if (node.flag("is_causal")) {
    const Dim past = node.optionalInput(kPastKeys) ? node.input(kPastKeys)->shape()[2] : 0;
    keepKeysBefore(node.add(op::Add, {node.positions(shape[2], 0, 2), node.sizes({past + 1}, {})}));
  }
  if (Value* counts = node.optionalInput(kKeyCounts)) keepKeysBefore(node.reshape(counts, {shape[0], 1, 1, 1}));
  if (sum) node.requireBroadcastsTo(sum, shape);
  return sum;
}

/// Repeats each head of keys or values for the query heads that share it.
Value* forEachHead(NodeReader& node, Value* x, const Dim& heads) {
  const Dims& shape = x->shape();
  if (node.symbols().equal(shape[1], heads)) return x;
  Value* repeated = node.expand(node.reshape(x, {shape[0], shape[1], 1, shape[2], shape[3]}),
                                {shape[0], shape[1], floorDiv(heads, shape[1]), shape[2], shape[3]});
  return node.reshape(repeated, {shape[0], heads, shape[2], shape[3]});
}

/// The scores as they are scaled, capped, masked and normalised, which is how `qk_matmul_output_mode` counts them.
Values stagesOfScores(NodeReader& node, Value* q, Value* k) {
  const double scale =
      node.has("scale") ? node.real("scale") : 1 / std::sqrt(node.symbols().specialize(q->shape().back()));
  Value* scaled = node.add(op::Mul, {node.add(op::MatMul, {q, node.transposeMatrix(k)}), node.like(q, scale)});
  Value* capped = scaled;
  if (node.real("softcap") != 0) {
    Value* cap = node.like(q, node.real("softcap"));
    capped = node.add(op::Mul, {node.add(op::Tanh, {node.add(op::Div, {scaled, cap})}), cap});
  }
  Value* bias = biasFor(node, q->element(), scaled->shape());
  Value* masked = bias ? node.add(op::Add, {capped, bias}) : capped;
  return {scaled, capped, masked, node.add(op::Softmax, {masked}, {key::axis(3)})};
}

/// Spelled out, since a cap or an output may need the scores. Where none does, the passes make it one op again.
Values attention(NodeReader& node) {
  const bool isJoined = node.input(kQueries)->rank() == 3;
  const auto heads = [&](Input input, std::string_view count) {
    if (isJoined && node.integer(count) <= 0) fail("{} must be positive", count);
    return isJoined ? splitHeads(node, node.input(input), node.integer(count)) : withRank(node.input(input), 4);
  };
  Value* q = heads(kQueries, "q_num_heads");
  Value* k = appended(node, node.optionalInput(kPastKeys), heads(kKeys, "kv_num_heads"));
  Value* v = appended(node, node.optionalInput(kPastValues), heads(kValues, "kv_num_heads"));
  Value* queries = node.widened(q);
  const auto shared = [&](Value* x) { return forEachHead(node, node.cast(x, queries->element()), q->shape()[1]); };

  const Values stages = stagesOfScores(node, queries, shared(k));
  Value* y = node.cast(node.add(op::MatMul, {stages.back(), shared(v)}), q->element());
  Values results{isJoined ? joinHeads(node, y) : y, k, v};
  if (node.hasOutput(kScoresOutput)) {
    const int64_t mode = node.integer("qk_matmul_output_mode");
    if (mode < 0 || mode >= std::ssize(stages)) fail("there is no qk_matmul_output_mode {}", mode);
    results.push_back(node.cast(stages[mode], q->element()));
  }
  return results;
}

constexpr Lowering kLowerings[] = {{"Attention", attention}};

}  // namespace

Value* withRank(Value* x, int rank) {
  if (x->rank() != rank) fail("it needs {} axes, but {}", rank, describe(x));
  return x;
}

Value* splitHeads(NodeReader& node, Value* x, const Dim& heads) {
  const Dims& shape = withRank(x, 3)->shape();
  return node.transpose(node.reshape(x, {shape[0], shape[1], heads, floorDiv(shape[2], heads)}), {0, 2, 1, 3});
}

Value* joinHeads(NodeReader& node, Value* x) {
  const Dims& shape = x->shape();
  return node.reshape(node.transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

Value* appended(NodeReader& node, Value* past, Value* x) {
  return past ? node.add(op::Concat, {withRank(past, 4), x}, {key::axis(2)}) : x;
}

Value* penalty(NodeReader& node, Value* visible, DataType type, double hidden) {
  return node.add(op::Where, {visible, node.scalar(type, 0), node.scalar(type, hidden)});
}

std::span<const Lowering> attentionLowerings() { return kLowerings; }

}  // namespace willow::importer
