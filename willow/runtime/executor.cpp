#include "willow/runtime/executor.hpp"

#include <algorithm>

#include "willow/runtime/step_loop.hpp"
#include "willow/support/memory.hpp"

namespace willow::runtime {
namespace {

/// A binding holds about a kilobyte for each step.
constexpr size_t kMaxBindings = 32;
/// An arena shrinks when this many runs in a row have needed less than a quarter of it.
constexpr int kOversizedRunsKept = 3;
/// Fresh pages take a small model's run to bring in. So an arena of up to this size never shrinks, and grows by half.
constexpr int64_t kSmallArenaBytes = 32 << 20;
/// One that a burst of callers left behind is given back when this many runs have done without it.
constexpr int64_t kIdleRunsKept = 256;

}  // namespace

void Executor::Arena::fit(int64_t needed, int threads) {
  needed = std::max(needed, reservedBytes);
  oversizedRuns = needed < bytes / 4 && bytes > kSmallArenaBytes ? oversizedRuns + 1 : 0;
  if (needed <= bytes && oversizedRuns < kOversizedRunsKept) return;
  needed = std::max(needed, needed > bytes ? std::min(bytes + bytes / 2, kSmallArenaBytes) : 0);
  memory.reset();
  bytes = oversizedRuns = 0;
  memory = allocatePages(needed, threads);
  bytes = needed;
}

/// Takes an idle arena, or a new one, until the end of a run. Moving list nodes allocates nothing.
class Executor::ArenaLoan {
 public:
  explicit ArenaLoan(const Executor& executor) : executor_(executor) {
    const std::lock_guard lock(executor.mutex_);
    if (executor.idleArenas_.empty()) executor.idleArenas_.emplace_back();
    held_.splice(held_.begin(), executor.idleArenas_, executor.idleArenas_.begin());
    held_.front().lastRun = ++executor.runs_;
    std::list<Arena>& idle = executor.idleArenas_;
    if (!idle.empty() && executor.runs_ - idle.back().lastRun > kIdleRunsKept) idle.pop_back();
  }
  ~ArenaLoan() {
    const std::lock_guard lock(executor_.mutex_);
    executor_.idleArenas_.splice(executor_.idleArenas_.begin(), held_);
  }
  ArenaLoan(const ArenaLoan&) = delete;
  ArenaLoan& operator=(const ArenaLoan&) = delete;

  Arena* operator->() { return &held_.front(); }

 private:
  const Executor& executor_;
  std::list<Arena> held_;
};

Executor::Executor(const Program& program, KernelFactory kernels, int threads)
    : binder_(program, std::move(kernels), threads), threads_(threads) {
  binder_.loadWeights();
}

std::shared_ptr<const Binding> Executor::bindingFor(SymbolValues symbols) const {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find_if(
      bindings_, [&](const auto& binding) { return std::ranges::equal(binding->symbols, symbols); });
  if (found != bindings_.end()) {
    bindings_.splice(bindings_.begin(), bindings_, found);
    return bindings_.front();
  }
  const std::shared_ptr<const Binding> recent = bindings_.empty() ? nullptr : bindings_.front();
  lock.unlock();
  auto binding = std::make_shared<const Binding>(binder_.bind(symbols, recent.get()));
  lock.lock();
  bindings_.push_front(binding);
  if (bindings_.size() > kMaxBindings) bindings_.pop_back();
  return binding;
}

void Executor::warmUp(SymbolValues symbols) const {
  const int64_t needed = bindingFor(symbols)->memory().arenaBytes;
  ArenaLoan arena(*this);
  arena->reservedBytes = std::max(arena->reservedBytes, needed);
  arena->fit(needed, threads_);
  // This starts the workers.
  Team(threads_).run(threads_, [](int64_t, int) {});
}

void Executor::run(SymbolValues symbols, std::span<const Tensor* const> inputs, std::span<const Tensor* const> outputs,
                   const RunOptions& options) const {
  const std::shared_ptr<const Binding> binding = bindingFor(symbols);
  ArenaLoan arena(*this);
  arena->fit(binding->memory().arenaBytes, threads_);
  SmallVector<void*, 256> pointers;
  for (const auto& tensors : {inputs, outputs}) {
    for (const Tensor* tensor : tensors) pointers.push_back(tensor->data());
  }
  const std::span<void* const> all(pointers.data(), pointers.size());
  Team team(threads_);
  runSteps(binder_, *binding, {all.first(inputs.size()), all.subspan(inputs.size()), arena->memory.get()}, team,
           options);
}

}  // namespace willow::runtime
