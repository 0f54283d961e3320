// The target-independent rewrites. Each keeps the graph within the core ops, and says whether it changed anything.
#pragma once

#include <span>
#include <string_view>

#include "willow/ir/graph.hpp"

namespace willow::passes {

/// Turns nodes whose inputs are all constant into recipes, unless that would make a constant much larger.
bool foldConstants(ir::Graph& graph);
/// Carries out integer arithmetic on sizes symbolically, where that needs no guard.
bool foldShapes(ir::Graph& graph);
bool eliminateCommonSubexpressions(ir::Graph& graph);
bool eliminateDeadCode(ir::Graph& graph);
/// Removes ops that do nothing, merges chains of movement ops, and drops an Expand that broadcasting makes needless.
bool simplify(ir::Graph& graph);
/// Cancels transposes, moving them across the ops between them.
bool eliminateTransposes(ir::Graph& graph);
/// Moves a Reshape out from between a result and the elementwise ops or reduction that read it.
bool moveReshapes(ir::Graph& graph);
/// Folds BatchNorm, and other constant scales and shifts per channel, into the Conv, MatMul or BatchNorm before them.
bool foldBatchNorm(ir::Graph& graph);
bool foldPadIntoConv(ir::Graph& graph);
/// A product with a one-hot matrix picks rows.
bool recognizeOneHotProduct(ir::Graph& graph);
/// Gelu in its erf and tanh forms, Silu and HardSwish.
bool recognizeActivations(ir::Graph& graph);
bool recognizeLayerNorm(ir::Graph& graph);
bool recognizeSoftmax(ir::Graph& graph);
bool recognizeAttention(ir::Graph& graph);

enum class Use : uint8_t {
  /// It keeps shape arithmetic or the work on weights out of a run.
  Always,
  /// Optional, and of use to any runtime.
  Portable,
  /// Optional, and made for Willow's own kernels.
  Internal,
};

struct Pass {
  std::string_view name;
  bool (*run)(ir::Graph& graph);
  Use use = Use::Portable;
};

/// By priority: `optimize` runs a pass only when those before it have nothing left to do.
std::span<const Pass> allPasses();

/// Runs the passes, in subgraphs too, until they change nothing, and verifies the graph after each that does.
void optimize(ir::Graph& graph, std::span<const std::string> disabled = {});

}  // namespace willow::passes
