#include "willow/runtime/executor.hpp"

#include <algorithm>
#include <chrono>

#include "willow/support/fail.hpp"
#include "willow/support/log.hpp"
#include "willow/support/memory.hpp"

namespace willow::runtime {
namespace {

/// A binding holds about a kilobyte for each step.
constexpr size_t kMaxBindings = 32;
/// An arena shrinks when this many runs in a row have needed less than a quarter of it.
constexpr int kOversizedRunsKept = 3;
/// One that a burst of callers left behind is given back when this many runs have done without it.
constexpr int64_t kIdleRunsKept = 256;

/// Logs how long a step took, at the trace level.
class StepTimer {
 public:
  void start() {
    if (enabled_) start_ = Clock::now();
  }
  void stop(const Step& step) {
    if (enabled_) times_.emplace_back(&step, Clock::now() - start_);
  }
  /// Logging as the steps go would let the workers fall asleep.
  void log() const {
    for (const auto& [step, time] : times_) {
      writeLog(LogLevel::Trace, fmt::format("{:.1f} us {} {} -> {} {}", time.count(), step->kernel,
                                            step->inputs.empty() ? "" : step->inputs[0].type.describe(),
                                            step->outputs[0].type.describe(), step->origin.describe()));
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool enabled_ = logs(LogLevel::Trace);
  Clock::time_point start_;
  std::vector<std::pair<const Step*, std::chrono::duration<double, std::micro>>> times_;
};

}  // namespace

void Executor::Arena::fit(int64_t needed, int threads) {
  needed = std::max(needed, reservedBytes);
  oversizedRuns = needed < bytes / 4 ? oversizedRuns + 1 : 0;
  if (needed <= bytes && oversizedRuns < kOversizedRunsKept) return;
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
    : program_(program), kernels_(std::move(kernels)), threads_(threads) {
  for (const ir::RecipePtr& weight : program.weights) weights_.push_back(weight->evaluate());
}

std::shared_ptr<const Binding> Executor::bindingFor(SymbolValues symbols) const {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find_if(
      bindings_, [&](const auto& binding) { return std::ranges::equal(binding->symbols, symbols); });
  if (found != bindings_.end()) {
    bindings_.splice(bindings_.begin(), bindings_, found);
    return bindings_.front();
  }
  lock.unlock();
  auto binding = std::make_shared<const Binding>(bind(program_, kernels_, symbols, threads_));
  lock.lock();
  bindings_.push_front(binding);
  if (bindings_.size() > kMaxBindings) bindings_.pop_back();
  return binding;
}

void Executor::warmUp(SymbolValues symbols) const {
  const int64_t needed = bindingFor(symbols)->memory.arenaBytes;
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
  arena->fit(binding->memory.arenaBytes, threads_);
  const auto startOf = [&](const Binding::Address& address) -> void* {
    switch (address.space) {
      case Operand::Space::Input: return inputs[address.buffer]->data();
      case Operand::Space::Output: return outputs[address.buffer]->data();
      case Operand::Space::Weight: return weights_[address.buffer].data();
      default: return arena->memory.get();
    }
  };

  Team team(threads_);
  StepTimer timer;
  SmallVector<void*, kMaxOperands> pointers;
  for (size_t i = 0; i < program_.steps.size(); ++i) {
    const Step& step = program_.steps[i];
    const Binding::BoundStep& bound = binding->steps[i];
    pointers.clear();
    for (const Binding::Address& address : bound.operands) {
      pointers.push_back(static_cast<std::byte*>(startOf(address)) + address.offset);
    }
    const std::span<void* const> all(pointers.data(), pointers.size());
    timer.start();
    withPlace([&] { return fmt::format("{} ({})", step.origin.describe(), step.kernel); },
              [&] {
                bound.kernel.run(team, all.first(step.inputs.size()), all.subspan(step.inputs.size()),
                                 arena->memory.get() + bound.workspaceOffset, options);
              });
    timer.stop(step);
  }
  timer.log();
}

}  // namespace willow::runtime
