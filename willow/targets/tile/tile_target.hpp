// The tile accelerator as a device: compiled for here, and run on the simulator.
#pragma once

#include "willow/runtime/target.hpp"

namespace willow::tile {

/// Takes resolved options, whose device names a machine.
std::shared_ptr<const runtime::Target> makeTarget(const CompileOptions& options);

/// The serialised tile program in a program that such a target made.
Tensor tileProgramOf(const runtime::Program& program);

}  // namespace willow::tile
