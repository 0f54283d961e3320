// A tile program's part of an engine's report.
#pragma once

#include "willow/device_sim/timing.hpp"
#include "willow/engine.hpp"
#include "willow/targets/tile/tile_plan.hpp"

namespace willow::tile {

/// JSON, with the fields that docs/accelerator.md lists.
std::string writeReport(const sim::ProgramT& program, const sim::Timing& timing, std::span<const TileUse> tiles,
                        const TileOptions& options);

}  // namespace willow::tile
