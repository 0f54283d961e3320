// What the scheduler and the memory planner know of a program: which buffers each of its jobs touches.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace willow::plan {

/// Jobs run one after another, with a barrier between them. Several jobs may each write a part of one buffer.
struct Job {
  std::vector<int> reads;
  std::vector<int> writes;
  /// Those of `reads` that have the size of `writes[0]`, and whose memory that may take if nothing reads them later.
  std::vector<int> mayOverwrite;
};

/// The bytes of each buffer.
using Sizes = std::span<const int64_t>;

/// The first and the last job that touch a buffer. `first` is -1 if none does.
struct Lifetime {
  int first = -1;
  int last = -1;
};

std::vector<Lifetime> lifetimesOf(std::span<const Job> jobs, size_t buffers);

/// The most bytes that are live at once, which no arena can go below.
int64_t peakBytes(std::span<const Lifetime> lifetimes, Sizes bytes);

}  // namespace willow::plan
