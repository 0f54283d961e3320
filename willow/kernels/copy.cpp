#include "willow/kernels/copy.hpp"

#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/copy.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

template <int kBytes>
void copyElements(Plane from, Plane to, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const auto* source = static_cast<const std::byte*>(from.data) + row * from.rowStride * kBytes;
    auto* target = static_cast<std::byte*>(to.data) + row * to.rowStride * kBytes;
    if (from.columnStride == 1 && to.columnStride == 1) {
      std::memcpy(target, source, columns * kBytes);
      continue;
    }
    for (int64_t i = 0; i < columns; ++i) {
      std::memcpy(target + i * to.columnStride * kBytes, source + i * from.columnStride * kBytes, kBytes);
    }
  }
}

void copyRows(Plane from, Plane to, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* source = from.floats(row);
    float* target = to.floats(row);
    forEachVector(columns, [&](int64_t i, auto lanes) HWY_ATTR { lanes.store(lanes.load(source + i), target + i); });
  }
}

void fillRows(Plane from, Plane to, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const Vec value = splat(*from.floats(row));
    float* target = to.floats(row);
    forEachVector(columns, [&](int64_t i, auto lanes) HWY_ATTR { lanes.store(value, target + i); });
  }
}

/// Calls `body(i)` for blocks of `size` that cover `count`, which is no smaller. The last overlaps the one before.
template <class Body>
HWY_INLINE void forEachBlock(int64_t count, int64_t size, const Body& body) {
  for (int64_t i = 0; i < count; i += size) body(std::min(i, count - size));
}

/// The source's columns are contiguous, and the target is dense with `kColumns` of them.
template <int kColumns>
void interleave(Plane from, Plane to, int64_t rows, int64_t /*columns*/) {
  forEachBlock(rows, kLanes, [&](int64_t row) HWY_ATTR {
    const auto column = [&](int i) HWY_ATTR { return load(from.floats() + row + i * from.columnStride); };
    float* target = to.floats() + row * kColumns;
    if constexpr (kColumns == 2) hn::StoreInterleaved2(column(0), column(1), kFloats, target);
    if constexpr (kColumns == 3) hn::StoreInterleaved3(column(0), column(1), column(2), kFloats, target);
  });
}

/// Four elements from each of several columns, `step` apart, side by side in a vector of D.
template <class D>
HWY_INLINE hn::Vec<D> loadQuads(D d, const float* first, int64_t step) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, first);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, loadQuads(half, first + hn::MaxLanes(half) / 4 * step, step), loadQuads(half, first, step));
  }
}

/// The source's columns and the target's rows are contiguous. Each step fills one vector of D in four rows.
template <class D>
void transpose(Plane from, Plane to, int64_t rows, int64_t columns) {
  // A band reads one cache line of each column.
  constexpr int64_t kBandRows = 16;
  const D d;
  const hn::Repartition<double, D> pairs;
  const int64_t bandRows = std::min(kBandRows, rows);
  forEachBlock(rows, bandRows, [&](int64_t band) HWY_ATTR {
    forEachBlock(columns, hn::MaxLanes(d), [&](int64_t column) HWY_ATTR {
      forEachBlock(bandRows, 4, [&](int64_t row) HWY_ATTR {
        const float* source = from.floats() + band + row + column * from.columnStride;
        const auto quads = [&](int i)
                               HWY_ATTR { return loadQuads(d, source + i * from.columnStride, 4 * from.columnStride); };
        const auto a = quads(0), b = quads(1), c = quads(2), e = quads(3);
        const auto storeTwoRows = [&](auto left, auto right, int64_t first) HWY_ATTR {
          const auto x = hn::BitCast(pairs, left), y = hn::BitCast(pairs, right);
          hn::StoreU(hn::BitCast(d, hn::InterleaveLower(pairs, x, y)), d, to.floats(first) + column);
          hn::StoreU(hn::BitCast(d, hn::InterleaveUpper(pairs, x, y)), d, to.floats(first + 1) + column);
        };
        storeTwoRows(hn::InterleaveLower(d, a, b), hn::InterleaveLower(d, c, e), band + row);
        storeTwoRows(hn::InterleaveUpper(d, a, b), hn::InterleaveUpper(d, c, e), band + row + 2);
      });
    });
  });
}

