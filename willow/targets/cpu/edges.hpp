// How a graph's inputs and outputs lie in memory, and which of them may share it.
#pragma once

#include "willow/ir/graph.hpp"
#include "willow/targets/cpu/strides.hpp"

namespace willow::cpu {

struct Edges {
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<runtime::Continuation> continuations;
};

/// All are row-major. With `mayGrow`, an output that lengthens an input has, like that input, room for a capacity.
Edges edgesOf(const ir::Graph& graph, bool mayGrow);

}  // namespace willow::cpu
