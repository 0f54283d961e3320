#include "willow/kernels/matmul.hpp"

#include <utility>

#include "willow/kernels/balanced.hpp"
#include "willow/kernels/sweep.hpp"
#include "willow/kernels/tile_shapes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/matmul.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

/// A multiple of every tile's rows.
constexpr int64_t kChunkRows = 48;

template <int kRows>
HWY_INLINE void findRows(const LeftRows& left, int64_t first, const float* (&rows)[kRows]) {
  WILLOW_UNROLL for (int r = 0; r < kRows; ++r) {
    rows[r] = left.data + (left.starts ? left.starts[first + r] : (first + r) * left.stride);
  }
}

template <int kRows, int kVectors>
HWY_NOINLINE void tile(Sweep& sweep, int64_t first) {
  Tile<kRows, kVectors> sums(sweep, first);
  sums.loadStart();
  const float* rows[kRows];
  findRows(sweep.left, first, rows);
  const float* panel = sweep.panel;
  const int64_t panelStride = sweep.panelStride;
  const char* upcoming = sweep.upcoming;
  const auto step = [&](int64_t k) WILLOW_INLINE_LAMBDA {
    Vec weights[kVectors];
    WILLOW_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = load(panel + v * kLanes);
    panel += panelStride;
    sums.forEach([&](Vec& sum, int r, int v)
                     WILLOW_INLINE_LAMBDA { sum = hn::MulAdd(splat(rows[r][k]), weights[v], sum); });
  };
  if (sweep.left.runLength == 1) {
    // A window on a few planes. Its weights are too few to be worth fetching ahead.
    for (const int64_t k : sweep.left.runs) step(k);
  } else {
    for (int64_t k : sweep.left.runs) {
      for (const int64_t end = k + sweep.left.runLength; k < end; ++k, upcoming += sweep.upcomingStep) {
        __builtin_prefetch(upcoming, 0, 2);
        step(k);
      }
    }
  }
  sweep.upcoming = upcoming;
  sums.finish();
}

/// Dot products of rows with `kColumns` columns of a thin panel.
template <int kRows, int kColumns>
HWY_NOINLINE void thinTile(Sweep& sweep, int64_t first) {
  Vec sums[kRows][kColumns];
  WILLOW_UNROLL for (int r = 0; r < kRows; ++r) {
    WILLOW_UNROLL for (int c = 0; c < kColumns; ++c) sums[r][c] = zeros();
  }
  const float* rows[kRows];
  findRows(sweep.left, first, rows);
  const int64_t depth = sweep.left.runLength * std::ssize(sweep.left.runs);
  const float* panel = sweep.panel;
  for (const int64_t run : sweep.left.runs) {
    forEachVector(sweep.left.runLength, [&](int64_t k, auto lanes) WILLOW_INLINE_LAMBDA {
      Vec weights[kColumns];
      WILLOW_UNROLL for (int c = 0; c < kColumns; ++c) weights[c] = lanes.load(panel + c * depth + k);
      WILLOW_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vec x = lanes.load(rows[r] + run + k);
        WILLOW_UNROLL for (int c = 0; c < kColumns; ++c) sums[r][c] = hn::MulAdd(x, weights[c], sums[r][c]);
      }
    });
    panel += sweep.left.runLength;
  }
  WILLOW_UNROLL for (int r = 0; r < kRows; ++r) {
    WILLOW_UNROLL for (int c = 0; c < kColumns; ++c) {
      float sum = sumOfLanes(sums[r][c]) + (sweep.start.data ? sweep.start.floats()[c] : 0.0F);
      if (sweep.residual.data) sum += sweep.residual.floats(first + r)[c];
      sweep.output.floats(first + r)[c] = std::min(std::max(sum, sweep.low), sweep.high);
    }
  }
}

void runSweep(Sweep& sweep) {
  withVectors(sweep.columns, [&]<int kVectors>() HWY_ATTR {
    forEachTile<tileRowsFor(kLanes, kVectors)>(
        sweep.left.count, [&]<int kRows>(int64_t first) HWY_ATTR { tile<kRows, kVectors>(sweep, first); });
  });
}

template <int kColumns>
void runThinSweep(Sweep& sweep) {
  constexpr int kRows = thinTileRows(kLanes);
  int64_t row = 0;
  for (; row + kRows <= sweep.left.count; row += kRows) thinTile<kRows, kColumns>(sweep, row);
  for (; row < sweep.left.count; ++row) thinTile<1, kColumns>(sweep, row);
}

