// The last stage of lowering for the executor: the order of a program's steps, and the plan of its arena.
#pragma once

#include "willow/runtime/kernel.hpp"
#include "willow/runtime/program.hpp"

namespace willow::runtime {

/// Orders the steps for low peak memory, finds their twins, and plans the arena at the symbols' examples. The steps'
/// bodies must have been through this already.
void scheduleAndPlan(Program& program, const KernelFactory& kernels, const ir::Symbols& symbols);

}  // namespace willow::runtime
