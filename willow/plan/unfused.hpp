// The memory that a graph would need with no compiler: the figure that a plan is compared with.
#pragma once

#include "willow/ir/graph.hpp"
#include "willow/plan/job.hpp"

namespace willow::plan {

/// Each node as a job, in the graph's order, with a buffer for each value that is not an input, output or constant.
struct UnfusedMemory {
  std::vector<Lifetime> lifetimes;
  ir::Dims bytes;

  static UnfusedMemory of(const ir::Graph& graph);
  int64_t peakBytes(std::span<const int64_t> symbols) const {
    return plan::peakBytes(lifetimes, ir::evaluate(bytes, symbols));
  }
};

/// The bytes of a dense tensor of that type.
ir::Dim bytesOf(const ir::Type& type);

}  // namespace willow::plan
