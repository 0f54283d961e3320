// A graph as text, for people and for tests.
#pragma once

#include <string>

#include "willow/ir/graph.hpp"

namespace willow::ir {

/// One line for each node, as in `%1: float32[s0,8] = Softmax(%0) {axis=1}  // names`.
std::string toString(const Graph& graph);
std::string toString(const Attributes& attributes);

}  // namespace willow::ir
