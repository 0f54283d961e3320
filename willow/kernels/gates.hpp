// What a recurrent cell does to one sequence in one step, once its products are taken.
#pragma once

#include "willow/kernels/isa.hpp"
#include "willow/support/cells.hpp"

namespace willow::kernels {

struct GateRow {
  /// Of a state, and of each gate.
  int64_t size = 0;
  /// What the input, and what the hidden state, add to each gate.
  const float* input = nullptr;
  const float* sums = nullptr;
  /// See `vectorsOf`.
  const float* vectors = nullptr;
  float* hidden = nullptr;
  /// An LSTM's.
  float* memory = nullptr;
  float* output = nullptr;
};

/// Writes a Gru's hidden state, times its reset gate, to `output`. The candidate's sums are the product of that.
void resetState(Isa isa, const Direction& direction, const GateRow& row);

/// Updates the states, and writes the hidden one to `output` too.
void applyGates(Isa isa, const Direction& direction, const GateRow& row);

}  // namespace willow::kernels
