// Each prepared op as work for tiles, or as a new mapping of its operands' bytes.
#pragma once

#include "willow/ir/graph.hpp"
#include "willow/targets/tile/emitter.hpp"

namespace willow::tile {

/// For any node that has inputs and no subgraph. The inputs are on the emitter's chip, or the host.
Mapping lowerNode(Emitter& emitter, const ir::Node& node, std::vector<Mapping> inputs);

/// Work that copies a tensor.
Work copyOf(const Mapping& x);

}  // namespace willow::tile
