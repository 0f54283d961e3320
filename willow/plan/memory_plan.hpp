// Laying out buffers in one arena.
#pragma once

#include "willow/plan/job.hpp"

namespace willow::plan {

/// Which buffers lie below which. It holds no offsets, so it is right for any sizes, and tight for those near the ones
/// that it was made for.
struct MemoryPlan {
  /// For each buffer, the one whose memory it takes over in place, or else itself.
  std::vector<int> hosts;
  /// The hosts, each after those below it.
  std::vector<int> order;
  /// For each buffer, the hosts that are live at the same time and lie lower.
  std::vector<std::vector<int>> below;
};

struct Placement {
  std::vector<int64_t> offsets;
  int64_t arenaBytes = 0;
  /// The most bytes live at once, given the updates in place.
  int64_t lowerBoundBytes = 0;
};

/// Stops looking as soon as the arena is within a fiftieth of its lower bound, or is no larger than `enoughBytes`.
/// Offsets are sums of sizes, so they are as aligned as the sizes are.
MemoryPlan planMemory(std::span<const Job> jobs, Sizes bytes, int64_t enoughBytes = 0);

/// One linear pass.
Placement place(const MemoryPlan& plan, std::span<const Job> jobs, Sizes bytes);

/// Replays the jobs, knowing nothing of lifetimes or plans, and throws if one would destroy what is read later.
void checkPlacement(std::span<const Job> jobs, Sizes bytes, const Placement& placement);

}  // namespace willow::plan
