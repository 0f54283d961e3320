// From core ops to those that have codelets.
#pragma once

#include "willow/ir/graph.hpp"

namespace willow::tile {

/// A copy in which every size is its example, with guards to match, and in which only these ops are left: the three
/// of ops.hpp, elementwise and movement ops but Pad, Constant, Iota, the pools on two axes, Reduce, the softmaxes, If
/// and Loop. With `half`, all products take float16. A row of more than `longestRow` elements is not left to one tile.
ir::Graph prepare(const ir::Graph& graph, bool half, int64_t longestRow);

}  // namespace willow::tile
