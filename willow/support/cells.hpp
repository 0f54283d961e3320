// The cells of recurrent networks, which graphs and kernels both name.
#pragma once

#include <array>
#include <cstdint>

#include "willow/support/fail.hpp"

namespace willow {

/// Gates come in ONNX's order: update, reset and candidate for a GRU, and input, output, forget and candidate for an
/// LSTM. `Gru` resets the state before its product with the candidate's weights, and `LinearGru` after. `CoupledLstm`
/// forgets as much as it takes in.
enum class Cell : uint8_t { Plain, Gru, LinearGru, Lstm, CoupledLstm };

constexpr bool isLstm(Cell cell) { return cell == Cell::Lstm || cell == Cell::CoupledLstm; }
constexpr int64_t gatesOf(Cell cell) { return isLstm(cell) ? 4 : cell == Cell::Plain ? 1 : 3; }
constexpr int64_t statesOf(Cell cell) { return isLstm(cell) ? 2 : 1; }
constexpr int64_t activationsOf(Cell cell) { return isLstm(cell) ? 3 : cell == Cell::Plain ? 1 : 2; }
/// The vectors that a cell has beside its matrix: an LSTM's peepholes, or the bias of a LinearGru's candidate product.
constexpr int64_t vectorsOf(Cell cell) { return isLstm(cell) ? 3 : cell == Cell::LinearGru ? 1 : 0; }

struct Activation {
  enum class Kind : uint8_t {
    Sigmoid,
    Tanh,
    Relu,
    Affine,
    LeakyRelu,
    ThresholdedRelu,
    ScaledTanh,
    HardSigmoid,
    Elu,
    Softsign,
    Softplus,
  };

  Kind kind = Kind::Sigmoid;
  float alpha = 0;
  float beta = 0;
};

/// One direction of a recurrent layer.
struct Direction {
  Cell cell = Cell::Plain;
  bool reversed = false;
  /// Bounds the magnitude of each gate's sum.
  float clip = 0;
  /// ONNX's f, g and h.
  std::array<Activation, 3> activations;
};

inline void requireSequenceLength(int64_t length, int64_t steps) {
  if (length < 0 || length > steps) fail("the sequence length {} is not between 0 and {}", length, steps);
}

}  // namespace willow