/// The same for elements of any type T, in squares with a side of 16 bytes. Each round is a perfect shuffle.
template <class T>
void transposeSquares(Plane from, Plane to, int64_t rows, int64_t columns) {
  constexpr int kSide = 16 / sizeof(T);
  // A band reads one cache line of each column.
  const int64_t bandRows = std::min<int64_t>(4 * kSide, rows);
  constexpr hn::FixedTag<T, kSide> kTag;
  forEachBlock(rows, bandRows, [&](int64_t band) HWY_ATTR {
    forEachBlock(columns, kSide, [&](int64_t column) HWY_ATTR {
      forEachBlock(bandRows, kSide, [&](int64_t row) HWY_ATTR {
        const T* source = static_cast<const T*>(from.data) + band + row + column * from.columnStride;
        T* target = static_cast<T*>(to.data) + (band + row) * to.rowStride + column;
        hn::Vec<decltype(kTag)> lines[kSide], shuffled[kSide];
        WILLOW_UNROLL for (int i = 0; i < kSide; ++i) lines[i] = hn::LoadU(kTag, source + i * from.columnStride);
        WILLOW_UNROLL for (int round = 1; round < kSide; round *= 2) {
          WILLOW_UNROLL for (int i = 0; i < kSide; i += 2) {
            shuffled[i] = hn::InterleaveLower(kTag, lines[i / 2], lines[(i + kSide) / 2]);
            shuffled[i + 1] = hn::InterleaveUpper(kTag, lines[i / 2], lines[(i + kSide) / 2]);
          }
          WILLOW_UNROLL for (int i = 0; i < kSide; ++i) lines[i] = shuffled[i];
        }
        WILLOW_UNROLL for (int i = 0; i < kSide; ++i) hn::StoreU(lines[i], kTag, target + i * to.rowStride);
      });
    });
  });
}

constexpr int64_t kFewRows = 5;

/// A call for each matrix would cost more than copying a small one, such as a pixel of a channel shuffle.
template <auto kCopyMatrix>
HWY_FLATTEN void each(Plane from, Plane to, int64_t images, int64_t rows, int64_t columns) {
  for (int64_t image = 0; image < images; ++image) kCopyMatrix(from.at(0, 0, image), to.at(0, 0, image), rows, columns);
}

using CopyMatrices = void (*)(Plane from, Plane to, int64_t images, int64_t rows, int64_t columns);

CopyMatrices choose(const Plane& from, const Plane& to, int64_t rows, int64_t columns) {
  const bool transposes =
      from.rowStride == 1 && to.columnStride == 1 && std::min(rows, columns) * to.elementBytes >= 16;
  if (transposes && to.elementBytes == 1) return each<transposeSquares<uint8_t>>;
  if (transposes && to.elementBytes == 2) return each<transposeSquares<uint16_t>>;
  if (to.elementBytes != 4) {
    return to.elementBytes == 1   ? each<copyElements<1>>
           : to.elementBytes == 2 ? each<copyElements<2>>
                                  : each<copyElements<8>>;
  }
  if (to.columnStride != 1) return each<copyElements<4>>;
  if (from.columnStride == 1) return each<copyRows>;
  if (from.columnStride == 0) return each<fillRows>;
  if (from.rowStride == 1 && rows >= 4 && columns >= 4) {
    return columns >= kLanes ? each<transpose<Floats>> : each<transpose<hn::FixedTag<float, 4>>>;
  }
  if (from.rowStride == 1 && rows >= kLanes && to.rowStride == columns && columns > 1) {
    return columns == 2 ? each<interleave<2>> : each<interleave<3>>;
  }
  return each<copyElements<4>>;
}

}  // namespace

void copy(Plane from, Plane to, int64_t images, int64_t rows, int64_t columns) {
  // The paths expect the target to be contiguous along its columns.
  if (to.rowStride == 1 && to.columnStride != 1) {
    std::swap(from.rowStride, from.columnStride);
    std::swap(to.rowStride, to.columnStride);
    std::swap(rows, columns);
  }
  // Many matrices of a few plain rows are better taken as a few of many.
  if (from.columnStride == 1 && to.columnStride == 1 && rows < kFewRows && images > rows) {
    std::swap(from.rowStride, from.imageStride);
    std::swap(to.rowStride, to.imageStride);
    std::swap(rows, images);
  }
  choose(from, to, rows, columns)(from, to, images, rows, columns);
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void copy(Isa isa, const Plane& from, const Plane& to, int64_t images, int64_t rows, int64_t columns) {
  WILLOW_DISPATCH(isa, copy)(from, to, images, rows, columns);
}

}  // namespace willow::kernels
#endif
