// Ordering jobs for low peak memory.
#pragma once

#include "willow/plan/job.hpp"

namespace willow::plan {

/// An order in which each job still follows the earlier ones that write what it reads. It is the given order unless
/// another has a lower peak.
std::vector<int> schedule(std::span<const Job> jobs, Sizes bytes);

}  // namespace willow::plan
