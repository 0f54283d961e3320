#include "willow/kernels/gates.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/gates.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

HWY_NOINLINE Vec activateUncommon(const Activation& function, Vec x) {
  using Kind = Activation::Kind;
  const Vec alpha = splat(function.alpha), beta = splat(function.beta);
  switch (function.kind) {
    case Kind::Relu: return math::Relu(x);
    case Kind::Affine: return hn::MulAdd(alpha, x, beta);
    case Kind::LeakyRelu: return math::PRelu(x, alpha);
    case Kind::ThresholdedRelu: return hn::IfThenZeroElse(hn::Le(x, alpha), x);
    case Kind::ScaledTanh: return hn::Mul(alpha, math::Tanh(hn::Mul(beta, x)));
    case Kind::HardSigmoid: return math::between(hn::MulAdd(alpha, x, beta), 0, 1);
    case Kind::Elu: return hn::IfThenElse(hn::Lt(x, zeros()), hn::Mul(alpha, math::Expm1(x)), x);
    case Kind::Softsign: return hn::Div(x, hn::Add(splat(1), hn::Abs(x)));
    default: return math::Softplus(x);
  }
}

HWY_INLINE Vec activate(const Activation& function, Vec x) {
  if (function.kind == Activation::Kind::Sigmoid) return math::Sigmoid(x);
  return function.kind == Activation::Kind::Tanh ? math::Tanh(x) : activateUncommon(function, x);
}

/// One vector's worth of a row's units.
template <class Lanes>
struct Units {
  const Direction& direction;
  const GateRow& row;
  int64_t first;
  Lanes lanes;

  HWY_INLINE Vec of(const float* values, int64_t gate = 0) const {
    return lanes.load(values + gate * row.size + first);
  }
  HWY_INLINE void put(Vec value, float* values) const { lanes.store(value, values + first); }
  HWY_INLINE Vec sum(int64_t gate) const { return hn::Add(of(row.input, gate), of(row.sums, gate)); }
  HWY_INLINE Vec gate(int activation, Vec total) const {
    return activate(direction.activations[activation], math::between(total, -direction.clip, direction.clip));
  }
  HWY_INLINE Vec peeping(int64_t index, Vec memory) const {
    return gate(0, hn::MulAdd(of(row.vectors, index), memory, sum(index)));
  }

  HWY_INLINE Vec gru() const {
    const Vec kept = gate(0, sum(0));
    const Vec total = direction.cell == Cell::Gru
                          ? sum(2)
                          : hn::MulAdd(gate(0, sum(1)), hn::Add(of(row.sums, 2), of(row.vectors)), of(row.input, 2));
    return hn::MulAdd(hn::Sub(splat(1), kept), gate(1, total), hn::Mul(kept, of(row.hidden)));
  }

  HWY_INLINE Vec lstm() const {
    const Vec old = of(row.memory), taken = peeping(0, old);
    const Vec kept = direction.cell == Cell::CoupledLstm ? hn::Sub(splat(1), taken) : peeping(2, old);
    const Vec memory = hn::MulAdd(kept, old, hn::Mul(taken, gate(1, sum(3))));
    put(memory, row.memory);
    return hn::Mul(peeping(1, memory), activate(direction.activations[2], memory));
  }
};

}  // namespace

void resetState(const Direction& direction, const GateRow& row) {
  forEachVector(row.size, [&](int64_t first, auto lanes) WILLOW_INLINE_LAMBDA {
    const Units<decltype(lanes)> units{direction, row, first, lanes};
    units.put(hn::Mul(units.gate(0, units.sum(1)), units.of(row.hidden)), row.output);
  });
}

void applyGates(const Direction& direction, const GateRow& row) {
  forEachVector(row.size, [&](int64_t first, auto lanes) WILLOW_INLINE_LAMBDA {
    const Units<decltype(lanes)> units{direction, row, first, lanes};
    const Vec hidden = isLstm(direction.cell)          ? units.lstm()
                       : direction.cell == Cell::Plain ? units.gate(0, units.sum(0))
                                                       : units.gru();
    units.put(hidden, row.hidden);
    units.put(hidden, row.output);
  });
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void resetState(Isa isa, const Direction& direction, const GateRow& row) {
  WILLOW_DISPATCH(isa, resetState)(direction, row);
}

void applyGates(Isa isa, const Direction& direction, const GateRow& row) {
  WILLOW_DISPATCH(isa, applyGates)(direction, row);
}

}  // namespace willow::kernels
#endif
