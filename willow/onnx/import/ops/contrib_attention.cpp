// ONNX Runtime's attention ops and its rotary embedding. Heads are [batch, heads, length, depth] throughout.
#include <cmath>

#include "willow/ir/scatter_ops.hpp"
#include "willow/onnx/import/contrib.hpp"
#include "willow/onnx/import/ops/attention.hpp"
#include "willow/onnx/import/ops/quantization.hpp"

namespace willow::importer {
namespace {

Value* asIndices(NodeReader& node, Value* x, Dims shape) {
  if (!isInteger(x->element())) fail("it takes integers, but {}", describe(x));
  return node.reshape(node.cast(x, DataType::INT64), std::move(shape));
}

/// Turns pairs among the first `width` elements of each head. `positions` is [batch or 1, 1, length].
Value* rotated(NodeReader& node, Value* x, Value* positions, size_t firstTable, const Dim& width, bool interleaved) {
  const Dim half = floorDiv(width, 2), depth = x->shape()[3];
  const int64_t pairAxis = interleaved ? 4 : 3;
  const auto asPairs = [&](Value* value, const Dim& members) {
    Dims shape = value->shape();
    shape[3] = half;
    shape.insert(shape.begin() + pairAxis, members);
    return node.reshape(value, shape);
  };
  const auto lookUp = [&](size_t table) {
    Value* rows = node.add(op::Gather, {withRank(node.input(table), 2), positions}, {key::axis(0)});
    return asPairs(node.slice(rows, 3, 0, half), 1);
  };
  Value *cosine = lookUp(firstTable), *sine = lookUp(firstTable + 1), *pairs = asPairs(node.slice(x, 3, 0, width), 2);
  Value *first = node.slice(pairs, pairAxis, 0, 1), *second = node.slice(pairs, pairAxis, 1, 1);
  const auto times = [&](Value* a, Value* b) { return node.add(op::Mul, {a, b}); };
  Value* turned = node.add(op::Concat,
                           {node.add(op::Sub, {times(first, cosine), times(second, sine)}),
                            node.add(op::Add, {times(second, cosine), times(first, sine)})},
                           {key::axis(pairAxis)});
  turned = node.reshape(turned, {x->shape()[0], x->shape()[1], x->shape()[2], width});
  if (node.symbols().equal(width, depth)) return turned;
  return node.add(op::Concat, {turned, node.slice(x, 3, width, depth - width)}, {key::axis(3)});
}

Value* rotaryEmbedding(NodeReader& node) {
  Value *x = node.input(0), *ids = node.input(1);
  const bool isWhole = node.integer("rotary_embedding_dim") == 0, isJoined = x->rank() != 4;
  const Dim tableWidth = withRank(node.input(2), 2)->shape()[1] * 2;
  if (isJoined) {
    const bool isGiven = node.flag("num_heads") || !isWhole;
    x = splitHeads(node, x,
                   isGiven ? positiveInteger(node, "num_heads") : floorDiv(withRank(x, 3)->shape()[2], tableWidth));
  }
  const Dim length = x->shape()[2];
  Value* positions = ids->rank() == 2
                         ? asIndices(node, ids, {ids->shape()[0], 1, length})
                         : node.add(op::Add, {asIndices(node, ids, {1, 1, 1}), node.positions(length, 0, 1)});
  const Dim width = isWhole ? x->shape()[3] : positiveInteger(node, "rotary_embedding_dim");
  x = rotated(node, x, positions, 2, width, node.flag("interleaved"));
  return isJoined ? joinHeads(node, x) : x;
}

/// Which of `keys` keys a mask leaves: [batch] lengths, [2·batch] ends and starts, or a flag for each key.
Value* unpadded(NodeReader& node, Value* mask, const Dim& batch, const Dim& keys) {
  const Dims& shape = mask->shape();
  if (mask->rank() == 2 || mask->rank() == 3) {
    Value* flags = node.reshape(mask, {shape[0], 1, mask->rank() == 3 ? shape[1] : 1, shape.back()});
    return node.add(op::Less, {node.like(flags, 0), flags});
  }
  const bool hasStarts = mask->rank() == 1 && !node.symbols().equal(shape[0], batch);
  if (mask->rank() != 1 || (hasStarts && !node.symbols().equal(shape[0], batch * 2)))
    unsupported(fmt::format("this form of mask, where {},", describe(mask)));
  const auto bound = [&](const Dim& first) {
    return asIndices(node, node.slice(mask, 0, first, batch), {batch, 1, 1, 1});
  };
  Value* key = node.positions(keys, 0, 1);
  Value* beforeEnd = node.add(op::Less, {key, bound(0)});
  return hasStarts ? node.add(op::And, {beforeEnd, node.add(op::LessOrEqual, {bound(batch), key})}) : beforeEnd;
}

double scaleFor(const NodeReader& node, const Value* q) {
  const auto depth = static_cast<double>(node.symbols().specialize(q->type().dim(-1)));
  return node.real("scale") != 0 ? node.real("scale") : 1 / std::sqrt(depth);
}

Value* attend(NodeReader& node, Values operands) {
  const double scale = scaleFor(node, operands[0]);
  return node.add(op::Attention, std::move(operands), {key::scale(scale), key::zeroNaNs(false)});
}

/// What Attention and MultiHeadAttention share. Their mask is that input, and their bias is input 5.
Value* attendWithMasks(NodeReader& node, Value* q, Value* k, Value* v, size_t maskIndex, const Dim& pastLength) {
  const Dim &queries = q->shape()[2], &keys = k->shape()[2];
  Value* sum = nullptr;
  if (Value* mask = node.optionalInput(maskIndex))
    sum = penalty(node, unpadded(node, mask, q->shape()[0], keys), q->element(), node.real("mask_filter_value"));
  if (Value* bias = node.optionalInput(5)) sum = sum ? node.add(op::Add, {sum, bias}) : bias;
  if (node.flag("unidirectional")) {
    // A single query sees every key, also where those do not come from a past.
    const Dim first = pastLength + keys * (1 - minOf(maxOf(queries - 1, 0), 1));
    Value* last = node.add(op::Add, {node.positions(queries, 0, 2), node.sizes({first}, {})});
    Value* future =
        penalty(node, node.add(op::LessOrEqual, {node.positions(keys, 0, 1), last}), q->element(), -HUGE_VAL);
    sum = sum ? node.add(op::Add, {sum, future}) : future;
  }
  return joinHeads(node, attend(node, sum ? Values{q, k, v, sum} : Values{q, k, v}));
}

/// Attention from its product on. `product` holds the queries, keys and values side by side.
Values attendToProduct(NodeReader& node, Value* product) {
  Value *weights = node.input(1), *past = node.optionalInput(4);
  const Dim total = weights->shape()[1];
  Dims sizes = ir::toDims(node.integers("qkv_hidden_sizes"));
  if (sizes.empty()) sizes.assign(3, floorDiv(total, 3));
  if (sizes.size() != 3 || !node.symbols().equal(sizes[0] + sizes[1] + sizes[2], total))
    fail("the weights do not divide into those of queries, keys and values: {}", describe(weights));
  Value* all = plusInput(node, product, 2);
  Values heads;
  Dim first = 0;
  for (int64_t i = 0; i < 3; first = first + sizes[i++]) {
    Value* part = splitHeads(node, node.slice(all, 2, first, sizes[i]), positiveInteger(node, "num_heads"));
    if (past && i > 0) {
      Value* own = node.slice(withRank(past, 5), 0, i - 1, 1);
      part = appended(node, node.reshape(own, withoutAxes(own->shape(), {0})), part);
    }
    heads.push_back(part);
  }
  Value* y = attendWithMasks(node, heads[0], heads[1], heads[2], 3, past ? past->shape()[3] : 0);
  if (!node.hasOutput(1)) return {y};
  Dims shape = heads[1]->shape();
  shape.insert(shape.begin(), 2);
  return {y, node.reshape(node.add(op::Concat, {heads[1], heads[2]}, {key::axis(0)}), shape)};
}

Values attention(NodeReader& node) {
  return attendToProduct(node, node.add(op::MatMul, {withRank(node.input(0), 3), withRank(node.input(1), 2)}));
}

Values quantizedAttention(NodeReader& node) {
  Value *x = withRank(node.input(0), 3), *weights = withRank(node.input(1), 2);
  Value* sums =
      integerProduct(node, x, weights, zeroPoint(node, 6, x->element()), zeroPoint(node, 7, weights->element()));
  NodeReader plain = node.withInputs({x, weights, node.input(2), node.optionalInput(5), node.optionalInput(8)});
  return attendToProduct(plain,
                         node.cast(rescaled(node, sums, node.input(3), node.input(4)), node.input(2)->element()));
}

/// The queries, keys or values. The last input that is given may pack the rest: [batch, length, heads, parts, depth].
Value* unpackedPart(NodeReader& node, size_t part) {
  const size_t last = node.optionalInput(2) ? 2 : node.optionalInput(1) ? 1 : 0;
  if (part < last || last == 2) return node.input(part);
  const Dims& shape = withRank(node.input(last), 5)->shape();
  Value* packed = node.withShape(
      node.input(last), {shape[0], shape[1], node.integer("num_heads"), 3 - static_cast<int64_t>(last), shape[4]});
  return node.reshape(node.slice(packed, 3, static_cast<int64_t>(part - last), 1),
                      {shape[0], shape[1], shape[2] * shape[4]});
}

Values multiHeadAttention(NodeReader& node) {
  Values heads;
  Dim first = 0;
  for (size_t i = 0; i < 3; ++i) {
    Value* x = unpackedPart(node, i);
    // Keys and values that are split into heads have had their bias.
    if (i == 0 || x->rank() != 4) {
      const Dim width = withRank(x, 3)->shape()[2];
      if (Value* bias = node.optionalInput(3))
        x = node.add(op::Add, {x, node.slice(withRank(bias, 1), 0, first, width)});
      first = first + width;
      x = splitHeads(node, x, positiveInteger(node, "num_heads"));
    }
    heads.push_back(i == 0 ? x : appended(node, node.optionalInput(5 + i), x));
  }
  const Dim pastLength = node.optionalInput(6) ? node.input(6)->shape()[2] : 0;
  return {attendWithMasks(node, heads[0], heads[1], heads[2], 4, pastLength), heads[1], heads[2]};
}

/// A cache of `length` rows: for each sample the first `kept` of the past, then x, then zeros.
Value* updatedCache(NodeReader& node, Value* past, Value* x, Value* kept, const Dim& length) {
  Dims shape = x->shape();
  shape[2] = length;
  return node.add(op::Overwrite, {past ? past : node.slice(x, 2, 0, 0), x, node.reshape(kept, {shape[0], 1})},
                  {key::axis(2), key::shape(shape), key::clears(true)});
}

/// `attend` for GroupQueryAttention, whose heads are [batch, groups, heads of a group, …], with its bias of the scores,
/// its cap on them, and its sinks: one more score for each head, which takes a share of the softmax and has no value.
Value* attendInGroups(NodeReader& node, Value* q, Value* k, Value* v, Value* mask) {
  const Dim &groups = q->shape()[1], &members = q->shape()[2], &keys = k->shape()[3];
  if (Value* bias = node.optionalInput(10)) {
    const Dims& shape = withRank(bias, 4)->shape();
    const bool isShared = node.symbols().equal(shape[1], 1);
    bias = node.reshape(bias, {shape[0], isShared ? 1 : groups, isShared ? 1 : members, shape[2], shape[3]});
    mask = node.add(op::Add, {mask, node.slice(bias, 4, 0, keys)});
  }
  const double cap = node.real("softcap");
  const bool hasSinks = node.optionalInput(11) || node.integer("smooth_softmax") == 1;
  if (cap <= 0 && !hasSinks) return attend(node, {q, k, v, mask});

  const auto times = [&](Value* x, double factor) { return node.add(op::Mul, {x, node.like(x, factor)}); };
  Value* scores =
      times(node.add(op::MatMul, {node.widened(q), node.transposeMatrix(node.widened(k))}), scaleFor(node, q));
  if (cap > 0) scores = times(node.add(op::Tanh, {times(scores, 1 / cap)}), cap);
  node.requireBroadcastsTo(mask, scores->shape());
  scores = node.add(op::Add, {scores, node.widened(mask)});
  if (hasSinks) {
    Value* sinks = node.optionalInput(11) ? node.reshape(node.widened(node.input(11)), {groups, members, 1, 1})
                                          : node.like(scores, 0);
    Dims column = scores->shape();
    column.back() = 1;
    scores = node.add(op::Concat, {scores, node.expand(sinks, column)}, {key::axis(4)});
  }
  Value* shares = node.slice(node.add(op::Softmax, {scores}, {key::axis(4)}), 4, 0, keys);
  return node.cast(node.add(op::MatMul, {shares, node.widened(v)}), q->element());
}

/// GroupQueryAttention's position ids, as [batch, 1, queries]. A first prompt counts up from the first of them.
Value* givenPositions(NodeReader& node, const Dim& batch, const Dim& queries, const Dim& total) {
  Value* ids = node.slice(withRank(node.input(9), 2), 1, 0, queries);
  ids = asIndices(node, ids, {batch, 1, queries});
  Value* counted = node.add(op::Add, {node.slice(node.slice(ids, 0, 0, 1), 2, 0, 1), node.positions(queries, 0, 1)});
  Value* isFirst = node.add(op::Equal, {node.sizes({queries}, {}), node.sizes({total}, {})});
  return node.add(op::Where, {isFirst, counted, ids});
}

Values groupQueryAttention(NodeReader& node) {
  const int64_t heads = positiveInteger(node, "num_heads"), groups = positiveInteger(node, "kv_num_heads");
  if (heads % groups != 0) fail("num_heads, {}, is no multiple of kv_num_heads, {}", heads, groups);
  const bool isPacked = !node.optionalInput(1) && !node.optionalInput(2);
  Value* all = splitHeads(node, node.input(0), isPacked ? Dim(groups) * 2 + heads : heads);
  const auto part = [&](int64_t index) {
    return isPacked ? node.slice(all, 1, heads + (index - 1) * groups, groups)
                    : splitHeads(node, node.input(index), groups);
  };
  Value *q = node.slice(all, 1, 0, heads), *k = part(1), *v = part(2);
  const Dim batch = q->shape()[0], queries = q->shape()[2], depth = q->shape()[3];
  const Dim total = node.dimsOf(node.asScalar(node.input(6)))[0];

  // Each sample's last position. One that is padded on the right can only be in a first prompt, which keeps no past.
  Value* last = asIndices(node, node.input(5), {batch, 1, 1});
  Value* kept = node.add(op::Max, {node.add(op::Sub, {last, node.sizes({queries - 1}, {})}), node.like(last, 0)});
  Value* positions = node.add(op::Add, {kept, node.positions(queries, 0, 1)});
  if (node.flag("do_rotary")) {
    const Dim width = withRank(node.input(7), 2)->shape()[1] * 2;
    Value* turns = node.optionalInput(9) ? givenPositions(node, batch, queries, total) : positions;
    for (Value** x : {&q, &k}) *x = rotated(node, *x, turns, 7, width, node.flag("rotary_interleaved"));
  }
  const Dim length = node.optionalInput(3) ? maxOf(withRank(node.input(3), 4)->shape()[2], total) : total;
  k = updatedCache(node, node.optionalInput(3), k, kept, length);
  v = updatedCache(node, node.optionalInput(3) ? node.input(4) : nullptr, v, kept, length);

  Value* own = node.reshape(node.add(op::Min, {positions, last}), {batch, 1, 1, queries, 1});
  Value* key = node.positions(total, 0, 1);
  Value* visible = node.add(op::LessOrEqual, {key, own});
  if (const int64_t window = node.integer("local_window_size"); window > 0) {
    Value* reach = node.add(op::Sub, {own, node.sizes({window}, {})});
    visible = node.add(op::And, {visible, node.add(op::Less, {reach, key})});
  }
  const auto forEachHead = [&](Value* cache) {
    return node.expand(node.reshape(node.slice(cache, 2, 0, total), {batch, groups, 1, total, depth}),
                       {batch, groups, heads / groups, total, depth});
  };
  Value* y = attendInGroups(node, node.reshape(q, {batch, groups, heads / groups, queries, depth}), forEachHead(k),
                            forEachHead(v), penalty(node, visible, q->element(), -HUGE_VAL));
  return {joinHeads(node, node.reshape(y, q->shape())), k, v};
}

}  // namespace

std::vector<ContribOp> contribAttentionOps() {
  const SourceAttribute heads = integerOption("num_heads"), scale = realOption("scale", 0);
  const SourceAttribute causal = integerOption("unidirectional"), filter = realOption("mask_filter_value", -10000);
  return {
      {{"Attention", attention},
       6,
       {heads, scale, causal, filter, listOption("qkv_hidden_sizes")},
       {integerOption("do_rotary"), integerOption("rotary_embedding_dim"), integerOption("past_present_share_buffer")}},
      {{"QAttention", quantizedAttention},
       9,
       {heads, scale, causal, filter, listOption("qkv_hidden_sizes")},
       {integerOption("do_rotary"), integerOption("past_present_share_buffer")}},
      {{"MultiHeadAttention", multiHeadAttention}, 8, {heads, scale, causal, filter}},
      {{"GroupQueryAttention", groupQueryAttention},
       12,
       {heads, scale, integerOption("kv_num_heads"), integerOption("do_rotary"), integerOption("rotary_interleaved"),
        integerOption("local_window_size", -1), realOption("softcap", 0), integerOption("smooth_softmax", -1)},
       {integerOption("qk_output"), integerOption("causal", 1)}},
      {{"RotaryEmbedding", rotaryEmbedding},
       4,
       {heads, integerOption("interleaved"), integerOption("rotary_embedding_dim")},
       {realOption("scale", 1), integerOption("is_packed_batching")}},
  };
}

}  // namespace willow::importer
