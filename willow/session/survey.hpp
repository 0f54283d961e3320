// The facts on a graph that an executable keeps for the report.
#pragma once

#include "willow/runtime/executable.hpp"

namespace willow::session {

/// Both branches of an If count, and one turn of a Loop.
runtime::Survey survey(const ir::Graph& graph);

}  // namespace willow::session
