// A program at concrete sizes: its kernels, and where each operand lies.
#pragma once

#include "willow/runtime/kernel.hpp"
#include "willow/runtime/target.hpp"

namespace willow::runtime {

struct Binding {
  struct Address {
    Operand::Space space;
    int buffer;
    /// In bytes: from the buffer's start, or for the arena's buffers from the arena's.
    int64_t offset;
  };

  struct BoundStep {
    Kernel kernel;
    /// The inputs, then the outputs.
    std::vector<Address> operands;
    int64_t workspaceOffset = 0;
  };

  std::vector<int64_t> symbols;
  /// One for each of the program's.
  std::vector<BoundStep> steps;
  MemoryUse memory;
};

/// Every placement passes the independent check before it is used.
Binding bind(const Program& program, const KernelFactory& kernels, SymbolValues symbols, int threads);

/// Orders the steps for low peak memory, and plans the arena at the symbols' examples.
void scheduleAndPlan(Program& program, const KernelFactory& kernels, const ir::Symbols& symbols);

}  // namespace willow::runtime
