// From a lowered graph to steps over buffers: deciding how each value lies in memory.
#pragma once

#include "willow/runtime/program.hpp"
#include "willow/targets/cpu/edges.hpp"

namespace willow::cpu {

using BodyLowering = std::function<runtime::Program(ir::Graph& body)>;

/// Kernels write the layout that suits them, and movement ops become views of it. A copy is made only where a kernel
/// cannot read what it is given. Values are written straight into the Concat or graph output that they go to.
/// The steps are in the graph's order, and have no memory plan yet.
runtime::Program assignLayouts(const ir::Graph& graph, const Edges& edges, const BodyLowering& lowerBody);

}  // namespace willow::cpu
