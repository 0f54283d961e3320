// The part of RNN, GRU and LSTM that must go step by step.
#pragma once

#include "willow/ir/op.hpp"
#include "willow/support/cells.hpp"

namespace willow::ir {

namespace key {
/// An Activation::Kind for each activation of each direction. `alphas` and `betas` have their parameters.
inline constexpr Key<Ints> activations{"activations"};
inline constexpr Key<Floats> alphas{"alphas"};
inline constexpr Key<Floats> betas{"betas"};
inline constexpr Key<Cell> cell{"cell"};
inline constexpr Key<double> clip{"clip"};
/// For each direction, whether it starts from the last step.
inline constexpr Key<Ints> reversed{"reversed"};
}  // namespace key

namespace op {

/// (x[T,B,D,gates·H], weights[D,H,gates·H], int32 lengths[B], vectors[D,vectors·H], states[B,D,H]…) {cell, reversed,
/// clip, activations, alphas, betas}, for T steps of B sequences in D directions. x is what the input and the biases
/// add to each gate. The states are the hidden one and an LSTM's memory.
///
/// Gives [T + states,B,D,H]: the hidden state after each step, which is zero past a sequence's length, and then each
/// final state, which is zero for an empty sequence.
extern const Op Recurrence;

}  // namespace op

/// The positions of a Recurrence's operands.
namespace recurrence {
enum Operand : uint8_t { kInput, kWeights, kLengths, kVectors, kStates };
}

std::vector<const Op*> recurrentOps();

Direction directionOf(const Attributes& attributes, int64_t index);

}  // namespace willow::ir
