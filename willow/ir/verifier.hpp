// Checks that a graph is well formed.
#pragma once

#include "willow/ir/graph.hpp"

namespace willow::ir {

/// Throws unless, here and in every subgraph, each value is defined before it is read, the lists of users are exact,
/// and each node's results have the types that its shape rule gives.
void verify(const Graph& graph);

}  // namespace willow::ir
