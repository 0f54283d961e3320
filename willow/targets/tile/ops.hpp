// The tile target's own ops, and the rewrites that lead to them.
#pragma once

#include <optional>

#include "willow/ir/graph.hpp"
#include "willow/ir/ops.hpp"
#include "willow/targets/tile/work.hpp"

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

/// A copy in which every size is its example, with guards to match, and in which only these ops are left: the three
/// above, elementwise and movement ops but Pad, Constant, Iota, the pools on two axes, Reduce, the softmaxes, If and
/// Loop. With `half`, all products take float16. A row of more than `longestRow` elements is not left to one tile.
ir::Graph prepare(const ir::Graph& graph, bool half, int64_t longestRow);

}  // namespace willow::tile
