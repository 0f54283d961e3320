// Kernels on channels-last pictures in which each channel keeps to itself, so that vectors run along the channels.
// Each computes some output rows of the first image. Outputs have a row for each pixel, and unit column stride.
#pragma once

#include <vector>

#include "willow/kernels/sink.hpp"
#include "willow/kernels/window.hpp"

namespace willow::kernels {

/// Channels come in groups of `members`, a power of two below the lanes, and each takes from all of its group.
/// The weights are [y][member][x][channel], with the channels padded to whole vectors. The window has no prologue.
void depthwiseConv(Isa isa, const Window& window, int64_t members, const Pictures& input, const float* weights,
                   Range rows, const Sink& sink);

enum class Pooling {
  Max,
  /// Of the taps that fall inside the input.
  Average,
  /// Of the taps that fall inside the input or its padding.
  AverageWithPadding,
};

void pool(Isa isa, Pooling pooling, const Window& window, const Pictures& input, Range rows, const Plane& output);

/// One output position along an axis: (1 − share)·input[low] + share·input[high].
struct Blend {
  int64_t low = 0;
  int64_t high = 0;
  float share = 0;
};

/// An input whose share is zero is not read, so nearest-neighbour resizing is exact.
void resize(Isa isa, std::span<const Blend> y, std::span<const Blend> x, int64_t channels, const Pictures& input,
            Range rows, const Plane& output);

}  // namespace willow::kernels
