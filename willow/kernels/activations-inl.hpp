// Exp and the activation functions on vectors of float32, in as few instructions as their accuracy allows.
//
// Coefficients start at the constant term. They are minimax fits by Lawson's algorithm, rounded to float32 one at a
// time with the rest fitted again.
#if defined(WILLOW_KERNELS_ACTIVATIONS_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef WILLOW_KERNELS_ACTIVATIONS_INL_HPP
#undef WILLOW_KERNELS_ACTIVATIONS_INL_HPP
#else
#define WILLOW_KERNELS_ACTIVATIONS_INL_HPP
#endif

#include <cstddef>
#include <cstdint>
#include <numbers>

#include "willow/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE::math {

// One-sided limits that keep a NaN in x. On x86, Min and Max give their second operand if either is NaN.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
HWY_INLINE Vec atMost(Vec x, Vec limit) { return hn::Min(limit, x); }
HWY_INLINE Vec atLeast(Vec x, Vec limit) { return hn::Max(limit, x); }
#else
HWY_INLINE Vec atMost(Vec x, Vec limit) { return hn::IfThenElse(hn::Gt(x, limit), limit, x); }
HWY_INLINE Vec atLeast(Vec x, Vec limit) { return hn::IfThenElse(hn::Lt(x, limit), limit, x); }
#endif

HWY_INLINE Vec between(Vec x, float low, float high) { return atMost(atLeast(x, splat(low)), splat(high)); }

/// Horner's rule.
template <size_t First = 0, size_t Count>
HWY_INLINE Vec polynomial(Vec x, const float (&coefficients)[Count]) {
  if constexpr (First + 1 == Count) {
    return splat(coefficients[First]);
  } else {
    return hn::MulAdd(polynomial<First + 1>(x, coefficients), x, splat(coefficients[First]));
  }
}

using Bits = hn::Vec<hn::RebindToUnsigned<Floats>>;

inline constexpr int kMantissaBits = 23;
inline constexpr int kExponentBias = 127;

/// The power of two whose biased exponent is in the low bits of `exponent`.
HWY_INLINE Vec powerOfTwo(Bits exponent) { return hn::BitCast(kFloats, hn::ShiftLeft<kMantissaBits>(exponent)); }

/// fraction·2ⁿ, where the low bits of `exponent` hold n plus a bias.
struct SplitExp {
  Vec fraction;
  Bits exponent;
};

/// e to the power Sign·x, for |x| up to 170.
template <int Bias, int Sign = 1>
HWY_INLINE SplitExp splitExp(Vec x) {
  // Floats of this size are spaced by 1, so adding it rounds to a whole number and leaves that in the low bits.
  constexpr float kRounder = 0x1.8p23f + Bias;
  // ln 2 in two parts, the first so short that its product with n is exact.
  constexpr float kLn2High = 0x1.62e4p-1f;
  constexpr float kLn2Low = std::numbers::ln2 - kLn2High;
  // Within 1e-7 of eʳ for |r| ≤ ln(2)/2.
  static constexpr float kCoefficients[] = {
      1, Sign * 9.999997e-1f, 4.9999148e-1f, Sign * 1.6667654e-1f, 4.1898176e-2f, Sign * 8.289125e-3f};

  const Vec rounded = hn::MulAdd(x, splat(Sign * std::numbers::log2e_v<float>), splat(kRounder));
  const Vec n = hn::Sub(rounded, splat(kRounder));
  const Vec r = hn::MulAdd(n, splat(-Sign * kLn2Low), hn::MulAdd(n, splat(-Sign * kLn2High), x));
  return {polynomial(r, kCoefficients), hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded)};
}

/// Exp rounds to 0 below the first, and to infinity above the second.
inline constexpr float kExpUnderflow = -104;
inline constexpr float kExpOverflow = 89;

HWY_INLINE Vec Exp(Vec x) {
  // 2ⁿ itself may be out of range, so it is applied in halves.
  const SplitExp e = splitExp<2 * kExponentBias>(between(x, kExpUnderflow, kExpOverflow));
  const Bits half = hn::ShiftRight<1>(e.exponent);
  return hn::Mul(hn::Mul(e.fraction, powerOfTwo(half)), powerOfTwo(hn::Sub(e.exponent, half)));
}

/// Exp for x ≤ 0 or NaN, with 0 in place of results that are denormal or nearly so.
HWY_INLINE Vec ExpOfNonPositive(Vec x) {
  constexpr float kLowest = -87.3f;
  const SplitExp e = splitExp<kExponentBias>(x);
  return hn::IfThenZeroElse(hn::Lt(x, splat(kLowest)), hn::Mul(e.fraction, powerOfTwo(e.exponent)));
}

