#include "willow/plan/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace willow::plan {
namespace {

/// How many ready jobs each greedy choice looks at, which keeps a very wide graph from taking quadratic time.
constexpr int kCandidates = 32;

/// For each job, the earlier jobs that write what it reads.
using Dependencies = std::vector<std::vector<int>>;

Dependencies dependenciesOf(std::span<const Job> jobs, size_t buffers) {
  Dependencies needs(jobs.size());
  std::vector<std::vector<int>> writers(buffers);
  for (int job = 0; job < std::ssize(jobs); ++job) {
    for (const int buffer : jobs[job].reads) std::ranges::copy(writers[buffer], std::back_inserter(needs[job]));
    for (const int buffer : jobs[job].writes) writers[buffer].push_back(job);
  }
  return needs;
}

/// Runs each job as late as it can: when one that needs it is due.
std::vector<int> onDemand(const Dependencies& needs) {
  std::vector<bool> needed(needs.size()), visited(needs.size());
  for (const std::vector<int>& list : needs) {
    for (const int job : list) needed[job] = true;
  }
  std::vector<int> order;
  for (int root = 0; root < std::ssize(needs); ++root) {
    if (needed[root]) continue;
    std::vector<std::pair<int, size_t>> path{{root, 0}};
    while (!path.empty()) {
      auto& [job, next] = path.back();
      if (next == needs[job].size()) {
        order.push_back(job);
        path.pop_back();
      } else if (const int need = needs[job][next++]; !visited[need]) {
        visited[need] = true;
        path.emplace_back(need, 0);
      }
    }
  }
  return order;
}

/// Always runs the ready job that adds the fewest live bytes.
std::vector<int> leastGrowthFirst(std::span<const Job> jobs, Sizes bytes, const Dependencies& needs) {
  std::vector<std::vector<int>> followers(jobs.size());
  std::vector<size_t> waitingFor(jobs.size());
  std::vector<int64_t> readsLeft(bytes.size());
  std::vector<bool> live(bytes.size());
  std::set<int> ready;
  for (int job = 0; job < std::ssize(jobs); ++job) {
    for (const int need : needs[job]) followers[need].push_back(job);
    for (const int buffer : jobs[job].reads) ++readsLeft[buffer];
    waitingFor[job] = needs[job].size();
    if (needs[job].empty()) ready.insert(job);
  }
  const auto growthOf = [&](int job) {
    int64_t growth = 0;
    for (const int buffer : jobs[job].writes) growth += live[buffer] || readsLeft[buffer] == 0 ? 0 : bytes[buffer];
    for (const int buffer : jobs[job].reads) growth -= readsLeft[buffer] == 1 ? bytes[buffer] : 0;
    return growth;
  };
  std::vector<int> order;
  while (!ready.empty()) {
    const auto end = std::ranges::next(ready.begin(), kCandidates, ready.end());
    const int job = ready.extract(std::ranges::min_element(ready.begin(), end, {}, growthOf)).value();
    order.push_back(job);
    for (const int buffer : jobs[job].writes) live[buffer] = true;
    for (const int buffer : jobs[job].reads) --readsLeft[buffer];
    for (const int follower : followers[job]) {
      if (--waitingFor[follower] == 0) ready.insert(follower);
    }
  }
  return order;
}

}  // namespace

std::vector<int> schedule(std::span<const Job> jobs, Sizes bytes) {
  const Dependencies needs = dependenciesOf(jobs, bytes.size());
  std::vector<int> given(jobs.size());
  std::iota(given.begin(), given.end(), 0);
  const auto peakOf = [&](const std::vector<int>& order) {
    std::vector<Job> ordered;
    ordered.reserve(order.size());
    for (const int job : order) ordered.push_back(jobs[job]);
    return peakBytes(lifetimesOf(ordered, bytes.size()), bytes);
  };
  return std::ranges::min({given, onDemand(needs), leastGrowthFirst(jobs, bytes, needs)}, {}, peakOf);
}

}  // namespace willow::plan
