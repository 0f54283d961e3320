// The rewrites that take a graph from core ops to the CPU's, in the order in which they run.
#pragma once

#include "willow/ir/graph.hpp"
#include "willow/kernels/isa.hpp"

namespace willow::cpu {

/// Computes 16-bit floats as float32. They stay narrow as inputs and outputs, and where the model casts to them.
void widenHalves(ir::Graph& graph);

/// Spells out the ops that have no kernel of their own in terms of those that have.
void decompose(ir::Graph& graph);

/// Chooses each convolution's and product's algorithm, packs its weights, and gives it its prologue.
void selectAlgorithms(ir::Graph& graph, kernels::Isa isa);

/// Turns elementwise ops into chains. With `fuse`, it joins those, and gathers what it can into epilogues.
void lowerElementwise(ir::Graph& graph, bool fuse);

/// Turns the Pads that no convolution took into Concats, whose parts are written in place.
void padByConcatenation(ir::Graph& graph);

/// Whether each border of a Pad is narrower than the axis that it pads. May add a guard.
bool padsWithinSize(ir::Symbols& symbols, const ir::Node& pad);

}  // namespace willow::cpu
