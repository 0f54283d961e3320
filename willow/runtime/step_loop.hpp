// Running a binding's steps one after another, and the bodies of its branches and loops.
#pragma once

#include <chrono>

#include "willow/runtime/binding.hpp"

namespace willow::runtime {

/// One call of a step's kernel.
struct StepTime {
  const Step* step;
  std::chrono::steady_clock::duration time;
};

/// While it lives, the programs that this thread runs are timed. As each ends, `observe` gets its kernels' calls in
/// order, and its symbols. Both are valid only during that call.
class StepObserver {
 public:
  using Observe = std::function<void(std::span<const StepTime> calls, SymbolValues symbols)>;

  explicit StepObserver(Observe observe);
  ~StepObserver();
  StepObserver(const StepObserver&) = delete;
  StepObserver& operator=(const StepObserver&) = delete;

 private:
  Observe observe_;
  const Observe* outer_;
};

/// At the trace level, it logs how long each step took, unless an observer is told instead.
void runSteps(const Binder& binder, const Binding& binding, const RunMemory& memory, Team& team,
              const RunOptions& options);

}  // namespace willow::runtime
