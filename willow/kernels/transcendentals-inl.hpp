// Logarithms, powers, and circular and hyperbolic functions on vectors of float32. Highway's cover the usual
// arguments, and libm takes the others lane by lane.
#if defined(WILLOW_KERNELS_TRANSCENDENTALS_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef WILLOW_KERNELS_TRANSCENDENTALS_INL_HPP
#undef WILLOW_KERNELS_TRANSCENDENTALS_INL_HPP
#else
#define WILLOW_KERNELS_TRANSCENDENTALS_INL_HPP
#endif

#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <limits>
#include <type_traits>

#include "willow/kernels/activations-inl.hpp"
#include "willow/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE::math {

using Mask = hn::Mask<Floats>;

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// The lanes of a vector, in memory.
struct Spilled {
  HWY_INLINE explicit Spilled(Vec v) { hn::Store(v, kFloats, lanes); }
  HWY_INLINE Vec load() const { return hn::Load(kFloats, lanes); }

  HWY_ALIGN float lanes[kLanes];
};

template <class Function, class... Operands>
HWY_NOINLINE Vec laneByLane(Function* function, const Operands&... operands) {
  Spilled result(splat(0));
  for (int lane = 0; lane < kLanes; ++lane) result.lanes[lane] = static_cast<float>(function(operands.lanes[lane]...));
  return result.load();
}

using Unary = double(double);
using Binary = double(double, double);

/// `result` in the lanes that it covers, and libm's `function` of the operands in the others.
template <class Function = Unary, class... Operands>
HWY_INLINE Vec orLibm(Mask covered, Vec result, std::type_identity_t<Function>* function, Operands... operands) {
  if (HWY_LIKELY(hn::AllTrue(kFloats, covered))) return result;
  return hn::IfThenElse(covered, result, laneByLane(function, Spilled(operands)...));
}

/// False for NaN.
HWY_INLINE Mask smallerThan(Vec x, float limit) { return hn::Lt(hn::Abs(x), splat(limit)); }

using Doubles = hn::ScalableTag<double>;
using DoubleVec = hn::Vec<Doubles>;

/// `Function(a, b)` in double precision, rounded once.
template <DoubleVec Function(DoubleVec, DoubleVec)>
HWY_INLINE Vec inDouble(Vec a, Vec b) {
  const Doubles doubles;
  const hn::Rebind<float, Doubles> narrow;
  Spilled first(a);
  const Spilled second(b);
  for (size_t lane = 0; lane < kLanes; lane += hn::Lanes(doubles)) {
    const DoubleVec result = Function(hn::PromoteTo(doubles, hn::Load(narrow, first.lanes + lane)),
                                      hn::PromoteTo(doubles, hn::Load(narrow, second.lanes + lane)));
    hn::Store(hn::DemoteTo(narrow, result), narrow, first.lanes + lane);
  }
  return first.load();
}

/// Below this, eˣ and Highway's steps towards it are finite.
inline constexpr float kExpFinite = 88;

HWY_INLINE Vec Expm1(Vec x) {
  constexpr float kRoundsToMinusOne = -20;
  const Vec result = hn::CopySign(hn::Expm1(kFloats, atLeast(x, splat(kRoundsToMinusOne))), x);
  return orLibm(hn::Lt(x, splat(kExpFinite)), result, std::expm1, x);
}

HWY_INLINE Vec Log(Vec x) {
  const Vec result = hn::IfThenElse(hn::Eq(x, splat(0)), splat(-kInfinity), hn::Log(kFloats, x));
  return orLibm(hn::And(hn::Ge(x, splat(0)), hn::Lt(x, splat(kInfinity))), result, std::log, x);
}

HWY_INLINE Vec Softplus(Vec x) { return hn::Add(Relu(x), hn::Log1p(kFloats, math::Exp(hn::Neg(hn::Abs(x))))); }

/// For finite operands, with base > 0.
HWY_INLINE DoubleVec positivePower(DoubleVec base, DoubleVec exponent) {
  // Beyond float32's range at both ends, and within double's.
  constexpr double kLargestLog = 200;
  const Doubles doubles;
  const DoubleVec log = hn::Mul(exponent, hn::Log(doubles, base));
  return hn::Exp(doubles, hn::Clamp(log, hn::Set(doubles, -kLargestLog), hn::Set(doubles, kLargestLog)));
}