HWY_INLINE Vec Sigmoid(Vec x) {
  // 1 / (1 + e⁻ˣ), scaled above and below so that the divisor is still finite where the result is denormal.
  constexpr int kScaleExponent = 32;
  constexpr float kScale = 1.0f / (int64_t{1} << kScaleExponent);
  constexpr float kRoundsToOne = 18;
  const SplitExp e = splitExp<kExponentBias - kScaleExponent, -1>(between(x, kExpUnderflow, kRoundsToOne));
  return hn::Div(splat(kScale), hn::MulAdd(e.fraction, powerOfTwo(e.exponent), splat(kScale)));
}

/// x·P(x²)/Q(x²), for an odd function that rounds to ±1 before ±`limit`.
template <size_t Count>
HWY_INLINE Vec saturatingRational(Vec x, float limit, const float (&p)[Count], const float (&q)[Count]) {
  const Vec limited = between(x, -limit, limit);
  const Vec square = hn::Mul(limited, limited);
  return between(hn::Div(hn::Mul(limited, polynomial(square, p)), polynomial(square, q)), -1, 1);
}

HWY_INLINE Vec Tanh(Vec x) {
  // Within 3e-8 on [0, 9], and above 1 at the limit.
  static constexpr float kP[] = {1, 1.3383964e-1f, 3.4989447e-3f, 2.0659141e-5f, 1.3414415e-8f};
  static constexpr float kQ[] = {1, 4.6717286e-1f, 2.5890093e-2f, 3.2908993e-4f, 7.803045e-7f};
  return saturatingRational(x, 10, kP, kQ);
}

HWY_INLINE Vec Erf(Vec x) {
  // Within 6e-8 on [0, 3.92], and above 1 at the limit.
  static constexpr float kP[] = {1.1283792f, 1.7408276e-1f, 5.067349e-2f, 3.0959626e-3f, 2.7511944e-4f, 2.2400388e-6f};
  static constexpr float kQ[] = {1, 4.8761147e-1f, 1.0743996e-1f, 1.3614133e-2f, 1.0106353e-3f, 3.956038e-5f};
  return saturatingRational(x, 4.2f, kP, kQ);
}

/// x·Φ(x), for a symmetric distribution whose tail Φ(−a) is the fourth power of a polynomial in a. That needs no
/// division and no Exp. The error is relative to |x|, so the result is 0 where the true one is below 2e-8·|x|.
template <size_t Count>
HWY_INLINE Vec gatedByTail(Vec x, const float (&fourthRootOfTail)[Count]) {
  // Both of Gelu's tails are lost in rounding here.
  constexpr float kLimit = 5.8f;
  const Vec size = hn::Abs(x);
  const Vec fourthRoot = polynomial(hn::Min(size, splat(kLimit)), fourthRootOfTail);
  const Vec root = hn::Mul(fourthRoot, fourthRoot);
  return hn::NegMulAdd(size, hn::MulSub(root, root, splat(0.5f)), hn::Mul(x, splat(0.5f)));
}

HWY_INLINE Vec Gelu(Vec x) {
  static constexpr float kCoefficients[] = {8.408964e-1f,   -1.677347e-1f,  -5.019214e-2f, 4.633798e-3f,  3.8169227e-3f,
                                            -5.0267736e-5f, -3.0165826e-4f, 5.7290406e-5f, -3.3130164e-6f};
  return gatedByTail(x, kCoefficients);
}

HWY_INLINE Vec GeluTanh(Vec x) {
  static constexpr float kCoefficients[] = {8.408964e-1f,   -1.6773202e-1f, -5.0229818e-2f, 4.9603255e-3f,
                                            3.443112e-3f,   5.152193e-4f,   -7.7726494e-4f, 2.266396e-4f,
                                            -2.9955636e-5f, 1.5470459e-6f};
  return gatedByTail(x, kCoefficients);
}

HWY_INLINE Vec Relu(Vec x) { return atLeast(x, splat(0)); }
HWY_INLINE Vec PRelu(Vec x, Vec slope) { return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(slope, x), x); }
HWY_INLINE Vec Silu(Vec x) { return hn::Mul(x, Sigmoid(x)); }
HWY_INLINE Vec HardSwish(Vec x) { return hn::Mul(x, between(hn::MulAdd(x, splat(1.0f / 6), splat(0.5f)), 0, 1)); }

}  // namespace willow::kernels::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
