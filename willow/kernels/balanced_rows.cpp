// Staging the left operand of a balanced product, and the order in which that product is taken.
#include <cmath>
#include <limits>
#include <utility>

#include "willow/kernels/balanced.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/balanced_rows.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

/// Each pass runs over this many rows, which stay in the level-1 cache while the sums of the first come in.
constexpr int64_t kBatchRows = 8;
/// Between these, a sum of squares has neither overflowed nor lost its terms.
constexpr float kLeastSquares = 0x1p-100F, kMostSquares = 0x1p100F;
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

/// Copies those steps of a row, times their scales, and returns the sum of their squares.
HWY_INLINE float gather(const LeftRows& left, int64_t row, Range steps, const float* scales, float* to) {
  const float* origin = left.data + (left.starts ? left.starts[row] : row * left.stride);
  const bool isOneRun = left.runs.size() == 1;
  Vec squares = zeros(), others = zeros();
  int64_t run = isOneRun ? 0 : steps.begin / left.runLength, offset = steps.begin - run * left.runLength;
  for (int64_t rest = steps.size(); rest > 0; ++run, offset = 0) {
    const int64_t count = std::min(rest, left.runLength - offset);
    const float* from = origin + left.runs[run] + offset;
    forEachVector(count, [&](int64_t i, auto lanes) WILLOW_INLINE_LAMBDA {
      const Vec value = hn::Mul(lanes.load(from + i), lanes.load(scales + i));
      lanes.store(value, to + i);
      squares = std::exchange(others, hn::MulAdd(value, value, squares));
    });
    scales += count, to += count, rest -= count;
  }
  *to = 0;
  return sumOfLanes(hn::Add(squares, others));
}

HWY_NOINLINE float peakOf(const float* row, int64_t count) {
  Vec peak = zeros(), poison = zeros();
  forEachVector(count, [&](int64_t i, auto lanes) WILLOW_INLINE_LAMBDA {
    const Vec size = hn::Abs(lanes.load(row + i));
    peak = hn::Max(peak, size);
    poison = hn::Add(poison, hn::Sub(size, size));
  });
  return hn::GetLane(hn::MaxOfLanes(kFloats, peak)) + sumOfLanes(poison);
}

HWY_INLINE RowScale pairUp(float* row, int64_t count, float squares, const float* pairing) {
  if (HWY_UNLIKELY(!(squares > kLeastSquares && squares < kMostSquares)))
    return {0, peakOf(row, count) == 0 ? 0 : kNaN};
  const float length = std::sqrt(squares), factor = 1 / length;
  Vec pairs = zeros(), others = zeros();
  forEachVector(count, [&](int64_t i, auto lanes) WILLOW_INLINE_LAMBDA {
    const Vec value = hn::Mul(lanes.load(row + i), splat(factor)),
              next = hn::Mul(lanes.load(row + i + 1), load(pairing + i));
    store(value, row + i);
    pairs = std::exchange(others, hn::NegMulAdd(value, next, pairs));
  });
  return {length, sumOfLanes(hn::Add(pairs, others)) * factor};
}

HWY_INLINE RowScale halve(float* row, int64_t count, float squares) {
  constexpr hn::Rebind<int16_t, Floats> kHalves;
  float unit = std::sqrt(squares) / kHalvedRowLength;
  if (HWY_UNLIKELY(!(squares > kLeastSquares && squares < kMostSquares)))
    unit = peakOf(row, count) * (std::sqrt(static_cast<float>(count)) / kHalvedRowLength);
  const Vec factor = splat(std::isnormal(unit) ? 1 / unit : 0);
  forEachVector(count, [&](int64_t i, auto lanes) WILLOW_INLINE_LAMBDA {
    hn::StoreU(hn::DemoteTo(kHalves, hn::NearestInt(hn::Mul(lanes.load(row + i), factor))), kHalves,
               reinterpret_cast<int16_t*>(row) + i);
  });
  return {unit, 0};
}

}  // namespace

void stageSlab(const Slabs& slabs, int64_t slab, const LeftRows& left, const float* packed, float* staged) {
  const Range steps = slabs.stepsOf(slab);
  const int64_t stride = slabs.stagedStride();
  const float *scales = packed + slabs.scalesOf(slab), *pairing = packed + slabs.pairingOf(slab);
  const bool isBalanced = packed[slabs.startOf(slab)] != 0, halves = slabs.packing().method() == Method::Halved;
  for (int64_t first = 0; first < left.count; first += kBatchRows) {
    const int64_t rows = std::min(kBatchRows, left.count - first);
    float squares[kBatchRows];
    for (int64_t r = 0; r < rows; ++r)
      squares[r] = gather(left, first + r, steps, scales, staged + (first + r) * stride);
    for (int64_t r = 0; isBalanced && r < rows; ++r) {
      float* row = staged + (first + r) * stride;
      RowScale::of(row, stride) =
          halves ? halve(row, steps.size(), squares[r]) : pairUp(row, steps.size(), squares[r], pairing);
    }
  }
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {
namespace {

/// Where weights cost little to read again, a few rows at a time go all the way while they are in the level-1 cache.
int64_t chunkRowsOf(const Packing& packing, int64_t rows) {
  constexpr int64_t kChunkTiles = 6;
  return packing.floats() * sizeof(float) <= cacheBytesOf(packing.isa()) / 4
             ? std::min(rows, kChunkTiles * packing.tileRows())
             : rows;
}

}  // namespace

void stageRows(const Slabs& slabs, int64_t slab, const LeftRows& left, const float* packed, float* staged) {
  WILLOW_DISPATCH(slabs.packing().isa(), stageSlab)(slabs, slab, left, packed, staged);
}

int64_t balancedScratch(const Packing& packing, int64_t rows) {
  return chunkRowsOf(packing, rows) * Slabs(packing).stagedStride();
}

void multiplyBalanced(const Packing& packing, const LeftRows& left, const float* packed, Range panels, const Sink& sink,
                      float* scratch) {
  const Slabs slabs(packing);
  const int64_t chunkRows = chunkRowsOf(packing, left.count), count = slabs.count();
  Sink shifted = sink;
  for (int64_t first = 0; first < left.count; first += chunkRows, shifted.shift(chunkRows, 0)) {
    const LeftRows chunk = left.part({first, std::min(left.count, first + chunkRows)});
    for (int64_t slab = 0; slab < count; ++slab) {
      stageRows(slabs, slab, chunk, packed, scratch);
      for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
        const int64_t upcoming = panel + 1 < panels.end ? slabs.panelOf(slab, panel + 1)
                                 : slab + 1 < count     ? slabs.panelOf(slab + 1, panels.begin)
                                                        : packing.floats();
        multiplySlab(slabs, slab, scratch, chunk.count, packed, panel, shifted, packed + upcoming);
        if (slab + 1 == count) shifted.finish(packing.isa(), {0, chunk.count}, packing.columnsOf(panel));
      }
    }
  }
}

}  // namespace willow::kernels
#endif
