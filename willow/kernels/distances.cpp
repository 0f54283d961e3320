// Squared distances, on the matrix kernel's tiles and panels.
#include "willow/kernels/sweep.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/distances.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

/// With the differences, these sums fit every instruction set's registers.
constexpr int kTileRows = 4;

template <int kRows, int kVectors>
void distanceTile(const Sweep& sweep, int64_t first) {
  Tile<kRows, kVectors> tile(sweep, first);
  const float *row = sweep.left.data + first * sweep.left.stride, *panel = sweep.panel;
  for (int64_t k = 0; k < sweep.left.runLength; ++k, panel += kVectors * kLanes) {
    tile.forEach([&](Vec& sum, int r, int v) WILLOW_INLINE_LAMBDA {
      const Vec apart = hn::Sub(splat(row[r * sweep.left.stride + k]), load(panel + v * kLanes));
      sum = hn::MulAdd(apart, apart, sum);
    });
  }
  tile.finish();
}

}  // namespace

void sweepDistances(const Sweep& sweep) {
  withVectors(sweep.columns, [&]<int kVectors>() HWY_ATTR {
    int64_t row = 0;
    for (; row + kTileRows <= sweep.left.count; row += kTileRows) distanceTile<kTileRows, kVectors>(sweep, row);
    for (; row < sweep.left.count; ++row) distanceTile<1, kVectors>(sweep, row);
  });
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void squaredDistances(const Packing& packing, const LeftRows& left, const float* packed, Range panels, const Sink& sink,
                      float* /*scratch*/) {
  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    WILLOW_DISPATCH(packing.isa(), sweepDistances)(wholeSweep(packing, left, {0, left.count}, packed, panel, sink));
    sink.finish(packing.isa(), {0, left.count}, packing.columnsOf(panel));
  }
}

}  // namespace willow::kernels
#endif
