#include "willow/targets/cpu/demands.hpp"

#include <algorithm>
#include <ranges>

#include "willow/ir/editor.hpp"
#include "willow/ir/image_ops.hpp"
#include "willow/ir/scatter_ops.hpp"
#include "willow/ir/series_ops.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/quantized.hpp"

namespace willow::cpu {
namespace {

namespace core = ir::op;
using ir::Node;
using Inputs = std::span<const Operand>;

/// Up to this many channels, a direct convolution reads planes as fast as it would transpose them.
constexpr int64_t kMostPlanarChannels = 4;
/// Below this length, a softmax or a search fills its vectors better across rows than along them.
constexpr int64_t kShortestRow = 8;

ir::Ints axesFrom(int64_t first, int rank) {
  ir::Ints axes = ir::identityPermutation(rank);
  axes.erase(axes.begin(), axes.begin() + first);
  return axes;
}

Demand channelsLast() { return {1}; }
/// Channels-last, with one stride from each pixel to the next.
Demand pixelRows(int rank) { return {1, axesFrom(2, rank)}; }

void demandEpilogue(const Node& node, Demands& demands) {
  demands.inputs[1] = {{node.input(1)->rank() - 1}};
  demands.inputs[2] = {Demand::rowMajor(node.input(2)->rank())};
  for (size_t i = kMainOperands; i < demands.inputs.size(); ++i) {
    const bool isResidual = i == kMainOperands && node[key::residual];
    demands.inputs[i] = {isResidual ? demands.output : Demand{{}, demands.output.merged}, node.output()->shape(),
                         isResidual};
  }
}

void demandConv(const Node& conv, Inputs inputs, Demands& demands) {
  const int rank = conv.output()->rank();
  const ir::Dims& filter = conv[key::filter];
  const bool readsPlanes = conv[key::algorithm] == ConvAlgorithm::Direct &&
                           conv[key::method] == kernels::Method::Plain && filter[1].example() <= kMostPlanarChannels &&
                           hasUnitStride(inputs[0], rank - 1);
  if (!readsPlanes) demands.inputs[0] = {channelsLast()};
  demands.output = pixelRows(rank);
  demandEpilogue(conv, demands);
}

void demandMatMul(const Node& product, Demands& demands) {
  demands.inputs[0] = {{product.input(0)->rank() - 1}};
  demands.output = {product.output()->rank() - 1};
  demandEpilogue(product, demands);
}

void demandAttention(const Node& attention, Inputs inputs, Demands& demands) {
  // The heads go back into the order that they were split from, so that joining them is free.
  demands.preferredOrder = orderOf(inputs[0]);
  demands.output = demands.inputs[0] = {{attention.output()->rank() - 1}};
  if (inputs.size() < 4) return;
  demands.inputs[3].shape = attention.output()->shape();
  demands.inputs[3].shape->back() = attention.input(1)->type().dim(-2);
}

void demandMap(const Node& map, Inputs inputs, Demands& demands) {
  const ir::Dims& shape = map.output()->shape();
  for (InputDemand& input : demands.inputs) input = {{}, shape, true};
  for (const Operand& input : inputs | std::views::reverse) {
    if (const Operand whole = broadcast(input, shape); !isBroadcast(whole)) demands.preferredOrder = orderOf(whole);
  }
}

/// These run along the innermost axis, whether or not that is the one that they sum over.
void demandReduction(const Node& node, const Operand& input, Demands& demands) {
  const AxisOrder& order = demands.preferredOrder = orderOf(input);
  Demand demand{innermostOf(input.type.shape, order)};
  if (node.is(core::Reduce)) {
    std::ranges::copy_if(order, std::back_inserter(demand.merged),
                         [&](int64_t axis) { return std::ranges::count(node[key::axes], axis) > 0; });
    demands.inputs[0] = {demand};
    demands.output = {demand.innermost};
    return;
  }
  const int64_t axis = node[key::axis];
  if (demand.innermost == axis && input.type.dim(axis).example() < kShortestRow) {
    std::ranges::stable_partition(demands.preferredOrder, [&](int64_t other) { return other == axis; });
    demand = {innermostOf(input.type.shape, order), {order.begin() + 1, order.end()}};
  }
  demands.output = std::move(demand);
  demands.inputs[0] = {demands.output, std::nullopt, true};
}

void demandSearch(const Operand& input, Demands& demands) {
  AxisOrder order = orderOf(input);
  if (input.type.dim(1).example() < kShortestRow)
    std::ranges::stable_partition(order, [](int64_t axis) { return axis == 1; });
  demands.preferredOrder = order;
  demands.inputs[0] = {demands.output = {innermostOf(input.type.shape, order)}};
}

}  // namespace

Demand Demand::rowMajor(int rank) { return rank == 0 ? Demand() : Demand{rank - 1, ir::identityPermutation(rank)}; }

bool Demand::isMetBy(const Operand& view) const {
  const std::optional<ir::Dim> stride = mergedStride(view, merged);
  // Where the innermost axis ends the merged ones but has size 1, the next of them stands in for it.
  if (innermost && !merged.empty() && merged.back() == *innermost) return stride == ir::Dim(1);
  return stride && (!innermost || hasUnitStride(view, *innermost));
}

AxisOrder Demand::order(AxisOrder preferred) const {
  std::erase_if(preferred, [&](int64_t axis) { return axis == innermost || std::ranges::count(merged, axis) > 0; });
  preferred.insert(preferred.end(), merged.begin(), merged.end());
  if (innermost && std::ranges::count(merged, *innermost) == 0) preferred.push_back(*innermost);
  return preferred;
}

Demands demandsOf(const Node& node, Inputs inputs) {
  const int rank = node.output()->rank();
  Demands demands{std::vector<InputDemand>(inputs.size()), {}, ir::identityPermutation(rank)};
  if (!hasTunedKernel(node)) return demands;

  if (node.is(op::Map)) {
    demandMap(node, inputs, demands);
  } else if (node.is(op::Conv)) {
    demandConv(node, inputs, demands);
  } else if (node.is(op::MatMul) || node.is(op::IntegerMatMul) || node.is(op::Distances)) {
    demandMatMul(node, demands);
  } else if (node.is(core::MatMul)) {
    demands.output = {rank - 1};
  } else if (node.is(core::Attention)) {
    demandAttention(node, inputs, demands);
  } else if (node.is(core::Reduce) || node.is(core::Softmax) || node.is(core::LogSoftmax)) {
    demandReduction(node, inputs[0], demands);
  } else if (node.is(core::ArgExtreme)) {
    demandSearch(inputs[0], demands);
  } else if (node.is(core::LayerNorm)) {
    demands.preferredOrder = orderOf(inputs[0]);
    demands.output = {rank - 1};
    demands.inputs = {{demands.output, std::nullopt, true}, {{0}}, {{0}}};
  } else if (node.is(core::MaxPool) || node.is(core::AveragePool) || node.is(core::Resize)) {
    demands.inputs[0] = {channelsLast()};
    demands.output = pixelRows(rank);
  } else if (node.is(core::ScalePixels)) {
    demands.inputs[0] = {{3, {2, 3}}};
    demands.output = {3};
  } else if (node.is(core::Overwrite)) {
    const int64_t axis = node[key::axis];
    demands.output = axis + 1 < rank ? Demand{rank - 1, axesFrom(axis + 1, rank)} : Demand();
    demands.inputs = {{demands.output, std::nullopt, true},
                      {demands.output},
                      {{}, ir::Dims(node[key::shape].begin(), node[key::shape].begin() + axis)}};
  } else if (node.is(op::Copy)) {
    demands.output = Demand::rowMajor(rank);
  } else if (node.is(op::Extremes)) {
    const AxisOrder order = orderOf(inputs[0]);
    demands.inputs[0] = {{order.back(), order}};
  } else if (node.is(op::Moments)) {
    demands.inputs[0] = {pixelRows(rank)};
  } else if (node.is(core::Conv)) {
    demands.output = {1, {0, 2, 3, 4, 1}};
    demands.inputs = {{demands.output}, {Demand::rowMajor(rank)}, {{0}}};
  } else {
    // Packing and gathering.
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!node.is(op::PackMatrix) && !node.is(op::PackIntegers))
        demands.inputs[i] = {Demand::rowMajor(inputs[i].type.rank())};
    }
    demands.output = Demand::rowMajor(rank);
  }
  return demands;
}

}  // namespace willow::cpu
