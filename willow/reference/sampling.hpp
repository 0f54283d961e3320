// Where Resize reads its input, for kernels that tabulate it.
#pragma once

#include "willow/reference/evaluate.hpp"

namespace willow::reference {

/// Where an output position lies along one input axis: `fraction` of the way from element `low` to the next.
struct Sample {
  int64_t low = 0;
  double fraction = 0;
};

/// One for each output position along that axis of a Resize. Only the call's shapes and attributes are read.
std::vector<Sample> resizeSamples(const Call& call, int axis);
/// The same for a ScalePixels, along an axis that goes from one size to another.
std::vector<Sample> pixelSamples(int64_t from, int64_t to);
/// The same for a ResizeAxis, as coordinates that may lie beyond the input. Absent where a span leaves the input.
std::vector<std::optional<double>> resizeCoordinates(const Call& call, int axis);

}  // namespace willow::reference
