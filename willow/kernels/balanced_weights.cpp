// Scaling a matrix of weights to equal rows and equal columns.
#include <bit>
#include <vector>

#include "willow/kernels/balanced.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/balanced_weights.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<Floats> kWords;
/// A matrix with this share of zeros may select, or keep groups apart, which only plain products do exactly.
constexpr double kSparseShare = 0.4;
/// As a share of its step's largest. Chance puts about one weight in 2,000 below it.
constexpr float kNegligibleWeight = 0x1p-12F;
constexpr float kLargestInt16 = 32767;

/// The power of two at or below a magnitude, and 0 for a denormal.
HWY_INLINE Vec powerBelow(Vec magnitude) {
  return hn::And(magnitude, hn::BitCast(kFloats, hn::Set(kWords, 0x7f800000)));
}
HWY_INLINE Vec inverseOrZero(Vec x) { return hn::IfThenZeroElse(hn::Eq(x, zeros()), hn::Div(splat(1), x)); }

class Balancer {
 public:
  Balancer(const Slabs& slabs, int64_t slab, const Packing& plain, const float* source, int64_t first, float* packed)
      : slabs_(slabs),
        slab_(slab),
        steps_(slabs.stepsOf(slab).size()),
        packed_(packed),
        inverses_(roundUp(steps_, kLanes)) {
    for (int64_t panel = 0; panel < plain.panels(); ++panel) {
      const int64_t width = plain.widthOf(panel);
      const float* from = source + plain.offsetOf(panel) + (first + slabs.stepsOf(slab).begin) * width;
      for (int64_t i = 0; i < width; i += kLanes)
        strips_.push_back({from + i, packed + slabs.panelOf(slab, panel) + i, width});
    }
  }

  void run() {
    std::fill(packed_ + slabs_.startOf(slab_), packed_ + slabs_.panelOf(slab_, 0), 0.0F);
    const bool halves = slabs_.packing().method() == Method::Halved, suits = measure();
    if (!halves && !suits) return copyPlainly();
    packed_[slabs_.startOf(slab_)] = 1;
    scaleSteps();
    for (const Strip& strip : strips_) halves ? writeHalved(strip) : writePaired(strip);
  }

 private:
  /// One vector of columns. Its target starts with the two leading rows.
  struct Strip {
    const float* from;
    float* to;
    int64_t stride;

    HWY_INLINE Vec at(int64_t step) const { return load(from + step * stride); }
    HWY_INLINE void put(Vec value, int64_t row) const { store(value, to + (Slabs::kLeadingRows + row) * stride); }
  };

  /// Leaves each column's rough size as its scale, and each step's among the peaks. Returns whether pairing suits.
  bool measure() {
    peaks_.assign(steps_ * kLanes, 0);
    int64_t nonZeros = 0;
    bool whole = true, finite = true;
    for (const Strip& strip : strips_) {
      Vec peak = zeros(), fraction = zeros(), poison = zeros();
      for (int64_t k = 0; k < steps_; ++k) {
        const Vec size = hn::Abs(strip.at(k));
        peak = hn::Max(peak, size);
        fraction = hn::Max(fraction, hn::Sub(size, hn::Floor(size)));
        poison = hn::Or(poison, hn::Sub(size, size));
        nonZeros += static_cast<int64_t>(hn::CountTrue(kFloats, hn::Ne(size, zeros())));
      }
      whole &= hn::AllTrue(kFloats, hn::Eq(fraction, zeros()));
      const auto spoiled = hn::IsNaN(poison);
      finite &= hn::AllFalse(kFloats, spoiled);
      // A column that is not finite gives NaN, and has no say in the steps' scales.
      store(hn::IfThenElse(spoiled, poison, powerBelow(peak)), strip.to);
      const Vec inverse = inverseOrZero(powerBelow(peak));
      for (int64_t k = 0; k < steps_; ++k) {
        const Vec size = hn::IfThenZeroElse(spoiled, hn::Abs(hn::Mul(strip.at(k), inverse)));
        store(hn::Max(size, load(&peaks_[k * kLanes])), &peaks_[k * kLanes]);
      }
    }
    return finite && !whole && !hasSelectiveStep() &&
           static_cast<double>(nonZeros) >
               (1 - kSparseShare) * static_cast<double>(steps_ * slabs_.packing().columns());
  }

  /// Whether some step bears on only part of the columns. A huge feature there, such as a timestamp, would leave its
  /// rounding in the others too.
  bool hasSelectiveStep() const {
    for (int64_t k = 0; k < steps_; ++k) {
      const Vec least = hn::Mul(hn::MaxOfLanes(kFloats, load(&peaks_[k * kLanes])), splat(kNegligibleWeight));
      int64_t columns = 0, untouched = 0;
      for (const Strip& strip : strips_) {
        const Vec scale = load(strip.to);
        columns += static_cast<int64_t>(hn::CountTrue(kFloats, hn::Ne(scale, zeros())));
        untouched += static_cast<int64_t>(hn::CountTrue(kFloats, hn::Lt(hn::Abs(strip.at(k)), hn::Mul(least, scale))));
      }
      if (static_cast<double>(untouched) > kSparseShare * static_cast<double>(columns)) return true;
    }
    return false;
  }

