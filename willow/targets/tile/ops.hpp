// The tile target's own ops, and which core ops it can run.
#pragma once

#include <optional>

#include "willow/device_sim/codelets.hpp"
#include "willow/ir/graph.hpp"
#include "willow/ir/ops.hpp"

namespace willow::tile {

namespace op {
// Their operands are laid out as the codelets' are. The products take float16 or float32, and give float32.

/// (a, b) {shape}
extern const ir::Op MatMul;
/// (x[N,H,W,G,C], weights[G,Y,X,C,F]) {strides, dilations, before, after, shape}
extern const ir::Op Conv;
/// (x) {epsilon}: LayerNorm along the last axis, with no scale or bias.
extern const ir::Op Normalize;
}  // namespace op

/// Whether a core op can run on tiles, at its examples' sizes.
bool isSupported(const ir::Node& node);

/// The codelet of an elementwise node, and its function.
std::optional<std::pair<sim::Codelet, int64_t>> elementwiseCodeletOf(const ir::Node& node);

}  // namespace willow::tile
