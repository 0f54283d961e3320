#include "willow/targets/cpu/steps/geometry.hpp"

#include "willow/targets/cpu/ops.hpp"

namespace willow::cpu {
namespace {

/// `finish(axis, index)` adds what differs between pools and convolutions.
template <class Finish>
kernels::Window windowOf(const ir::Attributes& attributes, runtime::DimValues& values, const Extents& input,
                         const Extents& output, const Finish& finish) {
  kernels::Window window{.channels = input[1]};
  for (size_t i = 0; i + 2 < input.size(); ++i) {
    kernels::WindowAxis& axis = i + 3 == input.size() ? window.x : window.y;
    axis = {.size = input[2 + i],
            .outputs = output[2 + i],
            .stride = attributes[key::strides][i],
            .dilation = attributes[key::dilations][i],
            .before = values(attributes[key::before][i]),
            .after = values(attributes[key::after][i])};
    finish(axis, i);
  }
  return window;
}

}  // namespace

kernels::Window poolWindow(const ir::Attributes& attributes, runtime::DimValues& values, const Extents& input,
                           const Extents& output) {
  return windowOf(attributes, values, input, output,
                  [&](kernels::WindowAxis& axis, size_t i) { axis.taps = attributes[key::window][i]; });
}

kernels::Window convWindow(const ir::Attributes& attributes, runtime::DimValues& values, const Extents& input,
                           const Extents& output) {
  kernels::Window window = windowOf(attributes, values, input, output, [&](kernels::WindowAxis& axis, size_t i) {
    axis.taps = values(attributes[key::filter][2 + i]);
    axis.repeat = attributes[key::repeats][i];
    axis.reflects = attributes[key::padMode] == ir::PadMode::Reflect;
  });
  window.channels /= attributes[key::groups];
  return window;
}

kernels::Pictures picturesOf(const View& view) {
  return {nullptr, view.strides[0], view.shape[1] == 1 ? 1 : view.strides[1], view.rank() == 4 ? view.strides[2] : 0,
          view.strides.back()};
}

Plane pixelPlaneOf(const View& view) {
  int axis = view.rank() - 1;
  while (axis > 2 && view.shape[axis] == 1) --axis;
  return planeOf(view, view.strides[axis], view.shape[1] == 1 ? 1 : view.strides[1], view.strides[0]);
}

}  // namespace willow::cpu
