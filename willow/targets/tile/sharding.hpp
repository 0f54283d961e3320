// Giving each node a chip.
#pragma once

#include "willow/device_sim/codelets.hpp"
#include "willow/engine.hpp"
#include "willow/ir/graph.hpp"

namespace willow::tile {

struct ShardedNode {
  const ir::Node* node;
  int chip;
};

/// The nodes but the constants, in an order in which they can run, and in which each chip's come together if they can.
std::vector<ShardedNode> shard(const ir::Graph& graph, const sim::MachineT& machine, Sharding sharding);

}  // namespace willow::tile
