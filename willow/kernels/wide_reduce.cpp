// Sums and extremes of float64, int32 and int64.
#include <limits>

#include "willow/kernels/reduce.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/wide_reduce.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

/// The results that a pass over all rows keeps in the level-1 cache.
constexpr int64_t kBlockColumns = 1024;

template <class T, Reduction kFold>
struct WideFolder {
  using Limits = std::numeric_limits<T>;
  static constexpr hn::ScalableTag<T> kWhole{};
  static constexpr hn::CappedTag<T, 1> kSingle{};
  static constexpr int64_t kCount = hn::MaxLanes(kWhole);
  static constexpr T kHighest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T kLowest = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  static constexpr T kIdentity = kFold == Reduction::Sum ? 0 : kFold == Reduction::Max ? kLowest : kHighest;

  template <class V>
  static HWY_INLINE V combined(V a, V b) {
    if constexpr (kFold == Reduction::Sum) {
      return hn::Add(a, b);
    } else if constexpr (std::is_integral_v<T>) {
      return kFold == Reduction::Max ? hn::Max(a, b) : hn::Min(a, b);
    } else {
      return hn::IfThenElse(hn::Or(hn::IsNaN(b), kFold == Reduction::Max ? hn::Lt(a, b) : hn::Lt(b, a)), b, a);
    }
  }

  template <class V>
  static HWY_INLINE T across(V lanes) {
    if constexpr (kFold == Reduction::Sum) return hn::GetLane(hn::SumOfLanes(kWhole, lanes));
    if (!hn::AllTrue(kWhole, hn::Eq(lanes, lanes))) return Limits::quiet_NaN();
    return hn::GetLane(kFold == Reduction::Max ? hn::MaxOfLanes(kWhole, lanes) : hn::MinOfLanes(kWhole, lanes));
  }

  static HWY_INLINE T ofRow(const T* x, int64_t count) {
    if (count < kCount) {
      auto result = hn::Set(kSingle, kIdentity);
      for (int64_t i = 0; i < count; ++i) result = combined(result, hn::LoadU(kSingle, x + i));
      return hn::GetLane(result);
    }
    // The first vector holds what is left over from whole ones.
    int64_t i = (count - 1) % kCount + 1;
    auto a = hn::Set(kWhole, kIdentity), b = hn::IfThenElse(hn::FirstN(kWhole, i), hn::LoadU(kWhole, x), a);
    for (; i + kCount < count; i += 2 * kCount) {
      a = combined(a, hn::LoadU(kWhole, x + i));
      b = combined(b, hn::LoadU(kWhole, x + i + kCount));
    }
    return across(combined(i < count ? combined(a, hn::LoadU(kWhole, x + i)) : a, b));
  }

  static HWY_INLINE void addRow(const T* x, int64_t count, T* results) {
    const auto add = [&](auto tag, int64_t i) WILLOW_INLINE_LAMBDA {
      hn::StoreU(combined(hn::LoadU(tag, results + i), hn::LoadU(tag, x + i)), tag, results + i);
    };
    int64_t i = 0;
    for (; i + kCount <= count; i += kCount) add(kWhole, i);
    for (; i < count; ++i) add(kSingle, i);
  }

  static void fold(bool alongRows, const Plane& matrix, int64_t rows, int64_t columns, double divisor,
                   const Plane& result) {
    const T* x = static_cast<const T*>(matrix.data);
    T* results = static_cast<T*>(result.data);
    for (int64_t row = 0; alongRows && row < rows; ++row)
      results[row * result.rowStride] = ofRow(x + row * matrix.rowStride, columns);
    for (int64_t first = 0; !alongRows && first < columns; first += kBlockColumns) {
      const int64_t count = std::min(kBlockColumns, columns - first);
      std::fill_n(results + first, count, kIdentity);
      for (int64_t row = 0; row < rows; ++row) addRow(x + row * matrix.rowStride + first, count, results + first);
    }
    if (divisor == 1) return;
    for (int64_t i = 0; i < (alongRows ? rows : columns); ++i) results[alongRows ? i * result.rowStride : i] /= divisor;
  }
};

template <class T>
auto folderFor(Reduction fold) {
  return fold == Reduction::Max   ? WideFolder<T, Reduction::Max>::fold
         : fold == Reduction::Min ? WideFolder<T, Reduction::Min>::fold
                                  : WideFolder<T, Reduction::Sum>::fold;
}

}  // namespace

void foldWide(Reduction fold, bool alongRows, const Plane& matrix, int64_t rows, int64_t columns, double divisor,
              const Plane& result) {
  const auto folder = matrix.type == DataType::DOUBLE  ? folderFor<double>(fold)
                      : matrix.type == DataType::INT32 ? folderFor<int32_t>(fold)
                                                       : folderFor<int64_t>(fold);
  folder(alongRows, matrix, rows, columns, divisor, result);
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void foldWide(Isa isa, Reduction fold, bool alongRows, const Plane& matrix, int64_t rows, int64_t columns,
              double divisor, const Plane& result) {
  WILLOW_DISPATCH(isa, foldWide)(fold, alongRows, matrix, rows, columns, divisor, result);
}

}  // namespace willow::kernels
#endif
