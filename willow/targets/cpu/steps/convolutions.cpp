// The steps of each convolution algorithm, and the packing of their filters.
#include <utility>

#include "willow/ir/editor.hpp"
#include "willow/kernels/channelwise.hpp"
#include "willow/kernels/copy.hpp"
#include "willow/kernels/direct_conv.hpp"
#include "willow/kernels/onednn.hpp"
#include "willow/kernels/winograd.hpp"
#include "willow/support/memory.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/steps/geometry.hpp"
#include "willow/targets/cpu/steps/products.hpp"

namespace willow::cpu {
namespace {

using kernels::Packing;
using kernels::Window;

constexpr int64_t kFloatBytes = sizeof(float);

const float* weightsIn(const Frame& frame) { return static_cast<const float*>(frame.inputs[1]); }
float* scratchIn(const Frame& frame) { return reinterpret_cast<float*>(frame.scratch); }

SinkShape pixelSinkOf(const Request& request) {
  const std::vector<View> views = sinkViewsOf(request);
  std::vector<Plane> planes(views.size());
  std::ranges::transform(views, planes.begin(), pixelPlaneOf);
  return {request, planes};
}

/// With one tap and no padding, the pixels of all images are the rows of one product.
Kernel makePointwise(const Request& request, const Packing& packing) {
  const int rank = request.outputs[0].rank();
  ir::Ints channelsLast = ir::identityPermutation(rank);
  std::rotate(channelsLast.begin() + 1, channelsLast.begin() + 2, channelsLast.end());
  const auto turn = [&](const View& view) {
    return View{view.type, ir::permuted(view.shape, channelsLast), ir::permuted(view.strides, channelsLast)};
  };
  std::vector<View> sinkViews = sinkViewsOf(request);
  std::ranges::transform(sinkViews, sinkViews.begin(), turn);
  const View shared{DataType::FLOAT, sinkViews[0].shape, Extents(rank, 0)};
  return makeProduct(request, packing, turn(request.inputs[0]), shared, sinkViews);
}

Kernel makeDirect(const Request& request, const Window& window) {
  const auto& [y, x, channels] = window;
  const int64_t images = request.outputs[0].shape[0], groups = request[key::groups], taps = y.taps * x.taps;
  const Packing packing(request.isa, taps * channels, request.outputs[0].shape[1] / groups, request[key::method]);
  const kernels::Pictures input = picturesOf(request.inputs[0]);
  const bool plain = y.isPlain() && x.isPlain();
  if (plain && groups * taps * y.stride * x.stride == 1 && input.channelStride == 1)
    return makePointwise(request, packing);

  const int64_t inputFloats = channels * std::min(taps, y.stride * x.stride);
  const ProductTasks tasks(
      packing, images * groups, y.outputs * x.outputs,
      {rowCyclesOf(packing), rowFloatsOf(packing, inputFloats), packing.floats(), !plain || packing.isBalanced()},
      request.threads);
  const kernels::DirectConv conv(window, input, packing, tasks.mostRows());
  const auto run = [=, sinkShape = pixelSinkOf(request), groupStride = channels * input.channelStride](
                       int64_t index, const Frame& frame) {
    const ProductTasks::Task task = tasks[index];
    const int64_t image = task.turn / groups, group = task.turn % groups;
    kernels::Sink sink = sinkShape.in(frame);
    sink.shift(0, group * packing.columns(), image);
    conv.run(withData(input, static_cast<const float*>(frame.inputs[0]) + group * groupStride, image),
             weightsIn(frame) + group * packing.floats(), task.rows, task.panels, std::move(sink), scratchIn(frame));
  };
  return {{{tasks.count(), run}}, conv.scratchFloats() * kFloatBytes};
}

Kernel makeWinograd(const Request& request, const Window& window) {
  const Extents& output = request.outputs[0].shape;
  const int64_t groups = request[key::groups];
  const kernels::Winograd conv{static_cast<int>(request[key::form]),
                               window,
                               {request.isa, window.channels, output[1] / groups, request[key::method]}};
  const int64_t points = kernels::kWinogradForms[conv.form].points();
  const ProductTasks tasks(conv.packing, groups, output[0] * conv.tilesPerImage(),
                           {rowCyclesOf(conv.packing) * static_cast<double>(points),
                            points * (window.channels + conv.packing.widthOf(0)), conv.transformedFloats(), true},
                           request.threads);
  const auto run = [=, sinkShape = pixelSinkOf(request), input = picturesOf(request.inputs[0]),
                    groupFloats = request.inputs[1].size() / groups](int64_t index, const Frame& frame) {
    const auto [group, tiles, panels] = tasks[index];
    kernels::Sink sink = sinkShape.in(frame);
    sink.shift(0, group * conv.packing.columns());
    conv.run(withData(input, static_cast<const float*>(frame.inputs[0]) + group * window.channels),
             weightsIn(frame) + group * groupFloats, tiles, panels, sink, scratchIn(frame));
  };
  return {{{tasks.count(), run}}, conv.scratchFloats(tasks.mostRows()) * kFloatBytes};
}

Kernel makeDepthwise(const Request& request, Window window) {
  const View& output = request.outputs[0];
  const int64_t members = std::exchange(window.channels, output.shape[1]);
  const int64_t vectors = output.size() / window.channels * ceilDiv(window.channels, lanesOf(request.isa));
  const auto cycles = static_cast<double>(vectors * window.y.taps * window.x.taps * members);
  const Blocks blocks(output.shape[0], window.y.outputs, 1, taskCount(cycles, request.threads));
  return {{{blocks.tasks(), [=, isa = request.isa, sinkShape = pixelSinkOf(request),
                             input = picturesOf(request.inputs[0])](int64_t task, const Frame& frame) {
              blocks.visit(task, [&](int64_t image, Range rows, Range) {
                kernels::Sink sink = sinkShape.in(frame);
                sink.shift(0, 0, image);
                depthwiseConv(isa, window, members, withData(input, frame.inputs[0], image), weightsIn(frame), rows,
                              sink);
              });
            }}}};
}

Kernel makePackDepthwise(const Request& request) {
  const Extents& filter = request.inputs[0].shape;
  const int64_t channels = filter[0], members = filter[1], rows = filter.size() == 4 ? filter[2] : 1,
                columns = filter.back();
  return {{{1, [=, isa = request.isa, floats = request.outputs[0].size()](int64_t, const Frame& frame) {
              const int64_t taps = rows * columns, stride = floats / (members * taps);
              std::fill_n(static_cast<float*>(frame.outputs[0]), floats, 0.0F);
              const Plane from{frame.inputs[0], 1, members * taps, columns},
                  to{frame.outputs[0], stride, 1, members * columns * stride};
              for (int64_t member = 0; member < members; ++member)
                kernels::copy(isa, from.shifted(member * taps), to.at(member * columns, 0), rows, columns, channels);
            }}}};
}

Extents extentsOf(const ir::Ints& numbers) { return {numbers.begin(), numbers.end()}; }

}  // namespace

Kernel makeConv(const Request& request) {
  const Window window =
      convWindow(request.attributes, request.values, request.inputs[0].shape, request.outputs[0].shape);
  switch (request[key::algorithm]) {
    case ConvAlgorithm::Depthwise: return makeDepthwise(request, window);
    case ConvAlgorithm::Winograd: return makeWinograd(request, window);
    default: return makeDirect(request, window);
  }
}

Kernel makePackFilters(const Request& request) {
  const Extents& filter = request.inputs[0].shape;
  const ConvAlgorithm algorithm = request[key::algorithm];
  const int64_t groups = request[key::groups], channels = filter[1], taps = elementCount(spanOf(filter).subspan(2));
  if (algorithm == ConvAlgorithm::Depthwise) return makePackDepthwise(request);

  const Packing packing(request.isa, taps * channels, filter[0] / groups, request[key::method]);
  std::optional<kernels::Winograd> winograd;
  if (algorithm == ConvAlgorithm::Winograd) {
    winograd = {
        static_cast<int>(request[key::form]), {.channels = channels}, {request.isa, channels, filter[0] / groups}};
  }
  const int64_t groupFloats = request.outputs[0].size() / groups;
  const Blocks blocks(groups, packing.panels(), 1,
                      taskCount(static_cast<double>(request.outputs[0].size()), request.threads));
  return {{{blocks.tasks(), [=](int64_t task, const Frame& frame) {
              blocks.visit(task, [&](int64_t group, Range panels, Range) {
                const Plane filters = Plane{frame.inputs[0], taps, packing.depth(), 1}.at(0, group * packing.columns());
                float* packed = static_cast<float*>(frame.outputs[0]) + group * groupFloats;
                for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
                  pack(packing, filters, taps, panel,
                       packed + (winograd ? winograd->transformedPacking().floats() : 0));
                  if (winograd) winograd->transformWeights(panel, packed);
                }
              });
            }}}};
}

