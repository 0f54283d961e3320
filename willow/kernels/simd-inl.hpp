// The vector vocabulary that all kernels share. Highway includes this file once for each instruction set.
#if defined(WILLOW_KERNELS_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WILLOW_KERNELS_SIMD_INL
#undef WILLOW_KERNELS_SIMD_INL
#else
#define WILLOW_KERNELS_SIMD_INL
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "willow/kernels/isa.hpp"

#ifndef WILLOW_DISPATCH
/// The version of `function` that was compiled for `isa`.
#define WILLOW_DISPATCH(isa, function)              \
  ((isa) == Isa::Avx512 ? HWY_CHOOSE_AVX3(function) \
   : (isa) == Isa::Avx2 ? HWY_CHOOSE_AVX2(function) \
                        : &HWY_STATIC_DISPATCH(function))
/// Before a loop over registers, whose array lives in registers only if the loop is unrolled.
#define WILLOW_UNROLL _Pragma("GCC unroll 32")
/// After the parameters of a lambda that works on its caller's registers.
#define WILLOW_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))
#endif

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vec = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(kFloats));

HWY_INLINE Vec splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Vec zeros() { return hn::Zero(kFloats); }
HWY_INLINE Vec load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, kFloats, to); }
HWY_INLINE float sumOfLanes(Vec value) { return hn::GetLane(hn::SumOfLanes(kFloats, value)); }

#if HWY_TARGET == HWY_AVX3
inline constexpr Isa kIsa = Isa::Avx512;
#elif HWY_TARGET == HWY_AVX2
inline constexpr Isa kIsa = Isa::Avx2;
#else
inline constexpr Isa kIsa = Isa::Baseline;
#endif
static_assert(kLanes == lanesOf(kIsa));

/// Keeps a NaN, given bounds that are not NaN: x86's minimum and maximum return their second operand then.
HWY_INLINE Vec clampKeepingNan(Vec value, Vec low, Vec high) {
#if HWY_ARCH_X86
  return hn::Min(high, hn::Max(low, value));
#else
  return hn::IfThenElse(hn::Eq(value, value), hn::Min(high, hn::Max(low, value)), value);
#endif
}

/// Makes the compiler finish this value before the next such one. GCC would start all of a tile's first, and spill
/// them.
template <class V>
HWY_INLINE V inOrder(V value) {
#if HWY_ARCH_X86
  asm volatile("" : "+v"(value.raw));
#endif
  return value;
}

/// Loads and stores whole vectors, with the interface of FirstLanes.
struct AllLanes {
  HWY_INLINE Vec load(const float* from) const { return hn::LoadU(kFloats, from); }
  HWY_INLINE Vec loadOr(Vec /*rest*/, const float* from) const { return load(from); }
  HWY_INLINE void store(Vec value, float* to) const { hn::StoreU(value, kFloats, to); }
  HWY_INLINE Vec keep(Vec value) const { return value; }
};

/// Loads and stores the first lanes of a vector, and touches no memory after them. The other lanes load as zero.
class FirstLanes {
 public:
  HWY_INLINE explicit FirstLanes(int64_t count)
      : count_(std::min<int64_t>(count, kLanes)), mask_(hn::FirstN(kFloats, count_)) {}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  HWY_INLINE Vec load(const float* from) const { return hn::MaskedLoad(mask_, kFloats, from); }
#else
  HWY_INLINE Vec load(const float* from) const {
    if (count_ == kLanes) return hn::LoadU(kFloats, from);
    float lanes[kLanes] = {};
    std::copy_n(from, count_, lanes);
    return hn::LoadU(kFloats, lanes);
  }
#endif

#if HWY_TARGET == HWY_AVX3
  HWY_INLINE void store(Vec value, float* to) const { hn::BlendedStore(value, mask_, kFloats, to); }
#else
  // AVX2 has a masked store, but on AMD's processors it is slower than this.
  HWY_INLINE void store(Vec value, float* to) const {
    if (count_ == kLanes) return hn::StoreU(value, kFloats, to);
    float lanes[kLanes];
    hn::StoreU(value, kFloats, lanes);
    WILLOW_UNROLL for (int i = 0; i < kLanes - 1; ++i) {
      if (i < count_) to[i] = lanes[i];
    }
  }
#endif

  /// The other lanes come from `rest`.
  HWY_INLINE Vec loadOr(Vec rest, const float* from) const { return hn::IfThenElse(mask_, load(from), rest); }
  /// Zeroes the other lanes.
  HWY_INLINE Vec keep(Vec value) const { return hn::IfThenElseZero(mask_, value); }

 private:
  int64_t count_;
  hn::Mask<Floats> mask_;
};

/// Calls `body(i, lanes)` for i = 0, kLanes, … below `count`, where `lanes` loads and stores what lies below `count`.
template <class Body>
HWY_INLINE void forEachVector(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, AllLanes());
  if (i < count) body(i, FirstLanes(count - i));
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
