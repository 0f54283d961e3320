// Pictures, and the windows that slide over them.
#pragma once

#include <cstdint>

#include "willow/kernels/plane.hpp"

namespace willow::kernels {

/// One spatial axis of a sliding window.
struct WindowAxis {
  /// The input's size, before `repeat`.
  int64_t size = 1;
  int64_t outputs = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
  /// The prologue of a convolution: the input is read as if each element were there `repeat` times (nearest
  /// upsampling), and as if its padding mirrored it, where `reflects` is set. Mirrored padding is narrower than it.
  int64_t repeat = 1;
  bool reflects = false;

  /// How much of the padded input that many consecutive outputs read.
  int64_t reach(int64_t count) const { return (count - 1) * stride + (taps - 1) * dilation + 1; }
  bool isPlain() const { return before == 0 && after == 0 && repeat == 1; }

  /// The input element at a position in the padded input, or -1 for a zero.
  int64_t source(int64_t position) const {
    const int64_t extent = size * repeat;
    int64_t index = position - before;
    if (index < 0 || index >= extent) {
      if (!reflects || index >= extent + after) return -1;
      index = index < 0 ? -index : 2 * (extent - 1) - index;
    }
    return repeat == 1 ? index : index / repeat;
  }

  /// The taps of an output's window that fall inside the input, where there is no prologue.
  Range tapsInside(int64_t output) const {
    const int64_t first = output * stride - before;
    const auto tapsBelow = [&](int64_t limit) {
      const int64_t distance = std::max<int64_t>(limit - first, 0);
      return std::min(taps, dilation == 1 ? distance : (distance + dilation - 1) / dilation);
    };
    return {tapsBelow(0), tapsBelow(size)};
  }
};

struct Window {
  WindowAxis y, x;
  /// The input channels that one window covers.
  int64_t channels = 0;
};

/// A batch of pictures of floats. Strides count elements.
struct Pictures {
  const float* data = nullptr;
  int64_t imageStride = 0;
  int64_t channelStride = 1;
  int64_t yStride = 0;
  int64_t xStride = 0;

  const float* at(int64_t image, int64_t y, int64_t x) const {
    return data + image * imageStride + y * yStride + x * xStride;
  }
};

}  // namespace willow::kernels
