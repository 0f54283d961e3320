// The pooling and resizing steps.
#include "willow/kernels/channelwise.hpp"
#include "willow/reference/sampling.hpp"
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

std::vector<kernels::Blend> blendsAlong(const Request& request, int axis) {
  std::vector<kernels::Blend> blends;
  const ir::Attributes bound = request.attributes.bound(request.values.symbols());
  for (const auto [low, fraction] : reference::resizeSamples({bound, request.inputs, request.outputs}, axis)) {
    blends.push_back({low, fraction == 0 ? low : low + 1, static_cast<float>(fraction)});
  }
  return blends;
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

}  // namespace willow::cpu
