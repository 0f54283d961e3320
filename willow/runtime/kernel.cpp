#include "willow/runtime/kernel.hpp"

#include <algorithm>

#include "willow/interruption.hpp"
#include "willow/runtime/interruption.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/memory.hpp"

namespace willow::runtime {
namespace {

/// What the threads need to run a phase, with no pointer to the caller's stack.
struct Call {
  const Phase* phase;
  /// Null if nothing can interrupt the run.
  const RunOptions* options;
  std::byte* shared;
  std::byte* scratch;
  int64_t scratchStride;
  size_t inputs, outputs;
  std::array<void*, kMaxOperands> operands;

  void operator()(int64_t task, int member) const {
    if (options) throwIfInterrupted(*options);
    phase->run(
        task,
        {{operands.data(), inputs}, {operands.data() + inputs, outputs}, shared, scratch + member * scratchStride});
  }
};

}  // namespace

int64_t Kernel::membersOf(int threads) const {
  int64_t atOnce = 0;
  for (const Phase& phase : phases) atOnce = std::max(atOnce, std::min<int64_t>(phase.tasks, threads));
  return atOnce;
}

int64_t Kernel::workspaceBytes(int threads) const {
  return checkedAdd(roundUp(sharedBytes, kAlignment),
                    checkedMultiply(membersOf(threads), roundUp(scratchBytes, kAlignment)));
}

Workspace Kernel::workspaceIn(std::byte* block) const {
  return {block, block + roundUp(sharedBytes, kAlignment), roundUp(scratchBytes, kAlignment)};
}

void Kernel::run(Team& team, std::span<void* const> inputs, std::span<void* const> outputs, const Workspace& workspace,
                 const RunOptions& options) const {
  if (inputs.size() + outputs.size() > kMaxOperands) fail("a kernel has more than {} operands", kMaxOperands);
  Call call{nullptr,
            canInterrupt(options) ? &options : nullptr,
            workspace.shared,
            workspace.scratch,
            workspace.scratchStride,
            inputs.size(),
            outputs.size()};
  std::ranges::copy(outputs, std::ranges::copy(inputs, call.operands.begin()).out);
  for (const Phase& phase : phases) {
    InterruptionCheck::poll();
    call.phase = &phase;
    team.run(phase.tasks, call);
  }
}

}  // namespace willow::runtime
