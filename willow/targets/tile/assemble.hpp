// Turning a draft into a program, by giving its buffers their planned addresses.
#pragma once

#include "willow/targets/tile/tile_plan.hpp"

namespace willow::tile {

/// The serialised program.
std::string assemble(Draft draft, const TilePlan& plan);

}  // namespace willow::tile
