// Depthwise convolution, and that of groups so small that several share a vector.
#include "willow/kernels/channelwise.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

/// Enough independent sums to keep two multiply-add units busy.
constexpr int kTilePixels = 8;

/// One output row, with only the filter rows that fall inside the picture.
struct Row {
  const Window& window;
  const Sink& sink;
  const float* input;
  int64_t xStride, tapRowStride, tapRows, members;
  const float* weights;
  int64_t tapStride;
  Plane output, residual;
};

/// `kTilePixels` outputs from pixel `first`, for all channels. Where the taps and the stride are constants, each input
/// vector is loaded once for all the taps that use it. Zero taps stands for a window of any shape.
template <int kTaps, int kStride, bool kGrouped, bool kAtEdge>
HWY_NOINLINE void tile(const Row& row, int64_t first) {
  const WindowAxis x = row.window.x;
  const int64_t left = first * x.stride - x.before, xStride = row.xStride, tapStride = row.tapStride;
  const int64_t channels = row.window.channels, pixels = kAtEdge ? x.outputs - first : kTilePixels;
  const Vec low = splat(row.sink.epilogue->low), high = splat(row.sink.epilogue->high);
  constexpr hn::RebindToSigned<Floats> kIndices;
  const auto groupStarts = hn::And(hn::Iota(kIndices, 0), hn::Set(kIndices, static_cast<int32_t>(-row.members)));
  const auto isInside = [&](int64_t offset) { return !kAtEdge || static_cast<uint64_t>(left + offset) < x.size; };

  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    const FirstLanes lanes(channels - channel);
    Vec sums[kTilePixels];
    WILLOW_UNROLL for (Vec& sum : sums) sum = lanes.load(row.sink.bias + channel);
    const float* input = row.input + left * xStride + channel;
    const float* weights = row.weights + channel;
    for (int64_t tapRow = 0, member = 0; tapRow < row.tapRows;) {
      const auto sources =
          hn::IndicesFromVec(kFloats, hn::Add(groupStarts, hn::Set(kIndices, static_cast<int32_t>(member))));
      const auto read = [&](const float* pixel) WILLOW_INLINE_LAMBDA {
        return kGrouped ? hn::TableLookupLanes(lanes.load(pixel), sources) : lanes.load(pixel);
      };
      if constexpr (kTaps > 0) {
        Vec taps[kTaps];
        WILLOW_UNROLL for (int t = 0; t < kTaps; ++t, weights += tapStride) taps[t] = load(weights);
        const float* pixel = input;
        WILLOW_UNROLL for (int offset = 0; offset < (kTilePixels - 1) * kStride + kTaps; ++offset, pixel += xStride) {
          if (!isInside(offset)) continue;
          const Vec value = read(pixel);
          WILLOW_UNROLL for (int p = 0; p < kTilePixels; ++p) {
            const int t = offset - p * kStride;
            if (t >= 0 && t < kTaps) sums[p] = hn::MulAdd(value, taps[t], sums[p]);
          }
        }
      } else {
        for (int64_t t = 0; t < x.taps; ++t, weights += tapStride) {
          WILLOW_UNROLL for (int p = 0; p < kTilePixels; ++p) {
            const int64_t offset = p * x.stride + t * x.dilation;
            if (isInside(offset)) sums[p] = hn::MulAdd(read(input + offset * xStride), load(weights), sums[p]);
          }
        }
      }
      if (!kGrouped || ++member == row.members) member = 0, ++tapRow, input += row.tapRowStride;
    }
    const int64_t outputStride = row.output.rowStride;
    float* output = row.output.floats(first) + channel;
    WILLOW_UNROLL for (int p = 0; p < kTilePixels; ++p, output += outputStride) {
      if (p >= pixels) break;
      if (row.residual.data) sums[p] = hn::Add(sums[p], lanes.load(row.residual.floats(first + p) + channel));
      lanes.store(clampKeepingNan(sums[p], low, high), output);
    }
  }
}

template <int kTaps, int kStride, bool kGrouped = false>
void runRow(const Row& row) {
  const WindowAxis& x = row.window.x;
  for (int64_t first = 0; first < x.outputs; first += kTilePixels) {
    const int64_t left = first * x.stride - x.before;
    const bool inside = left >= 0 && left + x.reach(kTilePixels) <= x.size && first + kTilePixels <= x.outputs;
    (inside ? tile<kTaps, kStride, kGrouped, false> : tile<kTaps, kStride, kGrouped, true>)(row, first);
  }
}

auto chooseRow(const WindowAxis& x, bool grouped) {
  if (grouped) return x.dilation == 1 && x.taps == 3 && x.stride == 1 ? runRow<3, 1, true> : runRow<0, 0, true>;
  if (x.dilation == 1 && x.stride <= 2) {
    if (x.taps == 3) return x.stride == 1 ? runRow<3, 1> : runRow<3, 2>;
    if (x.taps == 5) return x.stride == 1 ? runRow<5, 1> : runRow<5, 2>;
    if (x.taps == 7 && x.stride == 1) return runRow<7, 1>;
  }
  return runRow<0, 0>;
}

}  // namespace

void depthwiseConv(const Window& window, int64_t members, const Pictures& input, const float* weights, Range rows,
                   const Sink& sink) {
  const auto& [y, x, channels] = window;
  const auto run = chooseRow(x, members > 1);
  const int64_t tapStride = roundUp(channels, kLanes);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Range taps = y.tapsInside(row), pixels{row * x.outputs, (row + 1) * x.outputs};
    run({window, sink, input.at(0, row * y.stride - y.before + taps.begin * y.dilation, 0), input.xStride,
         y.dilation * input.yStride, taps.size(), members, weights + taps.begin * members * x.taps * tapStride,
         tapStride, sink.output().at(pixels.begin, 0), sink.residual().at(pixels.begin, 0)});
    sink.finish(kIsa, pixels, {0, channels});
  }
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void depthwiseConv(Isa isa, const Window& window, int64_t members, const Pictures& input, const float* weights,
                   Range rows, const Sink& sink) {
  WILLOW_DISPATCH(isa, depthwiseConv)(window, members, input, weights, rows, sink);
}

}  // namespace willow::kernels
#endif
