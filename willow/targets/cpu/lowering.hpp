// The rewrites that take a graph from core ops to the CPU's, in the order in which they run.
#pragma once

#include "willow/ir/graph.hpp"
#include "willow/kernels/isa.hpp"
#include "willow/targets/cpu/conv_cost.hpp"

namespace willow::cpu {

/// Spells out the ops that have no kernel of their own in terms of those that have.
void decompose(ir::Graph& graph);
/// Its last part.
void decomposeResampling(ir::Graph& graph);

/// Whether an op goes from the model's input to its output, so that working channels-last would cost two copies.
inline bool liesInPlanes(const ir::Value* input, const ir::Value* output) {
  return !input->producer() && output->isGraphOutput();
}

/// Joins convolutions of one tensor whose output channels fit into one vector together.
void mergeHeads(ir::Graph& graph, kernels::Isa isa);

/// Chooses each convolution's and product's algorithm, packs its weights, and gives it its prologue.
void selectAlgorithms(ir::Graph& graph, const Arithmetic& arithmetic);

/// Turns elementwise ops into chains. With `fuse`, it joins those, and gathers what it can into epilogues.
void lowerElementwise(ir::Graph& graph, bool fuse);

}  // namespace willow::cpu
