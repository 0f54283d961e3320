#include "willow/runtime/kernel.hpp"

#include <algorithm>

#include "willow/support/memory.hpp"

namespace willow::runtime {

int64_t Kernel::workspaceBytes(int threads) const {
  int64_t atOnce = 0;
  for (const Phase& phase : phases) atOnce = std::max(atOnce, std::min<int64_t>(phase.tasks, threads));
  return checkedAdd(roundUp(sharedBytes, kAlignment), checkedMultiply(atOnce, roundUp(scratchBytes, kAlignment)));
}

void Kernel::run(Team& team, std::span<void* const> inputs, std::span<void* const> outputs,
                 std::byte* workspace) const {
  const Frame first{inputs, outputs, workspace, workspace + roundUp(sharedBytes, kAlignment)};
  for (const Phase& phase : phases) {
    team.run(phase.tasks, [&phase, first, stride = roundUp(scratchBytes, kAlignment)](int64_t task, int member) {
      Frame frame = first;
      frame.scratch += member * stride;
      phase.run(task, frame);
    });
  }
}

}  // namespace willow::runtime
