// The elementwise ops on vectors of float32, named as the core ops are. This file holds those that are exact or
// correctly rounded, and includes the rest.
//
// Each is right over its whole domain, NaN propagates, and no lane depends on another. Bools are lanes of 0 and 1.
// Call them as `math::Name`: without the prefix, argument-dependent lookup also finds Highway's op of that name.
#if defined(WILLOW_KERNELS_VECTOR_MATH_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef WILLOW_KERNELS_VECTOR_MATH_INL_HPP
#undef WILLOW_KERNELS_VECTOR_MATH_INL_HPP
#else
#define WILLOW_KERNELS_VECTOR_MATH_INL_HPP
#endif

#include "willow/kernels/activations-inl.hpp"
#include "willow/kernels/simd-inl.hpp"
#include "willow/kernels/transcendentals-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE::math {

HWY_INLINE Vec Abs(Vec x) { return hn::Abs(x); }
HWY_INLINE Vec Neg(Vec x) { return hn::Neg(x); }
HWY_INLINE Vec Ceil(Vec x) { return hn::Ceil(x); }
HWY_INLINE Vec Floor(Vec x) { return hn::Floor(x); }
HWY_INLINE Vec Round(Vec x) { return hn::Round(x); }
HWY_INLINE Vec Reciprocal(Vec x) { return hn::Div(splat(1), x); }
HWY_INLINE Vec Sqrt(Vec x) { return hn::Sqrt(x); }

HWY_INLINE Vec Sign(Vec x) { return hn::IfThenElse(hn::Gt(hn::Abs(x), splat(0)), hn::CopySignToAbs(splat(1), x), x); }

HWY_INLINE Vec Add(Vec a, Vec b) { return hn::Add(a, b); }
HWY_INLINE Vec Sub(Vec a, Vec b) { return hn::Sub(a, b); }
HWY_INLINE Vec Mul(Vec a, Vec b) { return hn::Mul(a, b); }
HWY_INLINE Vec Div(Vec a, Vec b) { return hn::Div(a, b); }

HWY_INLINE Vec Min(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, atMost(a, b)); }
HWY_INLINE Vec Max(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, atLeast(a, b)); }
HWY_INLINE Vec Clip(Vec x, Vec low, Vec high) { return math::Min(math::Max(x, low), high); }

HWY_INLINE Vec fromMask(Mask mask) { return hn::IfThenElseZero(mask, splat(1)); }

HWY_INLINE Vec Equal(Vec a, Vec b) { return fromMask(hn::Eq(a, b)); }
HWY_INLINE Vec Less(Vec a, Vec b) { return fromMask(hn::Lt(a, b)); }
HWY_INLINE Vec LessOrEqual(Vec a, Vec b) { return fromMask(hn::Le(a, b)); }

HWY_INLINE Vec Not(Vec x) { return hn::Xor(x, splat(1)); }
HWY_INLINE Vec And(Vec a, Vec b) { return hn::And(a, b); }
HWY_INLINE Vec Or(Vec a, Vec b) { return hn::Or(a, b); }
HWY_INLINE Vec Xor(Vec a, Vec b) { return hn::Xor(a, b); }
HWY_INLINE Vec Where(Vec condition, Vec a, Vec b) { return hn::IfThenElse(hn::Eq(condition, splat(0)), b, a); }

}  // namespace willow::kernels::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
