// A register tile of sums: how it starts, and how it goes to a sweep's output.
#if defined(WILLOW_KERNELS_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WILLOW_KERNELS_TILE_INL
#undef WILLOW_KERNELS_TILE_INL
#else
#define WILLOW_KERNELS_TILE_INL
#endif

#include "willow/kernels/simd-inl.hpp"
#include "willow/kernels/sweep.hpp"
#include "willow/kernels/tile_shapes.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {

template <int kRows, int kVectors>
class Tile {
 public:
  /// For the sweep's rows from `first` on. The sums start as zeros.
  HWY_INLINE Tile(const Sweep& sweep, int64_t first) : sweep_(sweep), first_(first) {
    forEach([](Vec& sum, int, int) WILLOW_INLINE_LAMBDA { sum = zeros(); });
  }

  /// Calls `body(sum, row, vector)`.
  template <class Body>
  HWY_INLINE void forEach(const Body& body) {
    WILLOW_UNROLL for (int r = 0; r < kRows; ++r) {
      WILLOW_UNROLL for (int v = 0; v < kVectors; ++v) body(sums[r][v], r, v);
    }
  }

  HWY_INLINE void loadStart() {
    if (sweep_.start.data)
      forEach([&](Vec& sum, int r, int v) WILLOW_INLINE_LAMBDA { sum = loadFrom(sweep_.start, r, v); });
  }

  /// Adds a plane of the output's shape, unless its data is null.
  HWY_INLINE void add(const Plane& plane) {
    if (plane.data)
      forEach([&](Vec& sum, int r, int v) WILLOW_INLINE_LAMBDA { sum = hn::Add(sum, loadFrom(plane, r, v)); });
  }

  /// Adds the residual, clamps and stores.
  HWY_INLINE void finish() {
    add(sweep_.residual);
    const FirstLanes last = lastLanes();
    const Vec low = splat(sweep_.low), high = splat(sweep_.high);
    const int64_t stride = sweep_.output.rowStride;
    float* output = sweep_.output.floats(first_);
    WILLOW_UNROLL for (int r = 0; r < kRows; ++r, output += stride) {
      WILLOW_UNROLL for (int v = 0; v + 1 < kVectors; ++v)
          store(clampKeepingNan(sums[r][v], low, high), output + v * kLanes);
      last.store(clampKeepingNan(sums[r][kVectors - 1], low, high), output + (kVectors - 1) * kLanes);
    }
  }

  Vec sums[kRows][kVectors];

 private:
  HWY_INLINE FirstLanes lastLanes() const { return FirstLanes(sweep_.columns - (kVectors - 1) * kLanes); }

  HWY_INLINE Vec loadFrom(const Plane& plane, int r, int v) const {
    const float* from = plane.floats(first_ + r) + v * kLanes;
    return v + 1 < kVectors ? load(from) : lastLanes().load(from);
  }

  const Sweep& sweep_;
  int64_t first_;
};

/// Calls `body.operator()<kVectors>()` for a panel of that many columns.
template <int kVectors = maxTileVectors(kLanes), class Body>
HWY_INLINE void withVectors(int64_t columns, const Body& body) {
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * kLanes) return withVectors<kVectors - 1>(columns, body);
  }
  body.template operator()<kVectors>();
}

/// Calls `body.operator()<rows>(first)` for tiles of at most kRows. The last two share what is left, since a tile of
/// one or two rows waits for its loads.
template <int kRows, class Body>
HWY_INLINE void forEachTile(int64_t rows, const Body& body) {
  int64_t row = 0;
  for (; rows - row == kRows || rows - row >= 2 * kRows - 1; row += kRows) body.template operator()<kRows>(row);
  for (int64_t count = 0; row < rows; row += count) {
    count = rows - row < kRows ? rows - row : (rows - row + 1) / 2;
    [&]<int... kFewer>(std::integer_sequence<int, kFewer...>) HWY_ATTR {
      ((count == kFewer + 1 ? body.template operator()<kFewer + 1>(row) : void()), ...);
    }(std::make_integer_sequence<int, kRows - 1>());
  }
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
