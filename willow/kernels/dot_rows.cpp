#include "willow/kernels/dot_rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/dot_rows.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {

void dotEachRow(Plane left, int64_t leftRows, Plane right, int64_t rightRows, int64_t depth, Plane output) {
  for (int64_t first = 0; first < rightRows; first += kLanes) {
    const int64_t count = std::min<int64_t>(kLanes, rightRows - first);
    for (int64_t row = 0; row < leftRows; ++row) {
      Vec sums[kLanes];
      WILLOW_UNROLL for (Vec& sum : sums) sum = zeros();
      forEachVector(depth, [&](int64_t k, auto lanes) WILLOW_INLINE_LAMBDA {
        const Vec x = lanes.load(left.floats(row) + k);
        const float* other = right.floats(first) + k;
        WILLOW_UNROLL for (int i = 0; i < kLanes; ++i, other += right.rowStride) {
          if (i < count) sums[i] = hn::MulAdd(x, lanes.load(other), sums[i]);
        }
      });
      // Adding neighbouring lanes halves the vectors, until one has a lane for each row.
      WILLOW_UNROLL for (int vectors = kLanes / 2; vectors > 0; vectors /= 2) {
        WILLOW_UNROLL for (int i = 0; i < vectors; ++i) {
          sums[i] = hn::Add(hn::ConcatEven(kFloats, sums[2 * i + 1], sums[2 * i]),
                            hn::ConcatOdd(kFloats, sums[2 * i + 1], sums[2 * i]));
        }
      }
      FirstLanes(count).store(sums[0], output.floats(row) + first);
    }
  }
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void dotRows(Isa isa, const Plane& left, int64_t leftRows, const Plane& right, int64_t rightRows, int64_t depth,
             const Plane& output) {
  WILLOW_DISPATCH(isa, dotEachRow)(left, leftRows, right, rightRows, depth, output);
}

}  // namespace willow::kernels
#endif
