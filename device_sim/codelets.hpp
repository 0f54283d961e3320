// The routines that a tile runs: their operands, their parameters, and the cycles that they take.
//
//   Copy        (x, out)
//   Map         (inputs…, out) {kernels::Function}: on floats and bools. An input of size 1 along an axis is broadcast
//   IntegerMap  the same, in 64-bit integers
//   MatMul      (a[…,M,K], b[…,K,N], out[…,M,N]) {accumulates}
//   Conv        (x[N,H,W,G,C], weights[G,Y,X,C,F], out[N,H,W,G,F]) {accumulates, then a WindowAxis for y and for x}
//   Pool        (x[N,H,W,C], out[N,H,W,C]) {kernels::Pooling, then a WindowAxis for y and for x}
//   Reduce      (x, out) {a Reduction or kBitwiseOr, the divisor}: over the axes where `out` has size 1
//   Softmax     (x, out) {SoftmaxForm}: along the last axis
//   LayerNorm   (x, out): along the last axis, with no scale or bias
//   Gather      (x[…,R,…], indices[I], out[…,I,…]) {axis, first row, all rows}: zero for a row that x does not hold
//
// Outputs are dense. Products take float16 or float32, and give float32.
#pragma once

#include <span>

#include "tile_program_generated.h"
#include "willow/datatype.hpp"
#include "willow/support/extents.hpp"

namespace willow::sim {

inline constexpr int64_t kBitwiseOr = -1;

enum class SoftmaxForm { Plain, Logarithmic };

/// Where each field lies among the five parameters of one axis of a window.
enum WindowParameter { kTaps, kStride, kDilation, kBefore, kAfter, kWindowParameters };

struct OperandShape {
  DataType type = DataType::FLOAT;
  Extents sizes;
};

/// The compiler's search and the simulator's count both go by this.
int64_t vertexCycles(const MachineT& machine, Codelet codelet, std::span<const int64_t> parameters,
                     std::span<const OperandShape> operands);

/// The cycles that one end of a message takes, where it is `runs` contiguous runs of `runBytes`.
int64_t messageCycles(const MachineT& machine, int64_t runs, int64_t runBytes, bool local);

/// Whether IntegerMap has that kernels::Function.
bool hasIntegerFunction(int64_t function);

}  // namespace willow::sim
