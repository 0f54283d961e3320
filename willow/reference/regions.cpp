// Pooling the bins of boxes in images, and tracing windows back to their pixels.
#include <cmath>

#include "willow/ir/image_ops.hpp"
#include "willow/reference/arithmetic.hpp"
#include "willow/reference/dense.hpp"
#include "willow/reference/families.hpp"
#include "willow/reference/steps.hpp"
#include "willow/support/fail.hpp"

namespace willow::reference {
namespace {

namespace key = ir::key;
namespace op = ir::op;

/// No box reaches further from the origin, in pixels. It is far beyond any image, and bounds the work on a box.
constexpr double kFarthestCorner = 1 << 20;
constexpr double kLowest = -std::numeric_limits<double>::infinity();

/// A box along one spatial axis, in pixels.
struct Extent {
  double start, end;
  int64_t bins, size, stride;
};

/// Channels that go through a bin's pixels together.
constexpr int kAbreast = 4;
using Abreast = std::array<double, kAbreast>;

/// Sets the results to `pool(planes, rows[i], columns[j])`, where `cut(extent)` describes the bins along an axis.
template <class Cut, class Pool>
void poolBoxes(const Call& call, const Cut& cut, const Pool& pool) {
  const Extents& shape = call.inputs[0].shape;
  const View& output = call.outputs[0];
  if (output.size() == 0) return;
  const std::vector<double> boxes = loadDense<double>(call.inputs[1]);
  const std::vector<int64_t> images = loadDense<int64_t>(call.inputs[2]);
  const double scale = call.attributes[key::scale];
  const int64_t bins = output.shape[2] * output.shape[3];
  std::vector<double> results(roundUp(shape[1], kAbreast) * bins);
  withElements(call.inputs[0], [&](const auto* x, const Extents& strides) {
    for (int64_t box = 0; box < output.shape[0]; ++box) {
      if (images[box] < 0 || images[box] >= shape[0]) fail("box {} is in image {}, of {}", box, images[box], shape[0]);
      const auto corner = [&](int64_t index) {
        const double scaled = boxes[4 * box + index] * scale;
        if (!(std::abs(scaled) <= kFarthestCorner)) fail("box {} has a corner at {}", box, scaled);
        return scaled;
      };
      const auto rows = cut(Extent{corner(1), corner(3), output.shape[2], shape[2], strides[2]});
      const auto columns = cut(Extent{corner(0), corner(2), output.shape[3], shape[3], strides[3]});
      for (int64_t channel = 0; channel < shape[1]; channel += kAbreast) {
        std::array<decltype(x), kAbreast> planes;
        for (int c = 0; c < kAbreast; ++c)
          planes[c] = x + images[box] * strides[0] + std::min(channel + c, shape[1] - 1) * strides[1];
        double* next = &results[channel * bins];
        for (const auto& row : rows) {
          for (const auto& column : columns) {
            const Abreast pooled = pool(planes, row, column);
            for (int c = 0; c < kAbreast; ++c) next[c * bins] = pooled[c];
            ++next;
          }
        }
      }
      storeDense(results, narrowed(output, 0, box, 1));
    }
  });
}

/// The pixels on both sides of each of a bin's samples along one axis. Samples off the image are zeros, and have none.
struct SampledBin {
  SmallVector<std::pair<int64_t, double>, 8> offsetsAndWeights;
  double samples = 0;

  bool isWhole() const { return static_cast<double>(offsetsAndWeights.size()) == 2 * samples && samples > 0; }

