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
    : binder_(program, std::move(kernels)), threads_(threads) {
  binder_.loadWeights();
}

std::shared_ptr<Executor::Bound> Executor::bindingFor(SymbolValues symbols) const {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find_if(
      bindings_, [&](const auto& bound) { return std::ranges::equal(bound->binding.symbols, symbols); });
  if (found != bindings_.end()) {
    bindings_.splice(bindings_.begin(), bindings_, found);
    return bindings_.front();
  }
  const std::shared_ptr<const Bound> recent = bindings_.empty() ? nullptr : bindings_.front();
  lock.unlock();
  auto bound = std::make_shared<Bound>();
  Team team(threads_);
  bound->binding = binder_.bind(symbols, threads_, recent ? &recent->binding : nullptr, &team);
  lock.lock();
  bindings_.push_front(bound);
  if (bindings_.size() > kMaxBindings) bindings_.pop_back();
  return bound;
}

std::vector<PlacedBuffer> Executor::buffers(SymbolValues symbols) const {
  const std::shared_ptr<const ArenaLayout> arena = bindingFor(symbols)->binding.arena;
  const std::vector<plan::Lifetime> lifetimes = plan::lifetimesOf(binder_.jobs(), arena->bytes.size());
  std::vector<PlacedBuffer> placed;
  for (size_t i = 0; i < lifetimes.size(); ++i) {
    if (lifetimes[i].first >= 0 && arena->bytes[i] > 0)
      placed.push_back({arena->placement.offsets[i], arena->bytes[i], lifetimes[i]});
  }
  return placed;
}

void Executor::warmUp(SymbolValues symbols) const {
  const int64_t needed = memoryUse(symbols).arenaBytes;
  ArenaLoan arena(*this);
  arena->reservedBytes = std::max(arena->reservedBytes, needed);
  arena->fit(needed, threads_);
  // This starts the workers.
  Team(threads_).run(threads_, [](int64_t, int) {});
}

void Executor::run(SymbolValues symbols, std::span<const Tensor* const> inputs, std::span<const Tensor* const> outputs,
                   const RunOptions& options) const {
  const std::shared_ptr<Bound> bound = bindingFor(symbols);
  const Binding& binding = bound->binding;
  ArenaLoan arena(*this);
  arena->fit(binding.memory().arenaBytes, threads_);
  SmallVector<void*, 256> pointers;
  for (const auto& tensors : {inputs, outputs}) {
    for (const Tensor* tensor : tensors) pointers.push_back(tensor->data());
  }
  const std::span<void* const> all(pointers.data(), pointers.size());
  const auto runWith = [&](int threads) {
    Team team(threads);
    runSteps(binder_, binding, {all.first(inputs.size()), all.subspan(inputs.size()), arena->memory.get()}, team,
             options);
  };
  if (!binding.sharesWork || bound->paced.test_and_set()) return runWith(threads_);
  const std::unique_ptr<std::atomic_flag, decltype([](std::atomic_flag* flag) { flag->clear(); })> release(
      &bound->paced);
  const auto start = std::chrono::steady_clock::now();
  runWith(bound->pace.goesAlone() ? 1 : threads_);
  bound->pace.record(std::chrono::steady_clock::now() - start);
}

}  // namespace willow::runtime
