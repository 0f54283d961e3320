// The CPU's forms of the quantised ops.
#pragma once

#include "willow/passes/rewriter.hpp"
#include "willow/targets/cpu/steps/steps.hpp"

namespace willow::cpu {

namespace op {
/// (a, packed b, a's one zero point, …) {shape, type}, and an epilogue of which only the program is used. The result
/// is int32, or that as float32.
extern const ir::Op IntegerMatMul;
/// (b[…,K,N], zero points[…,1,N]) {shape}: gives […, words].
extern const ir::Op PackIntegers;
}  // namespace op

/// A MatMul or a pointwise Conv of dequantised bytes becomes an IntegerMatMul of those, scaled.
bool multiplyBytes(passes::Rewriter& rewriter, ir::Node& node);

/// Drops the roundings that change nothing, and gives integer products their kernel.
void lowerQuantized(ir::Graph& graph, kernels::Isa isa);

Kernel makeIntegerMatMul(const Request& request);
Kernel makePackIntegers(const Request& request);

}  // namespace willow::cpu
