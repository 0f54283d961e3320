// The pooling and resizing steps.
#include "willow/kernels/channelwise.hpp"
#include "willow/kernels/pixels.hpp"
#include "willow/reference/sampling.hpp"
#include "willow/support/fail.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/steps/geometry.hpp"
#include "willow/targets/cpu/steps/steps.hpp"

namespace willow::cpu {
namespace {

/// Shares out the output's rows. `body(input, rows, output)` does those of one image, reading `reads` inputs for each
/// output.
template <class Body>
Kernel byRows(const Request& request, int64_t rows, int64_t reads, Body body) {
  const View& output = request.outputs[0];
  const double cycles = static_cast<double>(output.size() * (reads + 2)) / static_cast<double>(lanesOf(request.isa));
  const Blocks blocks(output.shape[0], rows, 1, taskCount(cycles, request.threads));
  return {{{blocks.tasks(),
            [=, from = picturesOf(request.inputs[0]), to = pixelPlaneOf(output)](int64_t task, const Frame& frame) {
              blocks.visit(task, [&](int64_t image, Range blockRows, Range) {
                body(withData(from, frame.inputs[0], image), blockRows, withData(to, frame.outputs[0]).at(0, 0, image));
              });
            }}}};
}

std::vector<kernels::Blend> blendsOf(const std::vector<reference::Sample>& samples) {
  std::vector<kernels::Blend> blends;
  for (const auto [low, fraction] : samples)
    blends.push_back({low, fraction == 0 ? low : low + 1, static_cast<float>(fraction)});
  return blends;
}

std::vector<kernels::Blend> blendsAlong(const Request& request, int axis) {
  const ir::Attributes bound = request.attributes.bound(request.values.symbols());
  return blendsOf(reference::resizeSamples({bound, request.inputs, request.outputs}, axis));
}

kernels::PixelColumns pixelColumnsOf(const Request& request) {
  const Extents &from = request.inputs[0].shape, &to = request.outputs[0].shape;
  if (from[2] * from[3] > INT32_MAX) fail("a picture cannot be {} pixels wide", from[2]);
  kernels::PixelColumns columns{.count = to[3], .channels = from[3]};
  std::vector<kernels::Blend> blends = blendsOf(reference::pixelSamples(from[2], to[3]));
  blends.resize(roundUp(to[3], lanesOf(request.isa)));
  for (const auto [low, high, share] : blends) {
    columns.left.push_back(low * from[3]);
    columns.right.push_back(high * from[3]);
    columns.shares.push_back(share);
  }
  return columns;
}

}  // namespace

Kernel makePool(const Request& request) {
  using kernels::Pooling;
  const kernels::Window window =
      poolWindow(request.attributes, request.values, request.inputs[0].shape, request.outputs[0].shape);
  const Pooling pooling = !request.attributes.has(key::countPadding.name) ? Pooling::Max
                          : request[key::countPadding]                    ? Pooling::AverageWithPadding
                                                                          : Pooling::Average;
  return byRows(request, window.y.outputs, window.y.taps * window.x.taps,
                [=, isa = request.isa](const kernels::Pictures& input, Range rows, const Plane& output) {
                  pool(isa, pooling, window, input, rows, output);
                });
}

Kernel makeResize(const Request& request) {
  const Extents& shape = request.outputs[0].shape;
  return byRows(request, shape[2], 4,
                [isa = request.isa, y = blendsAlong(request, 2), x = blendsAlong(request, 3), channels = shape[1]](
                    const kernels::Pictures& input, Range rows, const Plane& output) {
                  resize(isa, y, x, channels, input, rows, output);
                });
}

Kernel makeScalePixels(const Request& request) {
  const View &x = request.inputs[0], &output = request.outputs[0];
  const int64_t rowBytes = x.shape[2] * x.shape[3], height = output.shape[2];
  // Each result gathers two floats, which takes about a cycle for each.
  const int64_t cycles = 2 * output.size() + 2 * output.shape[0] * height * rowBytes / lanesOf(request.isa);
  const Blocks blocks(output.shape[0], height, 1, taskCount(static_cast<double>(cycles), request.threads));
  const auto run = [=, isa = request.isa, columns = pixelColumnsOf(request),
                    blends = blendsOf(reference::pixelSamples(x.shape[1], height))](int64_t task, const Frame& frame) {
    blocks.visit(task, [&](int64_t image, Range rows, Range) {
      const uint8_t* pixels = static_cast<const uint8_t*>(frame.inputs[0]) + image * x.strides[0];
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const auto [low, high, share] = blends[row];
        scalePixelRow(isa, std::span(pixels + low * x.strides[1], rowBytes), pixels + high * x.strides[1], share,
                      columns, reinterpret_cast<float*>(frame.scratch),
                      static_cast<float*>(frame.outputs[0]) + image * output.strides[0] + row * output.strides[2],
                      output.strides[1]);
      }
    });
  };
  return {{{blocks.tasks(), run}}, rowBytes * int64_t{sizeof(float)}};
}

}  // namespace willow::cpu
