#include "willow/plan/memory_plan.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <tuple>

#include "willow/support/extents.hpp"

namespace willow::plan {
namespace {

/// The search repacks at most this often, and less often where that would place more buffers than the second figure.
constexpr int64_t kMaxAttempts = 200;
constexpr int64_t kMaxPlacements = 200'000;

std::vector<int> findHosts(std::span<const Job> jobs, size_t buffers) {
  const std::vector<Lifetime> lifetimes = lifetimesOf(jobs, buffers);
  std::vector<int> hosts(buffers);
  std::iota(hosts.begin(), hosts.end(), 0);
  for (int job = 0; job < std::ssize(jobs); ++job) {
    const auto& [reads, writes, mayOverwrite] = jobs[job];
    const auto dying = std::ranges::find(mayOverwrite, job, [&](int buffer) { return lifetimes[buffer].last; });
    if (dying != mayOverwrite.end() && lifetimes[writes[0]].first == job) hosts[writes[0]] = hosts[*dying];
  }
  return hosts;
}

/// A host lives as long as its last guest, and guests have no lifetime of their own.
std::vector<Lifetime> hostLifetimes(std::span<const Job> jobs, const std::vector<int>& hosts) {
  std::vector<Lifetime> lifetimes = lifetimesOf(jobs, hosts.size());
  for (int buffer = 0; buffer < std::ssize(hosts); ++buffer) {
    if (hosts[buffer] == buffer) continue;
    lifetimes[hosts[buffer]].last = std::max(lifetimes[hosts[buffer]].last, lifetimes[buffer].last);
    lifetimes[buffer] = {};
  }
  return lifetimes;
}

/// For each buffer, those that are live at the same time. `byBirth` is sorted by first use.
std::vector<std::vector<int>> findRivals(const std::vector<int>& byBirth, const std::vector<Lifetime>& lifetimes) {
  std::vector<std::vector<int>> rivals(lifetimes.size());
  std::vector<int> live;
  for (const int buffer : byBirth) {
    std::erase_if(live, [&](int other) { return lifetimes[other].last < lifetimes[buffer].first; });
    for (const int other : live) rivals[other].push_back(buffer);
    rivals[buffer] = live;
    live.push_back(buffer);
  }
  return rivals;
}

struct Packing {
  std::vector<int> sequence;
  std::vector<int64_t> offsets;
  int64_t height = 0;
  /// Where in the sequence the first buffer that reaches that height is.
  size_t highest = 0;
};

/// Gives each buffer in turn the lowest gap that it fits.
Packing packInSequence(std::vector<int> sequence, const std::vector<std::vector<int>>& rivals, Sizes bytes) {
  Packing packing{std::move(sequence), std::vector<int64_t>(bytes.size(), -1)};
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (size_t i = 0; i < packing.sequence.size(); ++i) {
    const int buffer = packing.sequence[i];
    taken.clear();
    for (const int rival : rivals[buffer]) {
      if (const int64_t start = packing.offsets[rival]; start >= 0) taken.emplace_back(start, start + bytes[rival]);
    }
    std::ranges::sort(taken);
    int64_t offset = 0;
    for (const auto& [start, end] : taken) {
      if (start - offset >= bytes[buffer]) break;
      offset = std::max(offset, end);
    }
    packing.offsets[buffer] = offset;
    if (const int64_t top = checkedAdd(offset, bytes[buffer]); top > packing.height) {
      packing.height = top;
      packing.highest = i;
    }
  }
  return packing;
}

/// Starts with the largest first. The buffer that sticks out was placed too late, so each retry moves it ahead of one
/// of the rivals that took its room.
Packing searchPacking(std::vector<int> sequence, const std::vector<std::vector<int>>& rivals, Sizes bytes,
                      int64_t goal) {
  const int64_t attempts = std::min(kMaxAttempts, kMaxPlacements / (std::ssize(sequence) + 1));
  std::ranges::stable_sort(sequence, std::greater(), [&](int buffer) { return bytes[buffer]; });
  Packing best = packInSequence(sequence, rivals, bytes), current = best;
  std::minstd_rand random;  // NOLINT(cert-msc51-cpp): compiling is deterministic
  for (int64_t attempt = 0; attempt < attempts && best.height > goal; ++attempt) {
    sequence = current.sequence;
    const auto late = sequence.begin() + static_cast<int64_t>(current.highest);
    const std::vector<int>& others = rivals[*late];
    const auto target = std::find(sequence.begin(), late, others[random() % others.size()]);
    std::rotate(target, late, late + 1);
    current = packInSequence(sequence, rivals, bytes);
    if (current.height < best.height) best = current;
  }
  return best;
}

}  // namespace

MemoryPlan planMemory(std::span<const Job> jobs, Sizes bytes, int64_t enoughBytes) {
  MemoryPlan plan{findHosts(jobs, bytes.size())};
  const std::vector<Lifetime> lifetimes = hostLifetimes(jobs, plan.hosts);
  for (int buffer = 0; buffer < std::ssize(bytes); ++buffer) {
    if (lifetimes[buffer].first >= 0) plan.order.push_back(buffer);
  }
  std::ranges::stable_sort(plan.order, {}, [&](int buffer) { return lifetimes[buffer].first; });
  plan.below = findRivals(plan.order, lifetimes);

  const int64_t bound = peakBytes(lifetimes, bytes);
  const Packing packing = searchPacking(plan.order, plan.below, bytes, std::max(enoughBytes, bound + bound / 50));
  const auto levelOf = [&](int buffer) { return std::tuple(packing.offsets[buffer], bytes[buffer], buffer); };
  std::ranges::sort(plan.order, {}, levelOf);
  for (const int buffer : plan.order) {
    std::erase_if(plan.below[buffer], [&](int rival) { return levelOf(rival) > levelOf(buffer); });
  }
  return plan;
}

Placement place(const MemoryPlan& plan, std::span<const Job> jobs, Sizes bytes) {
  Placement placement{std::vector<int64_t>(bytes.size())};
  std::vector<int64_t>& offsets = placement.offsets;
  for (const int buffer : plan.order) {
    for (const int lower : plan.below[buffer])
      offsets[buffer] = std::max(offsets[buffer], offsets[lower] + bytes[lower]);
    placement.arenaBytes = std::max(placement.arenaBytes, checkedAdd(offsets[buffer], bytes[buffer]));
  }
  for (size_t buffer = 0; buffer < offsets.size(); ++buffer) offsets[buffer] = offsets[plan.hosts[buffer]];
  placement.lowerBoundBytes = peakBytes(hostLifetimes(jobs, plan.hosts), bytes);
  return placement;
}

}  // namespace willow::plan