Kernel makeVolumeConv(const Request& request) {
  // oneDNN chooses its blocking by the sizes that it is given, so these must not follow the thread count.
  constexpr int64_t kMostParts = 8;
  const Extents &input = request.inputs[0].shape, &output = request.outputs[0].shape;
  const kernels::VolumeConvShape shape{{input.begin() + 1, input.end()},
                                       {output.begin() + 1, output.end()},
                                       request.inputs[1].shape,
                                       extentsOf(request[key::strides]),
                                       extentsOf(request[key::dilations]),
                                       extentsOf(ir::evaluate(request[key::before], request.values.symbols())),
                                       request[key::groups]};
  const int64_t count = std::min(output[2], ceilDiv(kMostParts, output[0]));
  auto parts = std::make_shared<std::vector<kernels::VolumeConv>>();
  // Where each part finds its weights. The first part to need a packing makes it.
  std::vector<int64_t> packedAt, packers;
  Kernel kernel;
  for (int64_t part = 0; part < count; ++part) {
    const kernels::VolumeConv& conv = parts->emplace_back(shape, partOf(output[2], count, part));
    const auto like = std::ranges::find_if(packers, [&](int64_t other) { return conv.packsLike((*parts)[other]); });
    packedAt.push_back(like == packers.end() ? kernel.sharedBytes : packedAt[*like]);
    if (like == packers.end()) {
      packers.push_back(part);
      kernel.sharedBytes += roundUp(conv.packedBytes(), kAlignment);
    }
    kernel.scratchBytes = std::max(kernel.scratchBytes, conv.scratchBytes());
  }
  const auto pack = [=](int64_t task, const Frame& frame) {
    (*parts)[packers[task]].pack(weightsIn(frame), frame.shared + packedAt[packers[task]]);
  };
  const auto run = [=, inputFloats = elementCount(spanOf(shape.input)),
                    outputFloats = elementCount(spanOf(shape.output))](int64_t task, const Frame& frame) {
    const int64_t image = task / count, part = task % count;
    (*parts)[part].run(static_cast<const float*>(frame.inputs[0]) + image * inputFloats, frame.shared + packedAt[part],
                       static_cast<const float*>(frame.inputs[2]),
                       static_cast<float*>(frame.outputs[0]) + image * outputFloats, frame.scratch);
  };
  kernel.phases = {{std::ssize(packers), pack}, {output[0] * count, run}};
  return kernel;
}

}  // namespace willow::cpu
