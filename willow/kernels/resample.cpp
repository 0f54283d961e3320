// Pooling and resizing.
#include <utility>

#include "willow/kernels/channelwise.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/resample.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

/// Windows this small and wholly inside the picture are unrolled. Zero stands for any other.
template <bool kMax, int kSide>
HWY_INLINE void poolPixel(const float* corner, int64_t yStep, int64_t xStep, int64_t height, int64_t width,
                          int64_t channels, float scale, float* output) {
  if constexpr (kSide > 0) height = width = kSide;
  forEachVector(channels, [&](int64_t channel, auto lanes) WILLOW_INLINE_LAMBDA {
    Vec result = kMax ? splat(-std::numeric_limits<float>::infinity()) : zeros();
    _Pragma("GCC unroll 3") for (int64_t y = 0; y < height; ++y) {
      _Pragma("GCC unroll 3") for (int64_t x = 0; x < width; ++x) {
        const Vec value = lanes.load(corner + y * yStep + x * xStep + channel);
        result = kMax ? math::Max(result, value) : hn::Add(result, value);
      }
    }
    lanes.store(kMax ? result : hn::Mul(result, splat(scale)), output + channel);
  });
}

template <bool kMax>
void poolRows(bool countsPadding, const Window& window, const Pictures& input, Range rows, const Plane& output) {
  const auto [y, x, channels] = window;
  const auto counted = [&](WindowAxis axis, int64_t position) {
    if (countsPadding) axis.size += std::exchange(axis.before, 0) + axis.after;
    return axis.tapsInside(position).size();
  };
  const int64_t yStep = y.dilation * input.yStride, xStep = x.dilation * input.xStride;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Range ys = y.tapsInside(row);
    for (int64_t column = 0; column < x.outputs; ++column) {
      const Range xs = x.tapsInside(column);
      const float* corner = input.at(0, row * y.stride - y.before, column * x.stride - x.before);
      corner += ys.begin * yStep + xs.begin * xStep;
      const float scale = kMax ? 1 : 1.0F / static_cast<float>(counted(y, row) * counted(x, column));
      float* pixel = output.floats(row * x.outputs + column);
      if (ys.size() == 2 && xs.size() == 2) {
        poolPixel<kMax, 2>(corner, yStep, xStep, 2, 2, channels, scale, pixel);
      } else if (ys.size() == 3 && xs.size() == 3) {
        poolPixel<kMax, 3>(corner, yStep, xStep, 3, 3, channels, scale, pixel);
      } else {
        poolPixel<kMax, 0>(corner, yStep, xStep, ys.size(), xs.size(), channels, scale, pixel);
      }
    }
  }
}

/// `valueAt` takes an index along the blend's axis.
template <class ValueAt>
HWY_INLINE Vec blended(const Blend& blend, const ValueAt& valueAt) {
  if (blend.share == 0) return valueAt(blend.low);
  return hn::MulAdd(splat(blend.share), valueAt(blend.high), hn::Mul(splat(1 - blend.share), valueAt(blend.low)));
}

}  // namespace

void pool(Pooling pooling, const Window& window, const Pictures& input, Range rows, const Plane& output) {
  if (pooling == Pooling::Max) return poolRows<true>(false, window, input, rows, output);
  poolRows<false>(pooling == Pooling::AverageWithPadding, window, input, rows, output);
}

void resize(std::span<const Blend> ys, std::span<const Blend> xs, int64_t channels, Pictures input, Range rows,
            const Plane& output) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (int64_t column = 0; column < std::ssize(xs); ++column) {
      const Blend alongY = ys[row], alongX = xs[column];
      float* pixel = output.floats(row * std::ssize(xs) + column);
      forEachVector(channels, [&](int64_t channel, auto lanes) WILLOW_INLINE_LAMBDA {
        const auto inRow = [&](int64_t y) WILLOW_INLINE_LAMBDA {
          return blended(alongX,
                         [&](int64_t x) WILLOW_INLINE_LAMBDA { return lanes.load(input.at(0, y, x) + channel); });
        };
        lanes.store(blended(alongY, inRow), pixel + channel);
      });
    }
  }
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void pool(Isa isa, Pooling pooling, const Window& window, const Pictures& input, Range rows, const Plane& output) {
  WILLOW_DISPATCH(isa, pool)(pooling, window, input, rows, output);
}

void resize(Isa isa, std::span<const Blend> y, std::span<const Blend> x, int64_t channels, const Pictures& input,
            Range rows, const Plane& output) {
  WILLOW_DISPATCH(isa, resize)(y, x, channels, input, rows, output);
}

}  // namespace willow::kernels
#endif