  /// With `merges`, it adds up the weights of a pixel that neighbouring samples share.
  void add(int64_t offset, double weight, bool merges) {
    for (size_t back = 1; merges && back <= std::min<size_t>(2, offsetsAndWeights.size()); ++back) {
      auto& [known, sum] = offsetsAndWeights[offsetsAndWeights.size() - back];
      if (known != offset) continue;
      sum += weight;
      return;
    }
    offsetsAndWeights.emplace_back(offset, weight);
  }
};

std::vector<SampledBin> sampleBins(const Extent& extent, int64_t samplesPerBin, bool halfPixel, bool merges) {
  const double start = extent.start - (halfPixel ? 0.5 : 0), length = extent.end - extent.start;
  const double width = (halfPixel ? length : std::max(length, 1.0)) / static_cast<double>(extent.bins);
  // In float, where a width that was meant to be whole is.
  const int64_t samples = samplesPerBin > 0 ? samplesPerBin : std::llround(std::ceil(static_cast<float>(width)));
  const auto last = static_cast<double>(extent.size - 1);
  std::vector<SampledBin> bins(extent.bins, {{}, static_cast<double>(samples)});
  for (int64_t bin = 0; bin < extent.bins && extent.size > 0; ++bin) {
    for (int64_t i = 0; i < samples; ++i) {
      const double x = start + (static_cast<double>(bin) + (static_cast<double>(i) + 0.5) / bins[bin].samples) * width;
      if (x < -1 || x > last + 1) continue;
      const double inside = std::clamp(x, 0.0, last), fraction = inside - std::floor(inside);
      const auto low = static_cast<int64_t>(inside);
      bins[bin].add(low * extent.stride, 1 - fraction, merges);
      bins[bin].add(std::min(low + 1, extent.size - 1) * extent.stride, fraction, merges);
    }
  }
  return bins;
}

/// As in ONNX's reference, the maximum is over the weighted pixels, not over the samples that they add up to.
void roiAlign(const Call& call) {
  const bool mean = call.attributes[key::reduction] == ir::Reduction::Mean;
  const auto cut = [&, samples = call.attributes[key::samplesPerBin], halfPixel = call.attributes[key::halfPixel]](
                       const Extent& extent) { return sampleBins(extent, samples, halfPixel, mean); };
  poolBoxes(call, cut, [mean](const auto& planes, const SampledBin& rows, const SampledBin& columns) {
    Abreast results;
    results.fill(!mean && rows.isWhole() && columns.isWhole() ? kLowest : 0);
    const double share = mean ? 1 / std::max(rows.samples * columns.samples, 1.0) : 1;
    for (const auto& [row, rowWeight] : rows.offsetsAndWeights) {
      for (const auto& [column, columnWeight] : columns.offsetsAndWeights) {
        const double weight = share * rowWeight * columnWeight;
#pragma GCC unroll 4
        for (int c = 0; c < kAbreast; ++c) {
          const double term = weight * static_cast<double>(planes[c][row + column]);
          results[c] = mean ? results[c] + term : larger(results[c], term);
        }
      }
    }
    return results;
  });
}

/// The offsets of each bin's pixels. Its edges are computed in float, as the op's first implementations did.
std::vector<std::vector<int64_t>> wholeBins(const Extent& extent) {
  const int64_t start = std::llround(static_cast<float>(extent.start)),
                end = std::llround(static_cast<float>(extent.end));
  const float width = static_cast<float>(std::max<int64_t>(end - start + 1, 1)) / static_cast<float>(extent.bins);
  std::vector<std::vector<int64_t>> bins(extent.bins);
  for (int64_t bin = 0; bin < extent.bins; ++bin) {
    const int64_t from = start + static_cast<int64_t>(std::floor(static_cast<float>(bin) * width));
    const int64_t to = start + static_cast<int64_t>(std::ceil(static_cast<float>(bin + 1) * width));
    for (int64_t i = std::max<int64_t>(from, 0); i < std::min(to, extent.size); ++i)
      bins[bin].push_back(i * extent.stride);
  }
  return bins;
}

void roiPool(const Call& call) {
  poolBoxes(call, wholeBins, [](const auto& planes, const auto& rows, const auto& columns) {
    Abreast results;
    results.fill(rows.empty() || columns.empty() ? 0 : kLowest);
    for (const int64_t row : rows) {
      for (const int64_t column : columns) {
        for (int c = 0; c < kAbreast; ++c)
          results[c] = larger(results[c], static_cast<double>(planes[c][row + column]));
      }
    }
    return results;
  });
}

/// A tap of a window that falls on the image. All three count in row-major order.
struct Landing {
  int64_t window, tap, pixel;
};

/// Calls `body(landing)` for each one in a plane, window by window.
template <class Body>
void forEachLanding(const ir::Attributes& attributes, const Extents& image, const Extents& windows, const Body& body) {
  const ir::Ints &window = attributes[key::window], &strides = attributes[key::strides];
  const ir::Ints& dilations = attributes[key::dilations];
  const ir::Dims& before = attributes[key::before];
  int64_t number = 0;
  forEachIndex(windows, [&](const Extents& index) {
    const auto descend = [&](const auto& self, size_t axis, int64_t tap, int64_t pixel) -> void {
      if (axis == window.size()) return body(Landing{number, tap, pixel});
      const int64_t start = index[axis] * strides[axis] - before[axis].offset();
      const Steps inside = stepsWithin(start, dilations[axis], window[axis], image[axis]);
      for (int64_t i = inside.first; i < inside.first + inside.count; ++i) {
        self(self, axis + 1, tap * window[axis] + i, pixel * image[axis] + start + i * dilations[axis]);
      }
    };
    descend(descend, 0, 0, 0);
    ++number;
  });
}

Extents spatialSizes(const View& view) { return {view.shape.begin() + 2, view.shape.end()}; }

int64_t toColumnMajor(int64_t pixel, const Extents& image) {
  int64_t result = 0;
  for (size_t axis = image.size(); axis-- > 0; pixel /= image[axis])
    result = result * image[axis] + pixel % image[axis];
  return result;
}

void maxPoolIndices(const Call& call) {
  const Extents image = spatialSizes(call.inputs[0]), windows = spatialSizes(call.outputs[0]);
  const int64_t pixels = elementCount(spanOf(image)), count = elementCount(spanOf(windows));
  const int64_t planes = call.inputs[0].shape[0] * call.inputs[0].shape[1];
  const std::vector<double> x = loadDense<double>(call.inputs[0]);
  std::vector<int64_t> indices(call.outputs[0].size(), -1);
  for (int64_t plane = 0; plane < planes; ++plane) {
    forEachLanding(call.attributes, image, windows, [&](const Landing& landing) {
      int64_t& best = indices[plane * count + landing.window];
      const int64_t at = plane * pixels + landing.pixel;
      if (best < 0 || (!(x[at] <= x[best]) && !std::isnan(x[best]))) best = at;
    });
  }
  if (call.attributes[key::columnMajor]) {
    for (int64_t& at : indices) {
      if (at >= 0) at += toColumnMajor(at % pixels, image) - at % pixels;
    }
  }
  storeDense(indices, call.outputs[0]);
}

void sumWindows(const Call& call) {
  const View& output = call.outputs[0];
  if (output.size() == 0) return;
  const Extents image = spatialSizes(output);
  const ir::Ints& window = call.attributes[key::window];
  Extents windows;
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const int64_t padded =
        image[axis] + (call.attributes[key::before][axis] + call.attributes[key::after][axis]).offset();
    const int64_t starts = padded - (window[axis] - 1) * call.attributes[key::dilations][axis];
    windows.push_back(ceilDiv(std::max<int64_t>(starts, 0), call.attributes[key::strides][axis]));
  }
  const int64_t pixels = elementCount(spanOf(image)), taps = elementCount(window), count = call.inputs[0].shape[2];
  visitWide(output.type, [&]<class Wide>(Wide) {
    const std::vector<Wide> columns = loadDense<Wide>(call.inputs[0]);
    std::vector<Wide> y(output.size());
    for (int64_t plane = 0; plane * pixels < std::ssize(y); ++plane) {
      forEachLanding(call.attributes, image, windows, [&](const Landing& landing) {
        Wide& sum = y[plane * pixels + landing.pixel];
        sum = plus(sum, columns[(plane * taps + landing.tap) * count + landing.window]);
      });
    }
    storeDense(y, output);
  });
}

constexpr OpEvaluator kEvaluators[] = {
    {&op::RoiAlign, roiAlign},
    {&op::RoiPool, roiPool},
    {&op::MaxPoolIndices, maxPoolIndices},
    {&op::SumWindows, sumWindows},
};

}  // namespace

std::span<const OpEvaluator> regionEvaluators() { return kEvaluators; }

}  // namespace willow::reference