HWY_INLINE Vec Pow(Vec base, Vec exponent) {
  const Mask isZero = hn::Eq(base, splat(0));
  const Vec size = hn::IfThenZeroElse(isZero, inDouble<positivePower>(hn::Abs(base), exponent));
  const Vec half = hn::Mul(exponent, splat(0.5f));
  const Mask isWhole = hn::Eq(hn::Round(exponent), exponent);
  const Mask isOdd = hn::AndNot(hn::Eq(hn::Round(half), half), isWhole);

  const Mask hasFiniteLog = hn::Or(hn::Gt(base, splat(0)), hn::And(hn::Lt(base, splat(0)), isWhole));
  const Mask isRegular = hn::Or(hasFiniteLog, hn::And(isZero, hn::Gt(exponent, splat(0))));
  const Mask covered = hn::And(isRegular, hn::And(hn::IsFinite(base), hn::IsFinite(exponent)));
  return orLibm<Binary>(covered, hn::CopySignToAbs(size, hn::IfThenElseZero(isOdd, base)), std::pow, base, exponent);
}

HWY_INLINE DoubleVec truncatedRemainder(DoubleVec a, DoubleVec b) {
  return hn::NegMulAdd(hn::Trunc(hn::Div(a, b)), b, a);
}

HWY_INLINE Vec Fmod(Vec a, Vec b) {
  // With a quotient this short, every step in double is exact.
  constexpr float kLargestQuotient = 0x1p24f;
  const Mask covered = hn::And(hn::Lt(hn::Abs(a), hn::Mul(hn::Abs(b), splat(kLargestQuotient))), hn::IsFinite(b));
  return orLibm<Binary>(covered, hn::CopySign(inDouble<truncatedRemainder>(a, b), a), std::fmod, a, b);
}

/// Up to here Highway's reduction by π keeps the relative error small next to the zeros, with or without FMA.
inline constexpr float kLargestAngle = 39000;

/// Highway's loses the sign of a zero.
HWY_INLINE Vec signedSin(Vec x) { return hn::IfThenElse(hn::Eq(x, splat(0)), x, hn::Sin(kFloats, x)); }

HWY_INLINE Vec Sin(Vec x) { return orLibm(smallerThan(x, kLargestAngle), signedSin(x), std::sin, x); }
HWY_INLINE Vec Cos(Vec x) { return orLibm(smallerThan(x, kLargestAngle), hn::Cos(kFloats, x), std::cos, x); }
HWY_INLINE Vec Tan(Vec x) {
  return orLibm(smallerThan(x, kLargestAngle), hn::Div(signedSin(x), hn::Cos(kFloats, x)), std::tan, x);
}

HWY_INLINE Vec Asin(Vec x) { return orLibm(smallerThan(x, 1), hn::Asin(kFloats, x), std::asin, x); }
HWY_INLINE Vec Acos(Vec x) { return orLibm(smallerThan(x, 1), hn::Acos(kFloats, x), std::acos, x); }
HWY_INLINE Vec Atan(Vec x) { return orLibm(hn::IsFinite(x), hn::Atan(kFloats, x), std::atan, x); }

HWY_INLINE Vec Sinh(Vec x) { return orLibm(smallerThan(x, kExpFinite), hn::Sinh(kFloats, x), std::sinh, x); }
HWY_INLINE Vec Cosh(Vec x) {
  const Vec e = math::Exp(hn::Abs(x));
  return orLibm(smallerThan(x, kExpFinite), hn::MulAdd(e, splat(0.5f), hn::Div(splat(0.5f), e)), std::cosh, x);
}

HWY_INLINE Vec Asinh(Vec x) { return orLibm(hn::IsFinite(x), hn::Asinh(kFloats, x), std::asinh, x); }
HWY_INLINE Vec Acosh(Vec x) {
  return orLibm(hn::And(hn::Ge(x, splat(1)), hn::IsFinite(x)), hn::Acosh(kFloats, x), std::acosh, x);
}
HWY_INLINE Vec Atanh(Vec x) { return orLibm(smallerThan(x, 1), hn::Atanh(kFloats, x), std::atanh, x); }

}  // namespace willow::kernels::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
