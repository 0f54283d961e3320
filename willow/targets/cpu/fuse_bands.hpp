// Choosing which steps run together, band by band.
#pragma once

#include "willow/kernels/isa.hpp"
#include "willow/runtime/program.hpp"

namespace willow::cpu {

/// Takes steps in the graph's order, with no memory plan. The bodies of those that it makes have none either.
void fuseBands(runtime::Program& program, ir::Symbols& symbols, kernels::Isa isa);

}  // namespace willow::cpu