  void copyPlainly() const {
    std::fill_n(packed_ + slabs_.scalesOf(slab_), steps_, 1.0F);
    for (const Strip& strip : strips_) {
      store(zeros(), strip.to);
      store(zeros(), strip.to + strip.stride);
      for (int64_t k = 0; k < steps_; ++k) strip.put(strip.at(k), k);
    }
  }

  void scaleSteps() {
    for (int64_t k = 0; k < steps_; ++k) {
      // Signs that look random keep Σa₀a₁ small where all of a row is positive, as it is after a Relu.
      const float sign = std::popcount(static_cast<uint64_t>(k + 1) * 0x9e3779b97f4a7c15) % 2 == 0 ? 1 : -1;
      const Vec scale = hn::Mul(splat(sign), powerBelow(hn::MaxOfLanes(kFloats, load(&peaks_[k * kLanes]))));
      packed_[slabs_.scalesOf(slab_) + k] = hn::GetLane(scale);
      packed_[slabs_.pairingOf(slab_) + k] = k % 3 == 0 && k + 3 <= steps_ ? 1 : 0;
      inverses_[k] = hn::GetLane(inverseOrZero(scale));
    }
  }

  /// A strip's weights, without the scales that are known so far.
  struct Scaled {
    const Strip& strip;
    const float* inverses;
    Vec inverse;
    Vec length = zeros(), peak = zeros();

    HWY_INLINE Vec at(int64_t step) const { return hn::Mul(hn::Mul(strip.at(step), inverse), splat(inverses[step])); }
  };

  HWY_INLINE Scaled scaled(const Strip& strip) const {
    Scaled weights{strip, inverses_.data(), inverseOrZero(load(strip.to))};
    for (int64_t k = 0; k < steps_; ++k) {
      weights.length = hn::MulAdd(weights.at(k), weights.at(k), weights.length);
      weights.peak = hn::Max(weights.peak, hn::Abs(weights.at(k)));
    }
    weights.length = hn::Sqrt(weights.length);
    return weights;
  }

  /// Columns get a length of 1, as rows will.
  void writePaired(const Strip& strip) const {
    const Scaled weights = scaled(strip);
    const Vec factor = inverseOrZero(weights.length);
    Vec pairs = zeros();
    for (int64_t k = 0; k < steps_; ++k) strip.put(hn::Mul(weights.at(k), factor), k);
    for (int64_t k = 0; k + 3 <= steps_; k += 3)
      pairs = hn::NegMulAdd(hn::Mul(weights.at(k), factor), hn::Mul(weights.at(k + 1), factor), pairs);
    store(hn::Mul(load(strip.to), weights.length), strip.to);
    store(pairs, strip.to + strip.stride);
  }

  void writeHalved(const Strip& strip) const {
    const Scaled weights = scaled(strip);
    const Vec unit =
        hn::Max(hn::Div(weights.length, splat(kHalvedColumnLength)), hn::Div(weights.peak, splat(kLargestInt16)));
    const Vec factor = inverseOrZero(unit);
    const auto rounded = [&](int64_t k) HWY_ATTR {
      return k < steps_ ? hn::NearestInt(hn::Mul(weights.at(k), factor)) : hn::Zero(kWords);
    };
    for (int64_t k = 0; k < steps_; k += 2)
      strip.put(
          hn::BitCast(kFloats, hn::Or(hn::And(rounded(k), hn::Set(kWords, 0xffff)), hn::ShiftLeft<16>(rounded(k + 1)))),
          k / 2);
    store(hn::Mul(load(strip.to), unit), strip.to);
    store(zeros(), strip.to + strip.stride);
  }

  const Slabs& slabs_;
  int64_t slab_, steps_;
  float* packed_;
  std::vector<Strip> strips_;
  /// A vector for each step.
  std::vector<float> peaks_;
  /// Of the steps' scales.
  std::vector<float> inverses_;
};

}  // namespace

void balanceSlab(const Slabs& slabs, int64_t slab, const Packing& plain, const float* source, int64_t first,
                 float* packed) {
  Balancer(slabs, slab, plain, source, first, packed).run();
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void balance(const Slabs& slabs, int64_t slab, const Packing& plain, const float* source, int64_t first,
             float* packed) {
  // The slab's last line may be only part full.
  const int64_t end = slab + 1 < slabs.count() ? slabs.startOf(slab + 1) : slabs.floats();
  std::fill_n(packed + end - Slabs::kLine, Slabs::kLine, 0.0F);
  WILLOW_DISPATCH(plain.isa(), balanceSlab)(slabs, slab, plain, source, first, packed);
}

}  // namespace willow::kernels
#endif
