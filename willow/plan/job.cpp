#include "willow/plan/job.hpp"

#include <algorithm>

#include "willow/support/extents.hpp"

namespace willow::plan {

std::vector<Lifetime> lifetimesOf(std::span<const Job> jobs, size_t buffers) {
  std::vector<Lifetime> lifetimes(buffers);
  for (int job = 0; job < std::ssize(jobs); ++job) {
    for (const auto* touched : {&jobs[job].reads, &jobs[job].writes}) {
      for (const int buffer : *touched) {
        Lifetime& lifetime = lifetimes.at(buffer);
        lifetime = {lifetime.first < 0 ? job : lifetime.first, job};
      }
    }
  }
  return lifetimes;
}

int64_t peakBytes(std::span<const Lifetime> lifetimes, Sizes bytes) {
  std::vector<int64_t> change;
  for (size_t buffer = 0; buffer < lifetimes.size(); ++buffer) {
    const auto [first, last] = lifetimes[buffer];
    if (first < 0) continue;
    change.resize(std::max<size_t>(change.size(), last + 2));
    change[first] = checkedAdd(change[first], bytes[buffer]);
    change[last + 1] = checkedAdd(change[last + 1], -bytes[buffer]);
  }
  int64_t live = 0, peak = 0;
  for (const int64_t amount : change) peak = std::max(peak, live = checkedAdd(live, amount));
  return peak;
}

}  // namespace willow::plan
