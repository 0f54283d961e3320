#include "willow/kernels/matmul.hpp"

#include <utility>

#include "willow/kernels/tile_shapes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/matmul.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

/// A multiple of every tile's rows.
constexpr int64_t kChunkRows = 48;

/// Some rows, times some depth steps of one panel.
struct Sweep {
  LeftRows left;
  const float* panel;
  int64_t columns;
  /// What the sums start from: the bias or, deeper in, the sums so far. Null data stands for zeros.
  Plane start;
  Plane output;
  Plane residual;
  float low, high;
  /// Each depth step asks for one cache line of the weights that the next sweep will read.
  const char* upcoming;
  int64_t upcomingStep;
};

template <int kRows>
HWY_INLINE void findRows(const LeftRows& left, int64_t first, const float* (&rows)[kRows]) {
  WILLOW_UNROLL for (int r = 0; r < kRows; ++r) {
    rows[r] = left.data + (left.starts ? left.starts[first + r] : (first + r) * left.stride);
  }
}

template <int kRows, int kVectors>
HWY_NOINLINE void tile(Sweep& sweep, int64_t first) {
  const FirstLanes last(sweep.columns - (kVectors - 1) * kLanes);
  const auto loadAt = [&](const float* row, int v)
                          HWY_ATTR { return v + 1 < kVectors ? load(row + v * kLanes) : last.load(row + v * kLanes); };
  Vec sums[kRows][kVectors];
  WILLOW_UNROLL for (int r = 0; r < kRows; ++r) {
    WILLOW_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = zeros();
  }
  if (sweep.start.data) {
    WILLOW_UNROLL for (int r = 0; r < kRows; ++r) {
      WILLOW_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = loadAt(sweep.start.floats(first + r), v);
    }
  }

  const float* rows[kRows];
  findRows(sweep.left, first, rows);
  const float* panel = sweep.panel;
  const char* upcoming = sweep.upcoming;
  const auto step = [&](int64_t k) WILLOW_INLINE_LAMBDA {
    Vec weights[kVectors];
    WILLOW_UNROLL for (int v = 0; v < kVectors; ++v, panel += kLanes) weights[v] = load(panel);
    WILLOW_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vec x = splat(rows[r][k]);
      WILLOW_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(x, weights[v], sums[r][v]);
    }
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

  if (sweep.residual.data) {
    WILLOW_UNROLL for (int r = 0; r < kRows; ++r) {
      const float* residual = sweep.residual.floats(first + r);
      WILLOW_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::Add(sums[r][v], loadAt(residual, v));
    }
  }
  const Vec low = splat(sweep.low), high = splat(sweep.high);
  const int64_t stride = sweep.output.rowStride;
  float* output = sweep.output.floats(first);
  WILLOW_UNROLL for (int r = 0; r < kRows; ++r, output += stride) {
    WILLOW_UNROLL for (int v = 0; v + 1 < kVectors; ++v)
        store(clampKeepingNan(sums[r][v], low, high), output + v * kLanes);
    last.store(clampKeepingNan(sums[r][kVectors - 1], low, high), output + (kVectors - 1) * kLanes);
  }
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

/// Runs whole tiles, then one of the rows that are left.
template <int kVectors>
void runSweep(Sweep& sweep) {
  constexpr int kRows = tileRowsFor(kLanes, kVectors);
  int64_t row = 0;
  for (; row + kRows <= sweep.left.count; row += kRows) tile<kRows, kVectors>(sweep, row);
  [&]<int... kFewer>(std::integer_sequence<int, kFewer...>) HWY_ATTR {
    ((sweep.left.count - row == kFewer + 1 ? tile<kFewer + 1, kVectors>(sweep, row) : void()), ...);
  }(std::make_integer_sequence<int, kRows - 1>());
}

template <int kColumns>
void runThinSweep(Sweep& sweep) {
  constexpr int kRows = thinTileRows(kLanes);
  int64_t row = 0;
  for (; row + kRows <= sweep.left.count; row += kRows) thinTile<kRows, kColumns>(sweep, row);
  for (; row < sweep.left.count; ++row) thinTile<1, kColumns>(sweep, row);
}

template <int kVectors = maxTileVectors(kLanes)>
void runSweepOfWidth(Sweep& sweep, int64_t width) {
  if constexpr (kVectors > 1) {
    if (width < kVectors * kLanes) return runSweepOfWidth<kVectors - 1>(sweep, width);
  }
  runSweep<kVectors>(sweep);
}

/// The sweep that takes a block from the bias to the sink in one go.
Sweep wholeSweep(LeftRows left, Range rows, const float* panel, Range columns, const Sink& sink) {
  left.count = rows.size();
  left.data += rows.begin * left.stride;
  if (left.starts) left.starts += rows.begin;
  const Plane bias{const_cast<float*>(sink.bias ? sink.bias + columns.begin : nullptr)};
  return {left,
          panel,
          columns.size(),
          bias,
          sink.output().at(rows.begin, columns.begin),
          sink.residual().at(rows.begin, columns.begin),
          sink.epilogue->low,
          sink.epilogue->high};
}

void multiplyThin(const Packing& packing, const LeftRows& left, Range rows, const float* packed, const Sink& sink) {
  for (int64_t column = 0; column < packing.columns(); column += kThinTileColumns) {
    const Range columns{column, std::min(column + kThinTileColumns, packing.columns())};
    Sweep sweep = wholeSweep(left, rows, packed + column * packing.depth(), columns, sink);
    (columns.size() == 1 ? runThinSweep<1> : columns.size() == 2 ? runThinSweep<2> : runThinSweep<3>)(sweep);
  }
}

/// Takes a deep panel in slabs that stay in cache while the rows pass, with the sums so far in `scratch`.
void multiplyPanel(const Packing& packing, const LeftRows& left, Range rows, const float* packed, int64_t panel,
                   const Sink& sink, float* scratch) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const int64_t width = packing.widthOf(panel), runs = std::ssize(left.runs);
  const Sweep whole = wholeSweep(left, rows, packed + packing.offsetOf(panel), packing.columnsOf(panel), sink);
  const int64_t tiles = ceilDiv(rows.size(), tileRowsFor(kLanes, width / kLanes));
  const int64_t upcomingStep = std::min<int64_t>(64, ceilDiv(width * sizeof(float), tiles));

  const int64_t slabs = std::max<int64_t>(ceilDiv(packing.depth(), slabDepth(kIsa)), 1);
  const int64_t slabRuns = ceilDiv(runs, slabs), slabLength = ceilDiv(left.runLength, ceilDiv(slabs, runs));
  int64_t done = 0;
  do {
    const int64_t run = slabs == 1 ? 0 : done / left.runLength, offset = done - run * left.runLength;
    Sweep sweep = whole;
    sweep.left.data += offset;
    sweep.left.runLength = std::min(slabLength, left.runLength - offset);
    sweep.left.runs = left.runs.subspan(run, std::min(slabRuns, runs - run));
    sweep.panel += done * width;
    if (done > 0) sweep.start = {scratch, width};
    done += sweep.left.runLength * std::ssize(sweep.left.runs);
    if (done < packing.depth()) {
      sweep.output = {scratch, width};
      sweep.residual = {};
      sweep.low = -kInfinity;
      sweep.high = kInfinity;
    }
    sweep.upcoming = reinterpret_cast<const char*>(whole.panel + done * width);
    sweep.upcomingStep = upcomingStep;
    runSweepOfWidth(sweep, width);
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
  return packing.depth() > slabDepth(packing.isa()) && !packing.thin() ? rows * packing.widthOf(0) : 0;
}

void multiply(const Packing& packing, const LeftRows& left, const float* packed, Range panels, const Sink& sink,
              float* scratch) {
  WILLOW_DISPATCH(packing.isa(), multiply)(packing, left, packed, panels, sink, scratch);
}

}  // namespace willow::kernels
#endif
