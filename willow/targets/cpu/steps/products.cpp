#include "willow/targets/cpu/steps/products.hpp"

#include <numeric>
#include <utility>

#include "willow/ir/editor.hpp"
#include "willow/kernels/attention.hpp"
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

kernels::Packing packingOf(const Request& request, int64_t depth, int64_t columns) {
  const ir::Ints& codes = request[key::codes];
  if (codes.empty()) return {request.isa, depth, columns, request[key::method]};
  return {request.isa, depth, columns, kernels::Codes{codes[0], codes[1], codes[2] != 0}};
}

Plane matrixOf(const View& view) { return planeOf(view, view.strides[view.rank() - 2], view.strides.back()); }

}  // namespace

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

Kernel makePackMatrix(const Request& request) {
  const View& matrix = request.inputs[0];
  const kernels::Packing packing(request.isa, matrix.shape[matrix.rank() - 2], matrix.shape.back(),
                                 request[key::method]);
  const LoopNest nest({&matrix, 1}, ir::identityPermutation(matrix.rank() - 2));
  const Blocks blocks(nest.count(), packing.panels(), 1,
                      taskCount(static_cast<double>(matrix.size()) / 2, request.threads));
  return {{{blocks.tasks(), [=, plane = matrixOf(matrix)](int64_t task, const Frame& frame) {
              blocks.visit(task, [&](int64_t turn, Range panels, Range) {
                for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
                  pack(packing, withData(plane, frame.inputs[0], nest.offsetOf(0, turn)), 1, panel,
                       static_cast<float*>(frame.outputs[0]) + turn * packing.floats());
                }
              });
            }}}};
}

Kernel makePackCodes(const Request& request) {
  const kernels::Packing packing =
      packingOf(request, request[key::filter][0].example(), request[key::filter][1].example());
  return {{{packing.panels(), [=](int64_t panel, const Frame& frame) {
              packCodes(packing, static_cast<const uint8_t*>(frame.inputs[0]),
                        static_cast<const float*>(frame.inputs[1]),
                        frame.inputs.size() > 2 ? static_cast<const float*>(frame.inputs[2]) : nullptr, panel,
                        static_cast<float*>(frame.outputs[0]));
            }}}};
}

Kernel makePackBalanced(const Request& request) {
  const Extents filter = exampleExtents(request[key::filter]);
  const kernels::Packing plain(request.isa, filter[0] * filter[1], filter[2]);
  const kernels::Slabs slabs({request.isa, filter[1], filter[2], request[key::method]});
  const int64_t tasks = filter[0] * slabs.count(), rest = request.inputs[0].size() - plain.floats();
  return {{{tasks + 1, [=](int64_t task, const Frame& frame) {
              const int64_t matrix = task / slabs.count();
              const auto* source = static_cast<const float*>(frame.inputs[0]);
              float* packed = static_cast<float*>(frame.outputs[0]) + matrix * slabs.floats();
              if (task == tasks) return void(std::copy_n(source + plain.floats(), rest, packed));
              balance(slabs, task % slabs.count(), plain, source, matrix * slabs.packing().depth(), packed);
            }}}};
}

Kernel makeAttention(const Request& request) {
  std::vector<View> views = request.outputs;
  views.insert(views.end(), request.inputs.begin(), request.inputs.end());
  const int rank = views[0].rank();
  int64_t queries = views[0].shape[rank - 2];
  const int64_t keys = views[2].shape[rank - 2], depth = views[1].shape.back(), valueDepth = views[0].shape.back();
  LoopNest heads(views, ir::identityPermutation(rank - 2));
  std::vector<Plane> planes(views.size());
  std::ranges::transform(views, planes.begin(), matrixOf);
  // Heads of one query each, which share their keys and values, are the queries of one head.
  if (queries == 1 && heads.innermost().strides[2] == 0 && heads.innermost().strides[3] == 0) {
    const Loop group = heads.takeInnermost();
    queries = group.size;
    for (size_t i = 0; i < planes.size(); ++i)
      planes[i].rowStride = i == 2 || i == 3 ? planes[i].rowStride : group.strides[i];
  }
  const bool masked = request.inputs.size() == 4;
  const kernels::Attention attention(request.isa, {queries, keys, depth, valueDepth},
                                     {planes[1], planes[2], planes[3], masked ? planes[4] : Plane(), planes[0]}, masked,
                                     static_cast<float>(request[key::scale]), request[key::zeroNaNs]);

  // An exponential, with the passes around it, costs about as much as this many multiply-adds.
  constexpr int64_t kSoftmaxSteps = 32;
  // Reading a key and a value from beyond the cache takes as long as their work for this many queries.
  constexpr int64_t kReadingQueries = 4;
  const double cycles = static_cast<double>(heads.count() * (queries + kReadingQueries) * keys) *
                        static_cast<double>(depth + valueDepth + kSoftmaxSteps) /
                        static_cast<double>(2 * lanesOf(request.isa));
  // Tasks that share a head each pack its keys and values, so whole heads are preferred.
  const int64_t tasks = taskCount(cycles, request.threads);
  const Blocks blocks(
      heads.count(), queries, 1,
      tasks > 1 && heads.count() % request.threads == 0 ? heads.count() : std::min<int64_t>(tasks, request.threads));
  const auto run = [=](int64_t task, const Frame& frame) {
    blocks.visit(task, [&](int64_t head, Range rows, Range) {
      const auto input = [&](size_t i) {
        return withData(planes[i + 1], frame.inputs[i], heads.offsetOf(i + 1, head));
      };
      attention.run({input(0), input(1), input(2), masked ? input(3) : Plane(),
                     withData(planes[0], frame.outputs[0], heads.offsetOf(0, head))},
                    rows, reinterpret_cast<float*>(frame.scratch));
    });
  };
  return {{{blocks.tasks(), run}}, attention.scratchFloats() * kFloatBytes};
}

}  // namespace willow::cpu
