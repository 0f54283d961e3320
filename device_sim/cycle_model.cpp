// What a tile's units take to do a vertex. The constants are assumptions about its mechanisms, and none is fitted to
// a measurement: docs/accelerator.md lists them.
#include "willow/device_sim/codelets.hpp"
#include "willow/kernels/map.hpp"

namespace willow::sim {
namespace {

using kernels::Function;

/// The workers share the pipeline in turns, so each instruction of a worker takes `workers` cycles. Starting them,
/// finding their operands, filling and draining a loop, and joining them is about this many instructions.
constexpr int64_t kLaunchInstructions = 20;
/// The matrix unit holds weights for this many outputs, each as deep as this many bytes, and streams rows past them.
constexpr int64_t kUnitOutputs = 16;
constexpr int64_t kUnitDepthBytes = 32;
constexpr int64_t kWeightLoadBytes = 16;
/// A sender sets a pointer and a receiver switches its input, for each message.
constexpr int64_t kMessageSetupCycles = 2;
/// Division, roots, exponentials and their kin are not pipelined, and work on one element.
constexpr int64_t kSpecialFunctionCycles = 3;

int64_t launchCycles(const MachineT& machine) { return kLaunchInstructions * machine.workers; }

int64_t countOf(const Extents& sizes, size_t lastExcluded = 0) {
  int64_t count = 1;
  for (size_t axis = 0; axis + lastExcluded < sizes.size(); ++axis) count *= sizes[axis];
  return count;
}

/// One pipelined operation on each of that many elements.
int64_t vectorCycles(const MachineT& machine, int64_t elements, DataType type) {
  return ceilDiv(elements * std::max(bitsOf(type), 16), int64_t{32} * machine.vector_lanes);
}

/// `count` products of [rows, depth] with [depth, columns], on the matrix unit or, where that would be nearly empty, on
/// the vector unit. Either operand may be the one that the matrix unit holds.
int64_t productCycles(const MachineT& machine, DataType type, int64_t count, int64_t rows, int64_t depth,
                      int64_t columns) {
  const int64_t unitDepth = kUnitDepthBytes * 8 / bitsOf(type);
  const int64_t flops = type == DataType::FLOAT16 ? machine.matrix_flops_fp16 : machine.matrix_flops_fp32;
  const auto holding = [&](int64_t held, int64_t streamed) {
    const int64_t pass = kUnitOutputs * kUnitDepthBytes / kWeightLoadBytes + launchCycles(machine) +
                         ceilDiv(roundUp(streamed, machine.workers) * 2 * kUnitOutputs * unitDepth, flops);
    return count * ceilDiv(depth, unitDepth) * ceilDiv(held, kUnitOutputs) * pass;
  };
  const int64_t onVectors = launchCycles(machine) + vectorCycles(machine, count * rows * depth * columns, type);
  return std::min({holding(columns, rows), holding(rows, columns), onVectors});
}

/// How many special functions one element takes.
int64_t specialFunctionsOf(Function function) {
  using enum Function;
  switch (function) {
    case Reciprocal:
    case Sqrt:
    case Div:
    case Exp:
    case Expm1:
    case Log:
    case Tanh:
    case Sigmoid:
    case Silu:
    case GeluTanh: return 1;
    case Softplus:
    case Erf:
    case Gelu:
    case Fmod:
    case Sinh:
    case Cosh:
    case Atanh: return 2;
    case Pow:
    case Sin:
    case Cos:
    case Tan:
    case Asin:
    case Acos:
    case Atan:
    case Asinh:
    case Acosh: return 4;
    default: return 0;
  }
}

}  // namespace

int64_t vertexCycles(const MachineT& machine, Codelet codelet, std::span<const int64_t> parameters,
                     std::span<const OperandShape> operands) {
  const auto& [type, in] = operands.front();
  const Extents& out = operands.back().sizes;
  const auto passes = [&, type = type](int64_t elements, int64_t pipelined, int64_t special = 0) {
    return launchCycles(machine) + pipelined * vectorCycles(machine, elements, type) +
           special * elements * kSpecialFunctionCycles;
  };
  switch (codelet) {
    case Codelet::Copy:
      return launchCycles(machine) + ceilDiv(countOf(out) * bitsOf(type) / 8, machine.local_copy_bytes);
    case Codelet::Map: {
      const int64_t special = specialFunctionsOf(static_cast<Function>(parameters[0]));
      return passes(countOf(out), 1 + 2 * special, special);
    }
    // Integers have no vector unit: a load for each operand, the operation, and a store.
    case Codelet::IntegerMap: return launchCycles(machine) + countOf(out) * (std::ssize(operands) + 1);
    case Codelet::MatMul:
      return productCycles(machine, type, countOf(out, 2), out[out.size() - 2], in.back(), out.back());
    case Codelet::Conv: {
      const Extents& weights = operands[1].sizes;
      return productCycles(machine, type, weights[0], countOf(out, 2), weights[1] * weights[2] * weights[3],
                           weights[4]);
    }
    case Codelet::Pool:
      return passes(countOf(out), parameters[1 + kTaps] * parameters[1 + kWindowParameters + kTaps] + 1);
    case Codelet::Reduce: return passes(countOf(in) + countOf(out), 1);
    // The maximum, the shifted exponential with its sum, and the scaling.
    case Codelet::Softmax: return passes(countOf(in), 4, 1) + 2 * launchCycles(machine);
    // The mean, the squares about it, and the scaling.
    case Codelet::LayerNorm: return passes(countOf(in), 5) + 2 * launchCycles(machine);
    // Each index is loaded, checked and turned into an address.
    case Codelet::Gather: return passes(countOf(out), 1) + 4 * countOf(operands[1].sizes);
  }
  return 0;
}

int64_t messageCycles(const MachineT& machine, int64_t runs, int64_t runBytes, bool local) {
  return kMessageSetupCycles + runs * ceilDiv(runBytes, local ? machine.local_copy_bytes : machine.exchange_bytes);
}

}  // namespace willow::sim