void multiplyThin(const Packing& packing, const LeftRows& left, Range rows, const float* packed, const Sink& sink) {
  for (int64_t column = 0; column < packing.columns(); column += kThinTileColumns) {
    const Range columns{column, std::min(column + kThinTileColumns, packing.columns())};
    Sweep sweep = wholeSweep(left, rows, packed + column * packing.depth(), 0, columns, sink);
    (columns.size() == 1 ? runThinSweep<1> : columns.size() == 2 ? runThinSweep<2> : runThinSweep<3>)(sweep);
  }
}

/// Takes a deep panel in slabs that stay in cache while the rows pass, with the sums so far in `scratch`.
void multiplyPanel(const Packing& packing, const LeftRows& left, Range rows, const float* packed, int64_t panel,
                   const Sink& sink, float* scratch) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const int64_t width = packing.widthOf(panel), runs = std::ssize(left.runs);
  const Sweep whole = wholeSweep(packing, left, rows, packed, panel, sink);
  if (packing.codes() && rows.size() == 1) return sweepCodes(packing, whole);
  const int64_t tiles = ceilDiv(rows.size(), tileRowsFor(kLanes, width / kLanes));
  // One row has no work to hide a fetch behind.
  const int64_t upcomingStep =
      std::min<int64_t>(rows.size() == 1 ? 0 : 64, ceilDiv(packing.codes() ? width : width * sizeof(float), tiles));

  const int64_t slabs =
      std::max<int64_t>(ceilDiv(packing.depth(), packing.codes() ? kExpandedSteps : slabDepth(kIsa)), 1);
  const int64_t slabRuns = ceilDiv(runs, slabs),
                slabLength = roundUp(ceilDiv(left.runLength, ceilDiv(slabs, runs)), Codes::kGranule);
  int64_t done = 0;
  do {
    const int64_t run = slabs == 1 ? 0 : done / left.runLength, offset = done - run * left.runLength;
    Sweep sweep = whole;
    sweep.left.data += offset;
    sweep.left.runLength = std::min(slabLength, left.runLength - offset);
    sweep.left.runs = left.runs.subspan(run, std::min(slabRuns, runs - run));
    sweep.panel += done * whole.panelStride;
    if (done > 0) sweep.start = {scratch, width};
    const Range steps{done, done + sweep.left.runLength * std::ssize(sweep.left.runs)};
    done = steps.end;
    if (done < packing.depth()) {
      sweep.output = {scratch, width};
      sweep.residual = {};
      sweep.low = -kInfinity;
      sweep.high = kInfinity;
    }
    sweep.upcoming = reinterpret_cast<const char*>(whole.panel + packing.floatsBefore(done, panel));
    if (packing.codes()) {
      float* plain = scratch + rows.size() * width;
      expandCodes(packing, whole.panel, width, steps, plain);
      sweep.panel = plain;
    }
    sweep.upcomingStep = upcomingStep;
    runSweep(sweep);
  } while (done < packing.depth());
}

}  // namespace

void multiply(const Packing& packing, const LeftRows& left, const float* packed, Range panels, const Sink& sink,
              float* scratch) {
  // Where weights cost little to read again, a few rows at a time go through all panels and the epilogue's program
  // while they are in the level-1 cache.
  const bool inChunks = packing.floats() * sizeof(float) <= cacheBytesOf(kIsa) / 4 &&
                        (panels.size() > 1 || !sink.epilogue->program.empty() || packing.thin());
  for (Range rows{0, 0}; rows.end < left.count;) {
    rows = {rows.end, inChunks ? std::min(left.count, rows.end + kChunkRows) : left.count};
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      if (packing.thin()) {
        multiplyThin(packing, left, rows, packed, sink);
      } else {
        multiplyPanel(packing, left, rows, packed, panel, sink, scratch);
      }
      sink.finish(kIsa, rows, packing.columnsOf(panel));
    }
  }
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

int64_t multiplyScratch(const Packing& packing, int64_t rows) {
  if (packing.isBalanced()) return balancedScratch(packing, rows);
  if (packing.codes()) return (rows + std::min(packing.depth(), kExpandedSteps)) * packing.widthOf(0);
  return packing.depth() > slabDepth(packing.isa()) && !packing.thin() ? rows * packing.widthOf(0) : 0;
}

void multiply(const Packing& packing, const LeftRows& left, const float* packed, Range panels, const Sink& sink,
              float* scratch) {
  (packing.isBalanced() ? multiplyBalanced : WILLOW_DISPATCH(packing.isa(), multiply))(packing, left, packed, panels,
                                                                                       sink, scratch);
}

void sweepPlainly(Isa isa, Sweep& sweep) { WILLOW_DISPATCH(isa, runSweep)(sweep); }

}  // namespace willow::kernels
#endif
