// Running a binding's steps one after another, and the bodies of its branches and loops.
#pragma once

#include "willow/runtime/binding.hpp"

namespace willow::runtime {

struct RunMemory {
  std::span<void* const> inputs;
  std::span<void* const> outputs;
  std::byte* arena = nullptr;
};

/// At the trace level, it logs how long each step took.
void runSteps(const Binder& binder, const Binding& binding, const RunMemory& memory, Team& team,
              const RunOptions& options);

}  // namespace willow::runtime
