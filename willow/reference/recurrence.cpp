// The evaluator of Recurrence. It keeps a sequence's states in double, for which it allocates.
#include <algorithm>

#include "willow/ir/recurrent_ops.hpp"
#include "willow/reference/arithmetic.hpp"
#include "willow/reference/elements.hpp"
#include "willow/reference/families.hpp"

namespace willow::reference {
namespace {

using namespace ir::recurrence;
using Vector = std::vector<double>;

double activate(const Activation& function, double x) {
  using enum Activation::Kind;
  const double alpha = function.alpha, beta = function.beta;
  switch (function.kind) {
    case Sigmoid: return 1 / (1 + std::exp(-x));
    case Tanh: return std::tanh(x);
    case Relu: return larger(x, 0.0);
    case Affine: return alpha * x + beta;
    case LeakyRelu: return x < 0 ? alpha * x : x;
    case ThresholdedRelu: return x <= alpha ? 0 : x;
    case ScaledTanh: return alpha * std::tanh(beta * x);
    case HardSigmoid: return std::clamp(alpha * x + beta, 0.0, 1.0);
    case Elu: return x < 0 ? alpha * std::expm1(x) : x;
    case Softsign: return x / (1 + std::abs(x));
    case Softplus: break;
  }
  return larger(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

/// The last axis, at an index of the others.
Run rowOf(const View& view, const Extents& index) {
  return runOf(view, offsetOf(view, index), view.rank() - 1, view.shape.back());
}

Vector readRow(const View& view, const Extents& index) {
  Vector row(view.shape.back());
  widen(rowOf(view, index), row.data());
  return row;
}

/// The cell of one direction.
class Stepper {
 public:
  Stepper(const Call& call, int64_t index)
      : direction_(ir::directionOf(call.attributes, index)),
        size_(call.outputs[0].shape.back()),
        vectors_(readRow(call.inputs[kVectors], {index})) {
    for (int64_t row = 0; row < size_; ++row) weights_.push_back(readRow(call.inputs[kWeights], {index, row}));
  }

  const Direction& direction() const { return direction_; }

  void step(const Vector& x, std::vector<Vector>& states) const {
    Vector& hidden = states[0];
    const Vector sums = product(hidden);
    if (isLstm(direction_.cell)) return stepLstm(x, sums, hidden, states[1]);
    if (direction_.cell != Cell::Plain) return stepGru(x, sums, hidden);
    for (int64_t j = 0; j < size_; ++j) hidden[j] = gate(0, x[j] + sums[j]);
  }

 private:
  Vector product(const Vector& state) const {
    Vector sums(size_ * gatesOf(direction_.cell));
    for (int64_t row = 0; row < size_; ++row) {
      for (size_t j = 0; j < sums.size(); ++j) sums[j] += state[row] * weights_[row][j];
    }
    return sums;
  }

  double gate(int activation, double sum) const {
    return activate(direction_.activations[activation], std::clamp<double>(sum, -direction_.clip, direction_.clip));
  }

  void stepGru(const Vector& x, const Vector& sums, Vector& hidden) const {
    const bool linear = direction_.cell == Cell::LinearGru;
    Vector reset(size_);
    for (int64_t j = 0; j < size_; ++j) {
      reset[j] = gate(0, x[size_ + j] + sums[size_ + j]) * (linear ? sums[2 * size_ + j] + vectors_[j] : hidden[j]);
    }
    const Vector again = linear ? Vector() : product(reset);
    for (int64_t j = 0; j < size_; ++j) {
      const double kept = gate(0, x[j] + sums[j]);
      const double candidate = gate(1, x[2 * size_ + j] + (linear ? reset[j] : again[2 * size_ + j]));
      hidden[j] = (1 - kept) * candidate + kept * hidden[j];
    }
  }

  void stepLstm(const Vector& x, const Vector& sums, Vector& hidden, Vector& memory) const {
    for (int64_t j = 0; j < size_; ++j) {
      const auto peeping = [&](int64_t index) {
        const int64_t at = index * size_ + j;
        return gate(0, x[at] + sums[at] + vectors_[at] * memory[j]);
      };
      const double taken = peeping(0), kept = direction_.cell == Cell::CoupledLstm ? 1 - taken : peeping(2);
      memory[j] = kept * memory[j] + taken * gate(1, x[3 * size_ + j] + sums[3 * size_ + j]);
      hidden[j] = peeping(1) * activate(direction_.activations[2], memory[j]);
    }
  }

  Direction direction_;
  int64_t size_;
  Vector vectors_;
  std::vector<Vector> weights_;
};

void recur(const Call& call) {
  const View &x = call.inputs[kInput], &output = call.outputs[0];
  const int64_t steps = x.shape[0];
  const Vector zeros(output.shape.back());
  for (int64_t index = 0; index < x.shape[2]; ++index) {
    const Stepper stepper(call, index);
    for (int64_t sequence = 0; sequence < x.shape[1]; ++sequence) {
      const auto put = [&](int64_t at, const Vector& row) { narrow(row.data(), rowOf(output, {at, sequence, index})); };
      const auto length = read<int64_t>(call.inputs[kLengths], offsetOf(call.inputs[kLengths], {sequence}));
      requireSequenceLength(length, steps);
      std::vector<Vector> states;
      for (const View& state : call.inputs.subspan(kStates)) states.push_back(readRow(state, {sequence, index}));
      for (int64_t turn = 0; turn < length; ++turn) {
        const int64_t step = stepper.direction().reversed ? length - 1 - turn : turn;
        stepper.step(readRow(x, {step, sequence, index}), states);
        put(step, states[0]);
      }
      for (int64_t step = length; step < steps; ++step) put(step, zeros);
      for (int64_t i = 0; i < std::ssize(states); ++i) put(steps + i, length == 0 ? zeros : states[i]);
    }
  }
}

constexpr OpEvaluator kEvaluators[] = {{&ir::op::Recurrence, recur}};

}  // namespace

std::span<const OpEvaluator> recurrentEvaluators() { return kEvaluators; }

}  // namespace willow::reference
