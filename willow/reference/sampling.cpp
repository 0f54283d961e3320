// Resize: reading a tensor at coordinates between its elements.
#include "willow/reference/sampling.hpp"

#include <cmath>

#include "willow/ir/image_ops.hpp"
#include "willow/reference/elements.hpp"
#include "willow/reference/families.hpp"
#include "willow/support/fail.hpp"

namespace willow::reference {
namespace {

namespace key = ir::key;
using ir::Coordinates;

/// Maps the positions along one axis of the output to the input.
class AxisMap {
 public:
  AxisMap(const Call& call, int axis)
      : inputSize_(static_cast<double>(call.inputs[0].shape[axis])),
        outputSize_(static_cast<double>(call.outputs[0].shape[axis])),
        scale_(call.attributes[key::scales][axis]),
        coordinates_(call.attributes[key::coordinates]),
        rounding_(call.attributes[key::rounding]),
        nearest_(call.attributes[key::interpolation] == ir::Interpolation::Nearest) {}

  /// Linear, with half-pixel centres.
  AxisMap(int64_t from, int64_t to) : inputSize_(static_cast<double>(from)), outputSize_(static_cast<double>(to)) {}

  std::vector<Sample> all() const {
    std::vector<Sample> samples(static_cast<size_t>(outputSize_));
    for (int64_t position = 0; position < std::ssize(samples); ++position) samples[position] = (*this)(position);
    return samples;
  }

  Sample operator()(int64_t position) const {
    if (inputSize_ == outputSize_ && (scale_ == 0 || scale_ == 1)) return {position};
    const double x = coordinateOf(static_cast<double>(position));
    const double inside = std::clamp(nearest_ ? rounded(x) : x, 0.0, inputSize_ - 1);
    return {static_cast<int64_t>(inside), inside - std::floor(inside)};
  }

  double unclamped(double position) const {
    return nearest_ ? std::clamp(rounded(coordinateOf(position)), 0.0, inputSize_ - 1) : coordinateOf(position);
  }

  /// In float, where a span that was meant to end on an element does.
  std::optional<double> withinSpan(float position, float from, float to) const {
    const auto last = static_cast<float>(inputSize_ - 1), steps = static_cast<float>(outputSize_ - 1);
    const float x = steps == 0          ? (from + to) * last / 2
                    : position == steps ? to * last
                                        : from * last + position * (to - from) * last / steps;
    if (!(x >= 0 && x <= last)) return std::nullopt;
    return nearest_ ? rounded(x) : x;
  }

 private:
  double unscaled(double x) const {
    if (scale_ == 0) return x * inputSize_ / outputSize_;
    // A model's scale is a float. Only at that precision does 3 / 0.6 come to 5, and pick the element that was meant.
    return nearest_ ? static_cast<float>(x / scale_) : x / scale_;
  }

  double coordinateOf(double x) const {
    switch (coordinates_) {
      case Coordinates::HalfPixel: return unscaled(x + 0.5) - 0.5;
      // Measured from the centres, with one division, so that a coordinate which is whole comes out whole.
      case Coordinates::HalfPixelSymmetric: return inputSize_ / 2 + unscaled(x + 0.5 - outputSize_ / 2) - 0.5;
      case Coordinates::PytorchHalfPixel: return outputSize_ > 1 ? unscaled(x + 0.5) - 0.5 : 0;
      case Coordinates::TfHalfPixelForNn: return unscaled(x + 0.5);
      case Coordinates::AlignCorners: return outputSize_ > 1 ? x * (inputSize_ - 1) / (outputSize_ - 1) : 0;
      case Coordinates::Asymmetric: break;
    }
    return unscaled(x);
  }

  double rounded(double x) const {
    switch (rounding_) {
      case ir::Rounding::RoundPreferFloor: return std::ceil(x - 0.5);
      case ir::Rounding::RoundPreferCeil: return std::floor(x + 0.5);
      case ir::Rounding::Ceil: return std::ceil(x);
      case ir::Rounding::Floor: break;
    }
    return std::floor(x);
  }

  double inputSize_;
  double outputSize_;
  double scale_ = 0;
  Coordinates coordinates_ = Coordinates::HalfPixel;
  ir::Rounding rounding_ = ir::Rounding::Floor;
  bool nearest_ = false;
};

using Samples = SmallVector<Sample, 8>;

double interpolate(const View& x, const Samples& samples, int axis, int64_t offset) {
  if (axis == x.rank()) return read<double>(x, offset);
  const auto [low, fraction] = samples[axis];
  const auto at = [&](int64_t position) {
    return interpolate(x, samples, axis + 1, offset + position * x.strides[axis]);
  };
  return fraction == 0 ? at(low) : (1 - fraction) * at(low) + fraction * at(low + 1);
}

void resize(const Call& call) {
  const View& x = call.inputs[0];
  const View& output = call.outputs[0];
  if (output.size() == 0) return;
  if (x.size() == 0) fail("an empty tensor has no elements to sample");
  const bool nearest = call.attributes[key::interpolation] == ir::Interpolation::Nearest;
  SmallVector<AxisMap, 8> maps;
  for (int axis = 0; axis < x.rank(); ++axis) maps.emplace_back(call, axis);

  Samples samples(x.rank());
  Extents sampled(x.rank(), -1);
  const int64_t width = widthOf(x.type);
  forEachIndex(output.shape, [&](const Extents& index) {
    int64_t source = 0;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (std::exchange(sampled[axis], index[axis]) != index[axis]) samples[axis] = maps[axis](index[axis]);
      source += samples[axis].low * x.strides[axis];
    }
    if (nearest) {
      std::copy_n(x.as<std::byte>() + source * width, width, output.as<std::byte>() + offsetOf(output, index) * width);
    } else {
      write(output, offsetOf(output, index), interpolate(x, samples, 0, 0));
    }
  });
}

void scalePixels(const Call& call) {
  const View &x = call.inputs[0], &output = call.outputs[0];
  const AxisMap rows(x.shape[1], output.shape[2]), columns(x.shape[2], output.shape[3]);
  forEachIndex(output.shape, [&](const Extents& index) {
    const Samples samples{{index[0]}, rows(index[2]), columns(index[3]), {index[1]}};
    write(output, offsetOf(output, index), std::nearbyint(interpolate(x, samples, 0, 0)));
  });
}

constexpr OpEvaluator kEvaluators[] = {{&ir::op::Resize, resize}, {&ir::op::ScalePixels, scalePixels}};

}  // namespace

std::vector<Sample> resizeSamples(const Call& call, int axis) { return AxisMap(call, axis).all(); }

std::vector<Sample> pixelSamples(int64_t from, int64_t to) { return AxisMap(from, to).all(); }

std::vector<std::optional<double>> resizeCoordinates(const Call& call, int axis) {
  const AxisMap map(call, axis);
  const auto end = [&](int64_t index) {
    return static_cast<float>(read<double>(call.inputs[1], index * call.inputs[1].strides[0]));
  };
  std::vector<std::optional<double>> coordinates(call.outputs[0].shape[axis]);
  for (size_t i = 0; i < coordinates.size(); ++i) {
    coordinates[i] = call.inputs.size() > 1 ? map.withinSpan(static_cast<float>(i), end(0), end(1))
                                            : map.unclamped(static_cast<double>(i));
  }
  return coordinates;
}

std::span<const OpEvaluator> samplingEvaluators() { return kEvaluators; }

}  // namespace willow::reference
