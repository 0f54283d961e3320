// How many cores the process may use.
#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>

#include "willow/support/thread_pool.hpp"

namespace willow {
namespace {

namespace fs = std::filesystem;

/// The quota of one cgroup, in whole cores, under either version of the interface.
int64_t quotaOf(const fs::path& group) {
  int64_t quota = 0, period = 0;
  if (!(std::ifstream("/sys/fs/cgroup" / group / "cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu" / group / "cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu" / group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceilDiv(quota, period) : std::numeric_limits<int>::max();
}

/// The smallest quota of the process's cgroups and their ancestors.
int64_t cgroupQuota() {
  int64_t cores = quotaOf("");
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::") && line.find("cpu,") == std::string::npos && line.find("cpu:") == std::string::npos)
      continue;
    for (fs::path group = line.substr(line.find(":/") + 2); group.has_relative_path(); group = group.parent_path()) {
      cores = std::min(cores, quotaOf(group));
    }
  }
  return cores;
}

}  // namespace

int availableCores() {
  static const int64_t quota = cgroupQuota();
  cpu_set_t mask;
  const int allowed = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : CPU_SETSIZE;
  return static_cast<int>(std::min<int64_t>(allowed, quota));
}

}  // namespace willow
