// Plain evaluation of the core ops: the oracle, the constant folder, and the kernel of ops that have no tuned one.
#pragma once

#include <span>
#include <vector>

#include "willow/ir/graph.hpp"
#include "willow/support/view.hpp"

namespace willow::reference {

/// One application of an op. Every dimension in `attributes` is constant. Views have the shapes that the op's shape
/// rule saw, and any strides. Outputs overlap nothing.
struct Call {
  const ir::Attributes& attributes;
  std::span<const View> inputs;
  std::span<const View> outputs;
};

/// Writes every element of the outputs, and takes sums and functions in double. (SampleAt sums float32 as it is.)
/// Those of the ops in ir/ops.hpp allocate nothing up to rank 8.
using Evaluator = void (*)(const Call&);

/// Called before each node. It may throw, to stop the run.
using Checkpoint = std::function<void()>;

/// Null for an op that holds subgraphs, or is not a core op.
Evaluator evaluatorFor(const ir::Op& op);

/// The results of one node, which may hold subgraphs. Those of a Constant are its recipe's own.
std::vector<Tensor> evaluate(const ir::Node& node, std::span<const Tensor> inputs, std::span<const int64_t> symbols,
                             const Checkpoint& checkpoint = nullptr);

/// Runs a graph node by node, freeing each value after its last use. An error names the node.
std::vector<Tensor> evaluate(const ir::Graph& graph, std::span<const Tensor> inputs, std::span<const int64_t> symbols,
                             const Checkpoint& checkpoint = nullptr);

/// Whether neither the node's attributes nor the shapes of its results depend on symbols.
bool isStatic(const ir::Node& node);

/// The step of a recipe that applies a core op.
ir::Recipe::Step recipeStep(const ir::Derivation& derivation, DataType type, const Shape& shape);

/// The recipe for the one result of `node`, given those of its inputs. Null if the node has no evaluator, or its
/// attributes or result shape depend on symbols.
ir::RecipePtr recipeFor(const ir::Node& node, std::vector<ir::RecipePtr> inputs);

}  // namespace willow::reference
