#include "willow/kernels/pixels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/pixels.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<Floats> kIntegers;

HWY_INLINE Vec loadBytes(const uint8_t* from) {
  return hn::ConvertTo(kFloats, hn::PromoteTo(kIntegers, hn::LoadU(hn::Rebind<uint8_t, Floats>(), from)));
}

HWY_INLINE Vec between(Vec a, Vec b, Vec share) { return hn::MulAdd(share, hn::Sub(b, a), a); }

}  // namespace

void scalePixelRow(std::span<const uint8_t> upper, const uint8_t* lower, float share, const PixelColumns& columns,
                   float* scratch, float* output, int64_t planeStride) {
  int64_t i = 0;
  for (; i + kLanes <= std::ssize(upper); i += kLanes)
    store(between(loadBytes(&upper[i]), loadBytes(lower + i), splat(share)), scratch + i);
  for (; i < std::ssize(upper); ++i) scratch[i] = upper[i] + share * static_cast<float>(lower[i] - upper[i]);

  forEachVector(columns.count, [&](int64_t column, auto lanes) WILLOW_INLINE_LAMBDA {
    const auto left = hn::LoadU(kIntegers, &columns.left[column]), right = hn::LoadU(kIntegers, &columns.right[column]);
    for (int64_t channel = 0; channel < columns.channels; ++channel) {
      const Vec level = between(hn::GatherIndex(kFloats, scratch + channel, left),
                                hn::GatherIndex(kFloats, scratch + channel, right), load(&columns.shares[column]));
      lanes.store(hn::Round(level), output + channel * planeStride + column);
    }
  });
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void scalePixelRow(Isa isa, std::span<const uint8_t> upper, const uint8_t* lower, float share,
                   const PixelColumns& columns, float* scratch, float* output, int64_t planeStride) {
  WILLOW_DISPATCH(isa, scalePixelRow)(upper, lower, share, columns, scratch, output, planeStride);
}

}  // namespace willow::kernels
#endif
