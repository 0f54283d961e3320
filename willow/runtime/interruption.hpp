// Stopping a run.
#pragma once

#include "willow/engine.hpp"
#include "willow/interruption.hpp"

namespace willow::runtime {

inline bool canInterrupt(const RunOptions& options) { return options.stop.stop_possible() || options.deadline; }

inline void throwIfInterrupted(const RunOptions& options) {
  InterruptionCheck::poll();
  if (options.stop.stop_requested()) throw Cancelled("the run was cancelled");
  if (options.deadline && std::chrono::steady_clock::now() >= *options.deadline) {
    throw DeadlineExceeded("the run passed its deadline");
  }
}

}  // namespace willow::runtime
