#include "willow/runtime/step_loop.hpp"

#include <cstring>
#include <utility>

#include "willow/ir/ops.hpp"
#include "willow/runtime/bands.hpp"
#include "willow/runtime/interruption.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/log.hpp"

namespace willow::runtime {
namespace {

using Pointers = SmallVector<void*, 2 * kMaxOperands>;

std::span<void* const> spanOf(const Pointers& pointers) { return {pointers.data(), pointers.size()}; }

thread_local const StepObserver::Observe* activeObserver = nullptr;

/// Keeps how long each kernel took, at the trace level or for an observer.
class StepTimer {
 public:
  void start() {
    if (enabled_) start_ = Clock::now();
  }

  void stop(const Step& step) {
    if (enabled_) times_.push_back({&step, Clock::now() - start_});
  }

  /// Telling as the steps go would let the workers fall asleep.
  void tell(SymbolValues symbols) const {
    if (!enabled_) return;
    if (activeObserver) {
      (*activeObserver)(times_, symbols);
      return;
    }
    for (const auto& [step, time] : times_) {
      writeLog(LogLevel::Trace,
               fmt::format("{:.1f} us {} {} -> {} {}", std::chrono::duration<double, std::micro>(time).count(),
                           step->kernel, step->inputs.empty() ? "" : step->inputs[0].type.describe(),
                           step->outputs[0].type.describe(), step->origin.describe()));
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool enabled_ = activeObserver || logs(LogLevel::Trace);
  Clock::time_point start_;
  std::vector<StepTime> times_;
};

bool holds(const void* condition) { return *static_cast<const uint8_t*>(condition) != 0; }

class StepLoop {
 public:
  StepLoop(Team& team, const RunOptions& options) : team_(team), options_(options) {}

  void run(const Binder& binder, const Binding& binding, const RunMemory& memory) {
    const Binding::Address* address = binding.operands.data();
    const Binding::BoundStep* bound = binding.steps.data();
    Pointers pointers;
    for (const Step& step : binder.program().steps) {
      pointers.resize(step.inputs.size() + step.outputs.size(), boost::container::default_init);
      for (void*& pointer : pointers) pointer = binder.locate(*address++, memory);
      const auto [work, workspaceOffset] = *bound++;
      const RunMemory own{spanOf(pointers).first(step.inputs.size()), spanOf(pointers).subspan(step.inputs.size()),
                          memory.arena + workspaceOffset};
      if (const Kernel* kernel = binding.kernelOf(step, work)) {
        runKernel(step, *kernel, own, binding.workspaceOf(*kernel, own.arena, memory.arena));
      } else if (step.kernel == kBandsKernel) {
        run(binder.bodiesOf(work)[0], binding.controlFlows[work].bodies[0], own);
      } else if (step.kernel == ir::op::Loop.name) {
        runLoop(binder.bodiesOf(work)[0], binding.controlFlows[work], own);
      } else {
        const size_t branch = holds(own.inputs[0]) ? 0 : 1;
        run(binder.bodiesOf(work)[branch], binding.controlFlows[work].bodies[branch],
            {own.inputs.subspan(1), own.outputs, own.arena});
      }
    }
  }

  const StepTimer& timer() const { return timer_; }

 private:
  void runKernel(const Step& step, const Kernel& kernel, const RunMemory& memory, const Workspace& workspace) {
    timer_.start();
    withPlace([&] { return fmt::format("{} ({})", step.origin.describe(), step.kernel); },
              [&] { kernel.run(team_, memory.inputs, memory.outputs, workspace, options_); });
    timer_.stop(step);
  }

  void runLoop(const Binder& body, const Binding::ControlFlow& loop, const RunMemory& memory) {
    bool goesOn = holds(memory.inputs[0]);
    Pointers inputs(memory.inputs.begin() + 1, memory.inputs.end()), outputs(1 + loop.carried.size(), &goesOn);
    const auto moveToResult = [&](size_t i) {
      if (inputs[i] != memory.outputs[i] && loop.carried[i].bytes > 0)
        std::memcpy(memory.outputs[i], inputs[i], loop.carried[i].bytes);
      inputs[i] = memory.outputs[i];
    };
    for (size_t i = 0; i < loop.carried.size(); ++i) {
      if (!loop.carried[i].spareOffset) moveToResult(i);
    }
    // The body writes `goesOn`, as its first output.
    for (bool toSpare = false; holds(outputs[0]); toSpare = !toSpare) {
      throwIfInterrupted(options_);
      for (size_t i = 0; i < loop.carried.size(); ++i) {
        const std::optional<int64_t>& spare = loop.carried[i].spareOffset;
        outputs[1 + i] = toSpare && spare ? memory.arena + *spare : memory.outputs[i];
      }
      run(body, loop.bodies[0], {spanOf(inputs), spanOf(outputs), memory.arena});
      std::copy(outputs.begin() + 1, outputs.end(), inputs.begin());
    }
    for (size_t i = 0; i < loop.carried.size(); ++i) moveToResult(i);
  }

  Team& team_;
  const RunOptions& options_;
  StepTimer timer_;
};

}  // namespace

StepObserver::StepObserver(Observe observe)
    : observe_(std::move(observe)), outer_(std::exchange(activeObserver, &observe_)) {}

StepObserver::~StepObserver() { activeObserver = outer_; }

void runSteps(const Binder& binder, const Binding& binding, const RunMemory& memory, Team& team,
              const RunOptions& options) {
  StepLoop loop(team, options);
  loop.run(binder, binding, memory);
  loop.timer().tell(binding.symbols);
}

}  // namespace willow::runtime
