// Winograd's three transforms along one axis, derived from their interpolation points: 0, pairs ±p, and infinity.
#if defined(WILLOW_KERNELS_WINOGRAD_TRANSFORMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WILLOW_KERNELS_WINOGRAD_TRANSFORMS_INL
#undef WILLOW_KERNELS_WINOGRAD_TRANSFORMS_INL
#else
#define WILLOW_KERNELS_WINOGRAD_TRANSFORMS_INL
#endif

#include <array>

#include "willow/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {

/// Transformed values are in the order 0, +p₀, −p₀, +p₁, −p₁, …, ∞. One point stands for an axis with nothing to do.
template <int kPoints>
struct Transforms {
  static constexpr int kPairs = std::max(kPoints / 2 - 1, 0);
  /// Near 1 and exact in binary, which keeps the rounding error low.
  static constexpr std::array<double, 3> kP = kPoints == 4   ? std::array{1.0, 0.0, 0.0}
                                              : kPoints == 6 ? std::array{0.625, 1.5, 0.0}
                                                             : std::array{0.5, 1.0, 2.0};

  /// Entry i holds the coefficients of ∏(z − p²) over all pairs but pair i, lowest first. The last leaves none out.
  static constexpr auto kPolynomials = [] {
    std::array<std::array<double, 4>, kPairs + 1> polynomials{};
    for (int omitted = 0; omitted <= kPairs; ++omitted) {
      std::array<double, 4>& q = polynomials[omitted];
      q[0] = 1;
      for (int i = 0; i < kPairs; ++i) {
        if (i == omitted) continue;
        for (int j = 3; j >= 0; --j) q[j] = (j > 0 ? q[j - 1] : 0) - kP[i] * kP[i] * q[j];
      }
    }
    return polynomials;
  }();

  static constexpr double power(double base, int exponent) {
    return exponent == 0 ? 1 : base * power(base, exponent - 1);
  }

  /// What one tap of a filter adds to one transformed weight.
  static constexpr double weightFactor(int point, int tap, int taps) {
    if (point == kPoints - 1) return tap == taps - 1 ? 1 : 0;
    const auto valueOf = [](int index) { return index == 0 ? 0 : (index % 2 == 1 ? 1 : -1) * kP[(index - 1) / 2]; };
    double factor = power(valueOf(point), tap);
    for (int other = 0; other < kPoints - 1; ++other) {
      if (other != point) factor /= valueOf(point) - valueOf(other);
    }
    return factor;
  }

  static HWY_INLINE void input(const Vec (&d)[kPoints], Vec (&v)[kPoints]) {
    // A monic polynomial's coefficients, applied to every second input from `first`.
    const auto apply = [&](int polynomial, int degree, int first) WILLOW_INLINE_LAMBDA {
      Vec sum = d[first + 2 * degree];
      WILLOW_UNROLL for (int j = 0; j < degree; ++j) {
        sum = hn::MulAdd(splat(static_cast<float>(kPolynomials[polynomial][j])), d[first + 2 * j], sum);
      }
      return sum;
    };
    v[0] = apply(kPairs, kPairs, 0);
    if constexpr (kPoints > 1) v[kPoints - 1] = apply(kPairs, kPairs, 1);
    WILLOW_UNROLL for (int i = 0; i < kPairs; ++i) {
      const Vec even = apply(i, kPairs - 1, 2), odd = apply(i, kPairs - 1, 1), p = splat(static_cast<float>(kP[i]));
      v[1 + 2 * i] = hn::MulAdd(p, odd, even);
      v[2 + 2 * i] = hn::NegMulAdd(p, odd, even);
    }
  }

  template <int kOutputs>
  static HWY_INLINE void output(const Vec (&m)[kPoints], Vec (&y)[kOutputs]) {
    y[0] = m[0];
    if constexpr (kOutputs > 1) y[kOutputs - 1] = m[kPoints - 1];
    WILLOW_UNROLL for (int i = 0; i < kPairs; ++i) {
      const Vec sum = hn::Add(m[1 + 2 * i], m[2 + 2 * i]), difference = hn::Sub(m[1 + 2 * i], m[2 + 2 * i]);
      y[0] = hn::Add(y[0], sum);
      double factor = 1;
      WILLOW_UNROLL for (int j = 1; j < kOutputs; ++j) {
        factor *= kP[i];
        const Vec scale = splat(static_cast<float>(factor)), term = j % 2 == 1 ? difference : sum;
        y[j] = i == 0 && j < kOutputs - 1 ? hn::Mul(scale, term) : hn::MulAdd(scale, term, y[j]);
      }
    }
  }
};

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
