// Counting cycles, from the steps that run and the messages in them.
#pragma once

#include <vector>

#include "willow/device_sim/access.hpp"

namespace willow::sim {

struct PhaseCycles {
  int64_t compute = 0;
  int64_t exchange = 0;
  int64_t sync = 0;

  int64_t total() const { return compute + exchange + sync; }
};

/// One batch, on the chips alone.
struct Timing {
  int64_t cycles = 0;
  /// What each further batch adds if every chip starts on it as soon as it is free.
  int64_t pipelinedCycles = 0;
  std::vector<PhaseCycles> layers;
  /// The cycles that each chip, and each tile's compute, is busy for.
  std::vector<int64_t> chipCycles;
  std::vector<int64_t> tileComputeCycles;
  int64_t exchangedBytes = 0;
  /// To and from the host: for each batch, and once for the weights.
  int64_t hostBytes = 0;
  int64_t loadBytes = 0;
};

/// `trace` is the numbers of the steps that ran, in order.
Timing timeSteps(const ProgramT& program, std::span<const Access> patterns, std::span<const int> trace);

/// Calls `body(tile, call, addresses)` for the vertices of a compute step.
template <class Body>
void forEachVertex(const ProgramT& program, const StepT& step, const Body& body) {
  for (std::span<const int> rest = step.vertices; rest.size() >= 2;) {
    const size_t operands = std::min(program.calls.at(rest[1])->patterns.size(), rest.size() - 2);
    body(rest[0], rest[1], rest.subspan(2, operands));
    rest = rest.subspan(2 + operands);
  }
}

}  // namespace willow::sim
