// Reading images through a filter: along one axis at even steps, or at any points.
#include <cmath>

#include "willow/ir/image_ops.hpp"
#include "willow/reference/dense.hpp"
#include "willow/reference/families.hpp"
#include "willow/reference/sampling.hpp"

namespace willow::reference {
namespace {

namespace key = ir::key;
using ir::Beyond;
using ir::Filter;

/// GridSample's cubic filter has this slope at a distance of one pixel.
constexpr double kPointSlope = -0.75;
/// Coordinates are held within this, where a double still has whole numbers to spare.
constexpr double kFarthest = 0x1p50;

struct Tap {
  int64_t at;
  double weight;
};
using Taps = std::vector<Tap>;

/// Calls `body(position, weight)` for each pixel that bears on the coordinate. The filter is `width` times its own.
template <class Body>
void forEachTap(double x, Filter filter, double slope, double width, const Body& body) {
  if (filter == Filter::Nearest) return body(std::llrint(x), 1.0);
  const double reach = (filter == Filter::Cubic ? 2 : 1) * width;
  for (auto i = static_cast<int64_t>(std::floor(x - reach)) + 1; static_cast<double>(i) < x + reach; ++i) {
    const double d = std::abs(static_cast<double>(i) - x) / width;
    const double weight = filter == Filter::Linear ? 1 - d
                          : d < 1                  ? ((slope + 2) * d - (slope + 3)) * d * d + 1
                                                   : slope * (d - 1) * (d - 2) * (d - 2);
    if (weight != 0) body(i, weight);
  }
}

/// The taps of each result of a ResizeAxis. There are none where it is extrapolated.
std::vector<Taps> resizeTaps(const Call& call) {
  const int64_t size = call.inputs[0].shape[1], count = call.outputs[0].shape[1];
  const double given = call.attributes[key::scales][1];
  const double scale = given == 0 ? static_cast<double>(count) / static_cast<double>(size) : given;
  const double width = call.attributes[key::antialias] ? std::max(1 / scale, 1.0) : 1;
  const double slope = call.attributes[key::cubicSlope];
  const Filter filter = call.attributes[key::filter];
  const bool excludeOutside = call.attributes[key::excludeOutside];
  std::vector<Taps> all;
  for (const std::optional<double> x : resizeCoordinates(call, 1)) {
    Taps& taps = all.emplace_back();
    if (!x) continue;
    double total = 0;
    forEachTap(*x, filter, slope, width, [&](int64_t at, double weight) {
      const int64_t inside = std::clamp<int64_t>(at, 0, size - 1);
      if (excludeOutside && inside != at) return;
      taps.push_back({inside, weight});
      total += weight;
    });
    for (Tap& tap : taps) tap.weight /= total;
  }
  return all;
}

void resizeAxis(const Call& call) {
  const View& output = call.outputs[0];
  if (output.size() == 0) return;
  const std::vector<Taps> all = resizeTaps(call);
  const double extrapolation = call.attributes[key::extrapolation];
  const int64_t inner = output.shape[2];
  std::vector<double> plane(all.size() * inner);
  withElements(call.inputs[0], [&](const auto* x, const Extents& strides) {
    const int64_t step = strides[1], stride = strides[2];
    for (int64_t outer = 0; outer < output.shape[0]; ++outer, x += strides[0]) {
      double* next = plane.data();
      for (const Taps& taps : all) {
        for (int64_t j = 0; j < inner; ++j) {
          double sum = taps.empty() ? extrapolation : 0;
          for (const auto [at, weight] : taps) sum += weight * static_cast<double>(x[at * step + j * stride]);
          *next++ = sum;
        }
      }
      storeDense(plane, narrowed(output, 0, outer, 1));
    }
  });
}

/// The pixel that stands for a position, or −1 for a zero.
int64_t pixelFor(int64_t at, int64_t size, Beyond beyond) {
  if (at >= 0 && at < size) return at;
  if (beyond == Beyond::Zeros) return -1;
  if (beyond == Beyond::Border || size == 1) return at < 0 ? 0 : size - 1;
  const bool atEdges = beyond == Beyond::MirrorAtEdges;
  const int64_t period = 2 * (atEdges ? size : size - 1), phase = (at % period + period) % period;
  return phase < size ? phase : period - phase - (atEdges ? 1 : 0);
}

/// Finds the offsets and weights of the pixels around a point.
class PointTaps {
 public:
  PointTaps(const Call& call, const Extents& strides)
      : shape_(call.inputs[0].shape),
        strides_(strides),
        filter_(call.attributes[key::filter]),
        beyond_(call.attributes[key::beyond]) {
    for (const View& along : call.inputs.subspan(1)) coordinates_.push_back(loadDense<double>(along));
  }

