#include "willow/kernels/wide_matmul.hpp"

#include "willow/kernels/tile_shapes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/wide_matmul.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

template <class T>
class WideProduct {
 public:
  static void run(const Plane& a, const Plane& b, const Plane& output, int64_t rows, int64_t depth, int64_t columns,
                  T* panel) {
    constexpr int64_t kWidth = maxTileVectors(kLanes) * kCount, kSlabDepth = kWideScratchBytes / sizeof(T) / kWidth;
    for (int64_t column = 0; column < columns; column += kWidth) {
      for (int64_t step = 0; step == 0 || step < depth; step += kSlabDepth) {
        const Slab slab{panel, std::min(kSlabDepth, depth - step), std::min(kWidth, columns - column), step > 0};
        multiplySlab<maxTileVectors(kLanes)>(a.at(0, step), b.at(step, column), output.at(0, column), rows, slab);
      }
    }
  }

 private:
  static constexpr hn::ScalableTag<T> kTag{};
  static constexpr int64_t kCount = hn::MaxLanes(kTag);

  struct Slab {
    T* panel;
    int64_t depth, columns;
    /// Whether the output holds the sums so far.
    bool continues;
  };

  template <int kVectors>
  static void multiplySlab(const Plane& a, const Plane& b, const Plane& output, int64_t rows, const Slab& slab) {
    if constexpr (kVectors > 1) {
      if (slab.columns <= (kVectors - 1) * kCount) return multiplySlab<kVectors - 1>(a, b, output, rows, slab);
    }
    for (int64_t k = 0; k < slab.depth; ++k) {
      const T* from = static_cast<const T*>(b.data) + k * b.rowStride;
      T* to = slab.panel + k * kVectors * kCount;
      hn::StoreU(hn::Zero(kTag), kTag, to + (kVectors - 1) * kCount);
      if (b.columnStride == 1) std::copy_n(from, slab.columns, to);
      for (int64_t j = 0; b.columnStride != 1 && j < slab.columns; ++j) to[j] = from[j * b.columnStride];
    }
    constexpr int kRows = tileRowsFor(kLanes, kVectors);
    int64_t row = 0;
    for (; row + kRows <= rows; row += kRows) multiplyTile<kRows, kVectors>(a.at(row, 0), output.at(row, 0), slab);
    for (; row + 2 <= rows; row += 2) multiplyTile<2, kVectors>(a.at(row, 0), output.at(row, 0), slab);
    if (row < rows) multiplyTile<1, kVectors>(a.at(row, 0), output.at(row, 0), slab);
  }

  template <int kRows, int kVectors>
  static HWY_NOINLINE void multiplyTile(Plane a, Plane output, Slab slab) {
    using V = hn::Vec<decltype(kTag)>;
    const int64_t lastCount = slab.columns - (kVectors - 1) * kCount;
    const auto sumsAt = [&](int r, int v) { return static_cast<T*>(output.data) + r * output.rowStride + v * kCount; };
    V sums[kRows][kVectors];
    WILLOW_UNROLL for (int r = 0; r < kRows; ++r) {
      WILLOW_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = slab.continues ? loadFirst(sumsAt(r, v), v + 1 < kVectors ? kCount : lastCount) : hn::Zero(kTag);
      }
    }
    const T *left = static_cast<const T*>(a.data), *right = slab.panel;
    for (int64_t k = 0; k < slab.depth; ++k, left += a.columnStride, right += kVectors * kCount) {
      V terms[kVectors];
      WILLOW_UNROLL for (int v = 0; v < kVectors; ++v) terms[v] = hn::LoadU(kTag, right + v * kCount);
      WILLOW_UNROLL for (int r = 0; r < kRows; ++r) {
        const V factor = hn::Set(kTag, left[r * a.rowStride]);
        WILLOW_UNROLL for (int v = 0; v < kVectors; ++v) {
          if constexpr (std::is_integral_v<T>) {
            sums[r][v] = hn::Add(sums[r][v], hn::Mul(factor, terms[v]));
          } else {
            sums[r][v] = hn::MulAdd(factor, terms[v], sums[r][v]);
          }
        }
      }
    }
    WILLOW_UNROLL for (int r = 0; r < kRows; ++r) {
      WILLOW_UNROLL for (int v = 0; v + 1 < kVectors; ++v) hn::StoreU(sums[r][v], kTag, sumsAt(r, v));
      // Whole lanes of T are whole lanes of float.
      FirstLanes(lastCount * kLanes / kCount)
          .store(hn::BitCast(kFloats, sums[r][kVectors - 1]), reinterpret_cast<float*>(sumsAt(r, kVectors - 1)));
    }
  }

  static HWY_INLINE auto loadFirst(const T* from, int64_t count) {
    return hn::BitCast(kTag, FirstLanes(count * kLanes / kCount).load(reinterpret_cast<const float*>(from)));
  }
};

}  // namespace

void multiplyWide(const Plane& a, const Plane& b, const Plane& output, int64_t rows, int64_t depth, int64_t columns,
                  std::byte* scratch) {
  a.type == DataType::DOUBLE
      ? WideProduct<double>::run(a, b, output, rows, depth, columns, reinterpret_cast<double*>(scratch))
      : WideProduct<int32_t>::run(a, b, output, rows, depth, columns, reinterpret_cast<int32_t*>(scratch));
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void multiplyWide(Isa isa, const Plane& a, const Plane& b, const Plane& output, int64_t rows, int64_t depth,
                  int64_t columns, std::byte* scratch) {
  WILLOW_DISPATCH(isa, multiplyWide)(a, b, output, rows, depth, columns, scratch);
}

}  // namespace willow::kernels
#endif
