#include "willow/targets/cpu/steps/products.hpp"

#include <numeric>
#include <utility>

#include "willow/ir/editor.hpp"
#include "willow/kernels/balanced.hpp"
#include "willow/targets/cpu/ops.hpp"

namespace willow::cpu {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
/// A block that streams its weights from beyond the cache has at least this many rows to hide that behind, and gains
/// nothing from more than the second figure.
constexpr int64_t kLeastStreamingRows = 48;
constexpr int64_t kMostStreamingRows = 288;
/// With this many rows each, threads keep to their own rows from layer to layer, and all read all the weights.
constexpr int64_t kAmpleRows = 32;
/// Otherwise blocks are long, so that little of a convolution's input is staged twice.
constexpr int64_t kMostRows = 2304;

}  // namespace

kernels::Packing packingOf(const Request& request, int64_t depth, int64_t columns) {
  const ir::Ints& codes = request[key::codes];
  if (codes.empty()) return {request.isa, depth, columns, request[key::method]};
  return {request.isa, depth, columns, kernels::Codes{codes[0], codes[1], codes[2] != 0}};
}

Plane matrixOf(const View& view) { return planeOf(view, view.strides[view.rank() - 2], view.strides.back()); }

View withLeadingAxes(View view, std::span<const int64_t> leading, int own) {
  const size_t added = leading.size() + own - view.rank();
  view.shape.insert(view.shape.begin(), added, 1);
  view.strides.insert(view.strides.begin(), added, 0);
  for (size_t axis = 0; axis < leading.size(); ++axis) {
    if (std::exchange(view.shape[axis], leading[axis]) == 1) view.strides[axis] = 0;
  }
  return view;
}

std::vector<View> sinkViewsOf(const Request& request) {
  std::vector<View> views = request.outputs;
  views.insert(views.end(), request.inputs.begin() + kMainOperands, request.inputs.end());
  return views;
}

SinkShape::SinkShape(const Request& request, std::vector<Plane> planes)
    : epilogue_{request[key::residual], static_cast<float>(request[key::clamp][0]),
                static_cast<float>(request[key::clamp][1]), decode(request[key::program])},
      hasBias_(request.inputs[2].rank() == 1),
      planes_(std::move(planes)) {}

double rowCyclesOf(const kernels::Packing& packing) {
  // Starting and storing a vector of sums takes about as long as this many depth steps.
  constexpr int64_t kEndSteps = 8;
  const int64_t lanes = lanesOf(packing.isa());
  const int64_t steps = packing.thin() ? packing.columns() * (ceilDiv(packing.depth(), lanes) + kEndSteps)
                                       : ceilDiv(packing.columns(), lanes) * (packing.depth() + kEndSteps);
  return static_cast<double>(steps) / stepsInCycle(packing.method());
}

int64_t rowFloatsOf(const kernels::Packing& packing, int64_t inputFloats) {
  return packing.isBalanced() ? kernels::Slabs(packing).stagedStride() : inputFloats;
}

