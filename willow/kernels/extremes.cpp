// Where the largest or the smallest element of a row or a column is.
#include <array>
#include <cmath>

#include "willow/kernels/reduce.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/extremes.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<Floats> kIndices;

/// The extreme so far in each lane, and where it was. Values are negated in a search for the smallest.
class Search {
 public:
  HWY_INLINE Search(Reduction extreme, bool last) : sign_(splat(extreme == Reduction::Max ? 1 : -1)), last_(last) {}

  HWY_INLINE void start(Vec value) { best_ = hn::Mul(value, sign_); }

  HWY_INLINE void see(Vec value, int64_t position) {
    value = hn::Mul(value, sign_);
    const auto takes = last_ ? hn::Or(hn::IsNaN(value), hn::Ge(value, best_))
                             : hn::Not(hn::Or(hn::IsNaN(best_), hn::Le(value, best_)));
    best_ = hn::IfThenElse(takes, value, best_);
    where_ = hn::IfThenElse(hn::RebindMask(kIndices, takes), hn::Set(kIndices, static_cast<int32_t>(position)), where_);
  }

  HWY_INLINE std::array<int32_t, kLanes> positions() const {
    std::array<int32_t, kLanes> lanes;
    hn::StoreU(where_, kIndices, lanes.data());
    return lanes;
  }

 private:
  Vec sign_, best_;
  hn::Vec<decltype(kIndices)> where_ = hn::Zero(kIndices);
  bool last_;
};

}  // namespace

void findAlongRows(Reduction extreme, bool last, Plane matrix, int64_t rows, int64_t columns, const Plane& positions) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* x = matrix.floats(row);
    float best = 0;
    foldRows(kIsa, extreme, matrix.at(row, 0), 1, columns, 1, &best, 0);
    const auto hitsFrom = [&](int64_t first) WILLOW_INLINE_LAMBDA {
      const Vec value = FirstLanes(columns - first).load(x + first);
      return hn::And(hn::Or(hn::Eq(value, splat(best)), hn::IsNaN(value)),
                     hn::FirstN(kFloats, std::min<int64_t>(columns - first, kLanes)));
    };
    int64_t first = last ? (columns - 1) / kLanes * kLanes : 0;
    while (hn::AllFalse(kFloats, hitsFrom(first))) first += last ? -kLanes : kLanes;
    int64_t position =
        last ? std::min(first + kLanes, columns) - 1 : first + hn::FindFirstTrue(kFloats, hitsFrom(first));
    while (x[position] != best && !std::isnan(x[position])) --position;
    *static_cast<int64_t*>(positions.at(row, 0).data) = position;
  }
}

void findAlongColumns(Reduction extreme, bool last, Plane matrix, int64_t rows, int64_t columns,
                      const Plane& positions) {
  for (int64_t column = 0; column < columns; column += kLanes) {
    const FirstLanes lanes(columns - column);
    Search search(extreme, last);
    search.start(lanes.load(matrix.floats() + column));
    for (int64_t row = 1; row < rows; ++row) search.see(lanes.load(matrix.floats(row) + column), row);
    std::copy_n(search.positions().begin(), std::min<int64_t>(kLanes, columns - column),
                static_cast<int64_t*>(positions.data) + column);
  }
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void findInRows(Isa isa, Reduction extreme, bool last, const Plane& matrix, int64_t rows, int64_t columns,
                const Plane& positions) {
  WILLOW_DISPATCH(isa, findAlongRows)(extreme, last, matrix, rows, columns, positions);
}

void findInColumns(Isa isa, Reduction extreme, bool last, const Plane& matrix, int64_t rows, int64_t columns,
                   const Plane& positions) {
  WILLOW_DISPATCH(isa, findAlongColumns)(extreme, last, matrix, rows, columns, positions);
}

}  // namespace willow::kernels
#endif
