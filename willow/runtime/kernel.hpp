// The contract between the executor, which owns threads and memory, and the serial functions that it runs.
#pragma once

#include <functional>
#include <vector>

#include "willow/engine.hpp"
#include "willow/ir/attributes.hpp"
#include "willow/runtime/dim_values.hpp"
#include "willow/support/thread_pool.hpp"
#include "willow/support/view.hpp"

namespace willow::runtime {

/// The inputs and outputs of one step.
inline constexpr size_t kMaxOperands = 22;

/// A step at concrete sizes. The views have no data yet, and at least one output has elements.
struct KernelRequest {
  /// They outlive the request but not the kernel, and `values` gives the values of their dimensions.
  const ir::Attributes& attributes;
  DimValues& values;
  std::vector<View> inputs;
  std::vector<View> outputs;
  /// May steer how the work is cut into tasks, but never the arithmetic.
  int threads = 1;
};

/// The memory that one task sees.
struct Frame {
  std::span<void* const> inputs;
  std::span<void* const> outputs;
  /// Common to all tasks and phases of the step.
  std::byte* shared = nullptr;
  /// The task's own.
  std::byte* scratch = nullptr;
};

/// Tasks that may run in any order, and at once. They allocate nothing.
struct Phase {
  int64_t tasks = 1;
  std::function<void(int64_t task, const Frame& frame)> run;
};

struct Workspace {
  std::byte* shared = nullptr;
  /// That of the team's first member, and how far on each other's is.
  std::byte* scratch = nullptr;
  int64_t scratchStride = 0;
};

struct Kernel {
  /// There is a barrier after each.
  std::vector<Phase> phases;
  int64_t scratchBytes = 0;
  int64_t sharedBytes = 0;

  /// How many tasks can run at once.
  int64_t membersOf(int threads) const;
  /// For a block of its own, which has the shared bytes and then each member's scratch.
  int64_t workspaceBytes(int threads) const;
  Workspace workspaceIn(std::byte* block) const;

  void run(Team& team, std::span<void* const> inputs, std::span<void* const> outputs, const Workspace& workspace,
           const RunOptions& options = {}) const;
};

using KernelFactory = std::function<Kernel(std::string_view name, const KernelRequest& request)>;

}  // namespace willow::runtime
