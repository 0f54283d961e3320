// The register tiles of the balanced products.
#include <cmath>
#include <limits>

#include "willow/kernels/balanced.hpp"
#include "willow/kernels/sweep.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/balanced_tiles.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<Floats> kWords;
using Words = hn::Vec<decltype(kWords)>;

/// The sweep's rows are staged, and its panel starts with the leading rows.
template <int kRows, int kVectors>
class BalancedTile : public Tile<kRows, kVectors> {
 public:
  static constexpr int64_t kWidth = kVectors * kLanes;

  HWY_INLINE BalancedTile(const Sweep& sweep, int64_t first)
      : Tile<kRows, kVectors>(sweep, first), weights(sweep.panel + Slabs::kLeadingRows * kWidth), sweep_(sweep) {
    WILLOW_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = sweep.left.data + (first + r) * sweep.left.stride;
  }

  HWY_INLINE const RowScale& scaleOf(int r) const { return RowScale::of(rows[r], sweep_.left.stride); }

  /// Multiplies one depth step of the panel.
  HWY_INLINE void plainStep(int64_t k, const float* step) {
    Vec b[kVectors];
    WILLOW_UNROLL for (int v = 0; v < kVectors; ++v) b[v] = load(step + v * kLanes);
    this->forEach([&](Vec& sum, int r, int v) WILLOW_INLINE_LAMBDA { sum = hn::MulAdd(splat(rows[r][k]), b[v], sum); });
  }

  /// Puts back the scales of the columns and, by `rowScale(r)`, of the rows. Then it goes to the output.
  template <class RowScaleOf>
  HWY_INLINE void rescaleAndFinish(const RowScaleOf& rowScale) {
    this->forEach([&](Vec& sum, int r, int v) WILLOW_INLINE_LAMBDA {
      sum = hn::Mul(hn::Mul(sum, splat(rowScale(r))), load(sweep_.panel + v * kLanes));
    });
    this->add(sweep_.start);
    this->finish();
  }

  const float* rows[kRows];
  const float* weights;

 private:
  const Sweep& sweep_;
};

/// For a row that could not be scaled.
template <int kVectors>
HWY_NOINLINE void unscaledRow(const Sweep& sweep, int64_t row) {
  BalancedTile<1, kVectors> tile(sweep, row);
  for (int64_t k = 0; k < sweep.left.runLength; ++k) tile.plainStep(k, tile.weights + k * tile.kWidth);
  tile.rescaleAndFinish([](int) { return 1.0F; });
}

template <int kRows, int kVectors>
HWY_NOINLINE void pairedTile(Sweep& sweep, int64_t first) {
  BalancedTile<kRows, kVectors> tile(sweep, first);
  constexpr int64_t kWidth = tile.kWidth;
  float check = 0;
  WILLOW_UNROLL for (int r = 0; r < kRows; ++r) check += tile.scaleOf(r).pairs;
  if (HWY_UNLIKELY(std::isnan(check))) {
    if constexpr (kRows == 1) return unscaledRow<kVectors>(sweep, first);
    for (int r = 0; r < kRows; ++r) pairedTile<1, kVectors>(sweep, first + r);
    return;
  }
  tile.forEach([&](Vec& sum, int r, int v) WILLOW_INLINE_LAMBDA {
    sum = hn::Add(splat(tile.scaleOf(r).pairs), load(sweep.panel + kWidth + v * kLanes));
  });

  const int64_t depth = sweep.left.runLength, upcomingStep = sweep.upcomingStep;
  const char* upcoming = sweep.upcoming;
  const float* step = tile.weights;
  int64_t k = 0;
  for (; k + 3 <= depth; k += 3, step += 3 * kWidth, upcoming += 2 * upcomingStep) {
    __builtin_prefetch(upcoming, 0, 2);
    __builtin_prefetch(upcoming + upcomingStep, 0, 2);
    Vec b0[kVectors], b1[kVectors];
    WILLOW_UNROLL for (int v = 0; v < kVectors; ++v) b0[v] = load(step + v * kLanes),
                                                     b1[v] = load(step + kWidth + v * kLanes);
    tile.forEach([&](Vec& sum, int r, int v) WILLOW_INLINE_LAMBDA {
      sum = hn::MulAdd(hn::Add(splat(tile.rows[r][k]), b1[v]), hn::Add(splat(tile.rows[r][k + 1]), b0[v]), sum);
    });
    tile.plainStep(k + 2, step + 2 * kWidth);
  }
  for (; k < depth; ++k, step += kWidth) tile.plainStep(k, step);
  sweep.upcoming = upcoming;
  tile.rescaleAndFinish([&](int r) WILLOW_INLINE_LAMBDA { return tile.scaleOf(r).scale; });
}