ProductTasks::ProductTasks(const kernels::Packing& packing, int64_t turns, int64_t rows, const Costs& costs,
                           int threads)
    : turns_(turns), rows_(rows), panels_(packing.panels()), granule_(packing.tileRows()) {
  const int64_t cacheFloats = cacheBytesOf(packing.isa()) / kFloatBytes, tiles = ceilDiv(rows, granule_);
  const bool streamsWeights = costs.weightFloats > cacheFloats / 2;
  const int64_t rowsInCache = cacheFloats / 2 / std::max<int64_t>(costs.rowFloats, 1);
  const int64_t blockRows = streamsWeights ? std::clamp(rowsInCache, kLeastStreamingRows, kMostStreamingRows)
                                           : std::clamp(rowsInCache, granule_, kMostRows);
  rowParts_ = std::min(tiles, ceilDiv(rows, blockRows));

  // A product of few rows takes as long as reading its weights.
  const double cycles =
      std::max(static_cast<double>(rows) * costs.rowCycles, static_cast<double>(costs.weightFloats) / 4);
  const int64_t tasks = taskCount(cycles * static_cast<double>(turns), threads),
                members = std::min<int64_t>(tasks, threads);
  if (members == 1 || turns >= tasks) return;

  // Each thread reads all of one operand and a share of the other. The larger should be the one that is shared out.
  const int64_t wanted = ceilDiv(tasks, turns), shares = members / std::gcd(members, turns);
  panelsOutermost_ = panels_ > 1 && rows < kAmpleRows * shares &&
                     costs.weightFloats > rows * costs.rowFloats / rowParts_ * (costs.preparesRows ? 2 : 1) &&
                     rowParts_ < 2 * shares;
  if (panelsOutermost_) {
    const bool sharesEvenly = panels_ % shares == 0 || (packing.isBalanced() && panels_ > 4 * shares);
    panelParts_ = costs.preparesRows && sharesEvenly ? shares : panels_;
    if (rowParts_ * panelParts_ < 4 * shares)
      rowParts_ = std::min(tiles, roundUp(rowParts_, shares / std::gcd(shares, panelParts_)));
  } else {
    rowParts_ = std::min(tiles, roundUp(streamsWeights ? rowParts_ : std::max(rowParts_, wanted), shares));
  }
}

Kernel makeProduct(const Request& request, const kernels::Packing& packing, const View& left, const View& packed,
                   std::vector<View> views, decltype(&kernels::multiply) product) {
  const size_t planeCount = views.size(), leftIndex = planeCount, packedIndex = planeCount + 1;
  views.insert(views.end(), {left, packed});
  LoopNest nest = LoopNest::inMemoryOrder(views, [&](int64_t axis) { return axis + 1 < left.rank(); });
  const Loop rows = nest.takeInnermostIf(nest.innermost().strides[packedIndex] == 0);
  std::vector<Plane> planes;
  for (size_t i = 0; i < planeCount; ++i) {
    planes.push_back(planeOf(views[i], rows.strides[i], packing.columns() == 1 ? 1 : views[i].strides.back()));
  }
  const SinkShape sinkShape(request, planes);
  const ProductTasks tasks(
      packing, nest.count(), rows.size,
      {rowCyclesOf(packing), rowFloatsOf(packing, packing.depth()), packing.floats(), packing.isBalanced()},
      request.threads);

  const auto run = [=, stride = rows.strides[leftIndex]](int64_t index, const Frame& frame) {
    const ProductTasks::Task task = tasks[index];
    kernels::Sink sink = sinkShape.in(frame, [&](size_t i) { return nest.offsetOf(i, task.turn); });
    sink.shift(task.rows.begin, 0);
    const float* first =
        static_cast<const float*>(frame.inputs[0]) + nest.offsetOf(leftIndex, task.turn) + task.rows.begin * stride;
    product(packing, {first, task.rows.size(), stride, packing.depth()},
            static_cast<const float*>(frame.inputs[1]) + nest.offsetOf(packedIndex, task.turn), task.panels, sink,
            reinterpret_cast<float*>(frame.scratch));
  };
  return {{{tasks.count(), run}}, multiplyScratch(packing, tasks.mostRows()) * kFloatBytes};
}

namespace {

Kernel makeOfMatrices(const Request& request, decltype(&kernels::multiply) product) {
  const Extents& shape = request.outputs[0].shape;
  const std::span<const int64_t> batch = spanOf(shape).first(shape.size() - 2);
  View packed = withLeadingAxes(request.inputs[1], batch, 1);
  packed.strides.back() = 0;
  const kernels::Packing packing = packingOf(request, request.inputs[0].shape.back(), shape.back());
  return makeProduct(request, packing, withLeadingAxes(request.inputs[0], batch, 2), packed, sinkViewsOf(request),
                     product);
}

}  // namespace

Kernel makeMatMul(const Request& request) { return makeOfMatrices(request, kernels::multiply); }
Kernel makeDistances(const Request& request) { return makeOfMatrices(request, kernels::squaredDistances); }

}  // namespace willow::cpu
