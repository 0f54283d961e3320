#include "willow/targets/tile/node_work.hpp"

#include <algorithm>
#include <utility>

#include "willow/ir/editor.hpp"
#include "willow/kernels/channelwise.hpp"
#include "willow/targets/tile/ops.hpp"

namespace willow::tile {
namespace {

namespace core = ir::op;
namespace key = ir::key;
using ir::Node;
using Kind = WorkLoop::Kind;
using sim::Codelet;

std::vector<WorkLoop> loopsOver(const Extents& shape) {
  std::vector<WorkLoop> loops;
  for (const int64_t size : shape) loops.push_back({size});
  return loops;
}

/// Axis i goes with loop `first + i`, unless it is broadcast.
WorkInput alongLoops(Mapping x, int first = 0) {
  std::vector<AxisUse> axes(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) axes[axis].loop = x.shape[axis] == 1 ? -1 : first + axis;
  return {std::move(x), axes};
}

/// A codelet with one input, whose output has its shape and type.
Work unary(Codelet codelet, const Mapping& x, const ir::Ints& parameters = {}) {
  return {codelet, loopsOver(x.shape), {alongLoops(x)}, x.type, [=](const Box&, bool) { return parameters; }};
}

/// Sums in stages, for as long as a stage leaves partial results.
Mapping reduce(Emitter& emitter, Mapping x, const ir::Ints& axes, int64_t fold, int64_t divisor) {
  const auto isLeft = [&](int64_t axis) { return x.shape[axis] > 1; };
  while (std::ranges::any_of(axes, isLeft)) {
    Work work = unary(Codelet::Reduce, x);
    for (const int64_t axis : axes) work.loops[axis].kind = Kind::Summed;
    work.parameters = [&](const Box& turns, bool) {
      const bool isLast = std::ranges::all_of(axes, [&](int64_t axis) { return turns[axis].size() == x.shape[axis]; });
      return ir::Ints{fold, isLast ? divisor : 1};
    };
    x = emitter.run(work);
  }
  return x;
}

/// Runs work whose first loop is its depth, and joins the partial results.
Mapping overDepth(Emitter& emitter, Work work, int64_t depth, int64_t fold = static_cast<int64_t>(Reduction::Sum)) {
  work.loops.insert(work.loops.begin(), {depth, Kind::Summed});
  work.hidesFirstAxis = true;
  const Mapping sums = reduce(emitter, emitter.run(work), {0}, fold, 1);
  return reshaped(sums, {sums.shape.begin() + 1, sums.shape.end()});
}

Mapping matMul(Emitter& emitter, const Extents& shape, const Mapping& a, const Mapping& b) {
  const int rank = static_cast<int>(shape.size());
  Work work{Codelet::MatMul, loopsOver(shape), {alongLoops(withRank(a, rank), 1), alongLoops(withRank(b, rank), 1)}};
  work.inputs[0].axes[rank - 1].loop = work.inputs[1].axes[rank - 2].loop = 0;
  work.parameters = [](const Box&, bool adds) { return ir::Ints{adds}; };
  work.accumulates = true;
  return overDepth(emitter, std::move(work), a.shape.back());
}

/// Makes axes 1 and 2 of the first input a sliding window, and gives the codelet its parameters after `first(adds)`.
void slide(Work& work, const Node& node, const ir::Ints& taps, int firstLoop,
           const std::function<int64_t(bool)>& first) {
  WorkInput& x = work.inputs[0];
  for (int i = 0; i < 2; ++i) {
    x.axes[1 + i] = {firstLoop + i, node[key::strides][i], (taps[i] - 1) * node[key::dilations][i] + 1,
                     node[key::before][i].example()};
  }
  work.parameters = [=, &node, axes = x.axes, shape = x.tensor.shape](const Box& turns, bool adds) {
    ir::Ints parameters{first(adds)};
    for (int i = 0; i < 2; ++i) {
      // A tile's padding is what its windows cover beyond its part of the input, as far as the node's own goes.
      const AxisUse& use = axes[1 + i];
      const Range padded = use.paddedRange(turns[use.loop]), held = use.rangeWithin(shape[1 + i], turns[use.loop]);
      const int64_t paddedEnd = std::min(padded.end, shape[1 + i] + node[key::after][i].example());
      parameters.insert(parameters.end(), {taps[i], use.stride, node[key::dilations][i], held.begin - padded.begin,
                                           paddedEnd - held.end});
    }
    return parameters;
  };
}

Mapping conv(Emitter& emitter, const Node& node, const Extents& shape, Mapping x, Mapping weights) {
  // The loops are the input channels, and then the output's axes.
  enum { kChannel, kImage, kY, kX, kGroup, kFilter };
  const Extents filter = weights.shape;
  Work work{Codelet::Conv,
            loopsOver(shape),
            {{std::move(x), {{kImage}, {}, {}, {kGroup}, {kChannel}}},
             {std::move(weights), {{kGroup}, {}, {}, {kChannel}, {kFilter}}}}};
  slide(work, node, {filter[1], filter[2]}, kY, [](bool adds) { return adds; });
  work.accumulates = true;
  return overDepth(emitter, std::move(work), filter[3]);
}

Mapping pool(Emitter& emitter, const Node& node, const Extents& shape, Mapping x) {
  using enum kernels::Pooling;
  const ir::Ints channelsLast{0, 2, 3, 1};
  Work work{Codelet::Pool,
            loopsOver(ir::permuted(shape, channelsLast)),
            {alongLoops(transposed(std::move(x), channelsLast))}};
  const kernels::Pooling pooling = node.is(core::MaxPool)    ? Max
                                   : node[key::countPadding] ? AverageWithPadding
                                                             : Average;
  slide(work, node, node[key::window], 1, [=](bool) { return static_cast<int64_t>(pooling); });
  return transposed(emitter.run(work), ir::inversePermutation(channelsLast));
}

/// The result lies as the largest input on the tiles does, so that it can stay on the same ones.
Mapping elementwise(Emitter& emitter, const Node& node, const Extents& shape, std::vector<Mapping> inputs) {
  for (Mapping& input : inputs) input = withRank(input, static_cast<int>(shape.size()));
  const ir::Ints order = std::ranges::max_element(inputs, {}, [](const Mapping& input) {
                           return std::pair(elementCount(spanOf(input.shape)), input.chip != kHost);
                         })->order;
  const auto [codelet, function] = *elementwiseCodeletOf(node);
  Work work{codelet,
            loopsOver(ir::permuted(shape, order)),
            {},
            node.output()->element(),
            [number = function](const Box&, bool) { return ir::Ints{number}; }};
  for (Mapping& input : inputs) work.inputs.push_back(alongLoops(transposed(std::move(input), order)));
  return transposed(emitter.run(work), ir::inversePermutation(order));
}

Mapping reduceNode(Emitter& emitter, const Node& node, Mapping x) {
  const ir::Ints order = x.order, back = ir::inversePermutation(order);
  const int64_t count = elementCount(spanOf(ir::permuted(x.shape, node[key::axes])));
  const ir::Reduction reduction = node[key::reduction];
  return transposed(reduce(emitter, transposed(std::move(x), order), ir::permuted(back, node[key::axes]),
                           static_cast<int64_t>(reduction), reduction == ir::Reduction::Mean ? count : 1),
                    back);
}

/// Each tile takes whole rows along one axis.
Mapping byRows(Emitter& emitter, const Node& node, Mapping x) {
  const bool normalizes = node.is(op::Normalize);
  const int64_t axis = normalizes ? x.rank() - 1 : node[key::axis];
  ir::Ints order = x.order;
  std::ranges::stable_partition(order, [&](int64_t other) { return other != axis; });
  const sim::SoftmaxForm form = node.is(core::LogSoftmax) ? sim::SoftmaxForm::Logarithmic : sim::SoftmaxForm::Plain;
  Work work = unary(normalizes ? Codelet::LayerNorm : Codelet::Softmax, transposed(std::move(x), order),
                    {static_cast<int64_t>(form)});
  work.loops.back().kind = Kind::Whole;
  if (normalizes) work.epsilon = static_cast<float>(node[key::epsilon]);
  return transposed(emitter.run(work), ir::inversePermutation(order));
}

/// No message can depend on an index. So tiles that hold parts of the table all hear the indices, and their results are
/// joined.
Mapping gather(Emitter& emitter, const Node& node, const Extents& shape, Mapping table, const Mapping& indices) {
  const ir::Ints order = table.order, back = ir::inversePermutation(order);
  const auto axis = static_cast<int>(back[node[key::axis]]);
  table = transposed(std::move(table), order);
  Extents flat = table.shape;
  const int64_t rows = std::exchange(flat[axis], elementCount(spanOf(indices.shape)));
  Work work{Codelet::Gather,
            loopsOver(flat),
            {alongLoops(table, 1), {reshaped(indices, {flat[axis]}), {{1 + axis}}}},
            table.type};
  work.inputs[0].axes[axis].loop = 0;
  work.parameters = [=](const Box& turns, bool) { return ir::Ints{axis, turns[0].begin, rows}; };
  return reshaped(transposed(overDepth(emitter, std::move(work), rows, sim::kBitwiseOr), back), shape);
}

Mapping concat(Emitter& emitter, const Node& node, std::vector<Mapping> parts) {
  for (Mapping& part : parts) {
    if (part.chip == kHost && !part.pieces.empty()) part = emitter.run(copyOf(part));
  }
  return concatenated(parts, node[key::axis]);
}

}  // namespace

Work copyOf(const Mapping& x) { return unary(Codelet::Copy, x); }

Mapping lowerNode(Emitter& emitter, const Node& node, std::vector<Mapping> inputs) {
  const Extents shape = exampleExtents(node.output()->shape());
  Mapping& x = inputs[0];
  if (elementCount(spanOf(shape)) == 0) return Mapping::dense(node.output()->element(), shape, 0);
  if (node.is(core::Transpose)) return transposed(std::move(x), node[key::permutation]);
  if (node.is(core::Reshape)) return reshaped(x, shape);
  if (node.is(core::Expand)) return expanded(x, shape);
  if (node.is(core::Slice)) return sliced(x, ir::examples(node[key::starts]), node[key::strides], shape);
  if (node.is(core::Concat)) return concat(emitter, node, std::move(inputs));
  if (node.is(core::Gather)) return gather(emitter, node, shape, std::move(x), inputs[1]);
  if (node.is(op::MatMul)) return matMul(emitter, shape, x, inputs[1]);
  if (node.is(op::Conv)) return conv(emitter, node, shape, std::move(x), std::move(inputs[1]));
  if (node.is(core::MaxPool) || node.is(core::AveragePool)) return pool(emitter, node, shape, std::move(x));
  if (node.is(core::Reduce)) return reduceNode(emitter, node, std::move(x));
  if (node.op().kind == ir::OpKind::Elementwise) return elementwise(emitter, node, shape, std::move(inputs));
  return byRows(emitter, node, std::move(x));
}

}  // namespace willow::tile