// The multiply step adds to each word of `sums` the products of its two halves in `a` and in `b`.

struct WideningStep {
  static HWY_INLINE Words apply(Words sums, Words a, Words b) {
    constexpr hn::ScalableTag<int16_t> kHalves;
    Words others = hn::Zero(kWords);
    const Words products = hn::ReorderWidenMulAccumulate(kWords, hn::BitCast(kHalves, a), hn::BitCast(kHalves, b),
                                                         hn::Zero(kWords), others);
    return inOrder(hn::Add(sums, hn::RearrangeToOddPlusEven(products, others)));
  }
};

#if HWY_TARGET == HWY_AVX3
struct VnniStep {
  // The intrinsic would need all its callers compiled for VNNI.
  static HWY_INLINE Words apply(Words sums, Words a, Words b) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
    return sums;
  }
};
#endif

template <class Step, int kRows, int kVectors>
HWY_NOINLINE void halvedTile(Sweep& sweep, int64_t first) {
  BalancedTile<kRows, kVectors> tile(sweep, first);
  Words sums[kRows][kVectors];
  tile.forEach([&](Vec&, int r, int v) WILLOW_INLINE_LAMBDA { sums[r][v] = hn::Zero(kWords); });
  const int64_t words = ceilDiv(sweep.left.runLength, 2), upcomingStep = sweep.upcomingStep;
  const char* upcoming = sweep.upcoming;
  const float* step = tile.weights;
  for (int64_t k = 0; k < words; ++k, step += tile.kWidth, upcoming += upcomingStep) {
    __builtin_prefetch(upcoming, 0, 2);
    Words b[kVectors];
    WILLOW_UNROLL for (int v = 0; v < kVectors; ++v) b[v] = hn::BitCast(kWords, load(step + v * kLanes));
    tile.forEach([&](Vec&, int r, int v) WILLOW_INLINE_LAMBDA {
      sums[r][v] = Step::apply(sums[r][v], hn::BitCast(kWords, splat(tile.rows[r][k])), b[v]);
    });
  }
  sweep.upcoming = upcoming;
  tile.forEach([&](Vec& sum, int r, int v) WILLOW_INLINE_LAMBDA { sum = hn::ConvertTo(kFloats, sums[r][v]); });
  tile.rescaleAndFinish([&](int r) WILLOW_INLINE_LAMBDA { return tile.scaleOf(r).scale; });
}

template <class Step>
void sweepHalved(Sweep& sweep) {
  withVectors(sweep.columns, [&]<int kVectors>() HWY_ATTR {
    forEachTile<tileRowsFor(kLanes, kVectors)>(
        sweep.left.count, [&]<int kRows>(int64_t first) HWY_ATTR { halvedTile<Step, kRows, kVectors>(sweep, first); });
  });
}

}  // namespace

void sweepBalanced(Method method, Sweep& sweep) {
  if (method == Method::Paired) {
    return withVectors(sweep.columns, [&]<int kVectors>() HWY_ATTR {
      forEachTile<pairedTileRows(kLanes, kVectors)>(
          sweep.left.count, [&]<int kRows>(int64_t first) HWY_ATTR { pairedTile<kRows, kVectors>(sweep, first); });
    });
  }
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512vnni")) return sweepHalved<VnniStep>(sweep);
#endif
  sweepHalved<WideningStep>(sweep);
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void multiplySlab(const Slabs& slabs, int64_t slab, const float* staged, int64_t rows, const float* packed,
                  int64_t panel, const Sink& sink, const float* upcoming) {
  const Packing& packing = slabs.packing();
  const int64_t width = packing.widthOf(panel);
  Sweep sweep = wholeSweep({staged, rows, slabs.stagedStride(), slabs.stepsOf(slab).size()}, {0, rows},
                           packed + slabs.panelOf(slab, panel), width, packing.columnsOf(panel), sink);
  if (slab > 0) {
    sweep.start = sweep.output;
    sweep.residual = {};
  }
  if (slab + 1 < slabs.count()) sweep.low = -(sweep.high = std::numeric_limits<float>::infinity());
  const bool isBalanced = packed[slabs.startOf(slab)] != 0, pairs = isBalanced && packing.method() == Method::Paired;
  // A paired tile asks for two lines in three steps.
  sweep.upcoming = reinterpret_cast<const char*>(upcoming);
  sweep.upcomingStep = std::min<int64_t>(64, ceilDiv(width * (pairs ? 6 : 4), ceilDiv(rows, packing.tileRows())));
  if (isBalanced) return WILLOW_DISPATCH(packing.isa(), sweepBalanced)(packing.method(), sweep);
  sweep.panel += Slabs::kLeadingRows * width;
  sweepPlainly(packing.isa(), sweep);
}

}  // namespace willow::kernels
#endif