  /// Appends those of one point, counted over all images. A coordinate that is NaN gives NaN.
  void append(int64_t point, Taps& taps) {
    if (shape_.size() == 4 && filter_ == Filter::Linear &&
        appendWithin(coordinates_[0][point], coordinates_[1][point], taps))
      return;
    partial_.assign(1, {0, 1});
    for (size_t axis = 2; axis < shape_.size(); ++axis) {
      const double x = coordinates_[axis - 2][point];
      if (std::isnan(x)) return taps.push_back({0, x});
      wider_.clear();
      forEachTap(std::clamp(x, -kFarthest, kFarthest), filter_, kPointSlope, 1, [&](int64_t at, double weight) {
        const int64_t pixel = pixelFor(at, shape_[axis], beyond_);
        if (pixel < 0) return;
        for (const Tap& tap : partial_) wider_.push_back({tap.at + pixel * strides_[axis], tap.weight * weight});
      });
      partial_.swap(wider_);
    }
    taps.insert(taps.end(), partial_.begin(), partial_.end());
  }

 private:
  /// The usual case, of a point that lies between four pixels.
  bool appendWithin(double y, double x, Taps& taps) const {
    if (!(y > 0 && x > 0 && y < static_cast<double>(shape_[2] - 1) && x < static_cast<double>(shape_[3] - 1)))
      return false;
    const auto row = static_cast<int64_t>(y), column = static_cast<int64_t>(x);
    const double down = y - static_cast<double>(row), right = x - static_cast<double>(column);
    // A pixel with no weight must not be read, since it may be infinite.
    if (down == 0 || right == 0) return false;
    const int64_t at = row * strides_[2] + column * strides_[3];
    taps.insert(taps.end(), {{at, (1 - down) * (1 - right)},
                             {at + strides_[3], (1 - down) * right},
                             {at + strides_[2], down * (1 - right)},
                             {at + strides_[2] + strides_[3], down * right}});
    return true;
  }

  Extents shape_, strides_;
  Filter filter_;
  Beyond beyond_;
  std::vector<std::vector<double>> coordinates_;
  Taps partial_, wider_;
};

/// The taps of a block of points are found once, and serve every channel.
void sampleAt(const Call& call) {
  const View& output = call.outputs[0];
  if (output.size() == 0) return;
  // Channels that go through the taps together.
  constexpr int kAbreast = 4;
  const int64_t channels = output.shape[1], points = output.shape[2];
  withElements(call.inputs[0], [&]<class T>(const T* x, const Extents& strides) {
    // A few terms with weights that add up to one lose next to nothing in float32.
    using Sum = std::conditional_t<std::is_same_v<T, float>, float, double>;
    PointTaps finder(call, strides);
    Taps taps;
    std::array<size_t, kBlockSize> ends;
    std::array<std::array<Sum, kBlockSize>, kAbreast> sums;
    forEachIndex({output.shape[0], ceilDiv(points, kBlockSize)}, [&](const Extents& block) {
      const int64_t image = block[0], first = block[1] * kBlockSize, count = std::min(kBlockSize, points - first);
      taps.clear();
      for (int64_t i = 0; i < count; ++i) {
        finder.append(image * points + first + i, taps);
        ends[i] = taps.size();
      }
      for (int64_t channel = 0; channel < channels; channel += kAbreast) {
        std::array<const T*, kAbreast> planes;
        for (int c = 0; c < kAbreast; ++c)
          planes[c] = x + image * strides[0] + std::min(channel + c, channels - 1) * strides[1];
        for (size_t i = 0, tap = 0; i < count; ++i) {
          std::array<Sum, kAbreast> sum{};
          for (; tap < ends[i]; ++tap) {
            const auto [at, weight] = taps[tap];
#pragma GCC unroll 4
            for (int c = 0; c < kAbreast; ++c) sum[c] += static_cast<Sum>(weight) * static_cast<Sum>(planes[c][at]);
          }
#pragma GCC unroll 4
          for (int c = 0; c < kAbreast; ++c) sums[c][i] = sum[c];
        }
        for (int c = 0; c < std::min<int64_t>(kAbreast, channels - channel); ++c) {
          const Run results = runOf(output, offsetOf(output, {image, channel + c, first}), 2, count);
          if constexpr (std::is_same_v<Sum, float>) {
            copy({DataType::FLOAT, reinterpret_cast<std::byte*>(sums[c].data()), 1, count}, results);
          } else {
            narrow(sums[c].data(), results);
          }
        }
      }
    });
  });
}

constexpr OpEvaluator kEvaluators[] = {{&ir::op::ResizeAxis, resizeAxis}, {&ir::op::SampleAt, sampleAt}};

}  // namespace

std::span<const OpEvaluator> filteringEvaluators() { return kEvaluators; }

}  // namespace willow::reference
