// Writing the steps of a whole graph: across its chips, and through its branches and loops.
#pragma once

#include "willow/targets/tile/emitter.hpp"
#include "willow/targets/tile/sharding.hpp"

namespace willow::tile {

/// Takes a prepared graph and its nodes' chips. Returns the weights that the program reads, in the order of their
/// numbers.
std::vector<ir::RecipePtr> writeSteps(Emitter& emitter, const ir::Graph& graph, const std::vector<ShardedNode>& nodes);

}  // namespace willow::tile
