#include "willow/runtime/binding.hpp"

#include <algorithm>
#include <utility>

#include "willow/plan/schedule.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/memory.hpp"

namespace willow::runtime {
namespace {

/// Scratch grows with the thread count, on which a program may not depend. Its plan is made for this many.
constexpr int kPlannedThreads = 2;
/// Sizes far from the examples can leave the stored plan loose. Past its lower bound by this fraction, they get their
/// own.
constexpr int64_t kToleratedWasteFraction = 25;

View viewOf(const Operand& operand, SymbolValues symbols) {
  View view{operand.type.element};
  for (const ir::Dim& size : operand.type.shape) view.shape.push_back(size.evaluate(symbols));
  for (const ir::Dim& stride : operand.strides) view.strides.push_back(stride.evaluate(symbols));
  return view;
}

Kernel kernelFor(const Step& step, const KernelFactory& kernels, SymbolValues symbols, int threads) {
  KernelRequest request{step.attributes.bound(symbols), {}, {}, threads};
  for (const Operand& input : step.inputs) request.inputs.push_back(viewOf(input, symbols));
  for (const Operand& output : step.outputs) request.outputs.push_back(viewOf(output, symbols));
  if (std::ranges::all_of(request.outputs, [](const View& view) { return view.size() == 0; })) return {};
  return withPlace([&] { return step.origin.describe(); }, [&] { return kernels(step.kernel, request); });
}

std::vector<plan::Job> jobsOf(const Program& program) {
  const auto inArena = [](const std::vector<Operand>& operands) {
    std::vector<int> buffers;
    for (const Operand& operand : operands) {
      if (operand.space == Operand::Space::Arena) buffers.push_back(operand.buffer);
    }
    return buffers;
  };
  std::vector<plan::Job> jobs;
  for (const Step& step : program.steps) {
    const auto scratch = static_cast<int>(program.arenaBufferBytes.size() + jobs.size());
    jobs.emplace_back(plan::Job{inArena(step.inputs), inArena(step.outputs), step.mayOverwrite})
        .writes.push_back(scratch);
  }
  return jobs;
}

/// The sizes of the arena's buffers and then of each step's scratch. Leaves the kernels in `steps`.
std::vector<int64_t> measure(const Program& program, const KernelFactory& kernels, SymbolValues symbols, int threads,
                             std::vector<Binding::BoundStep>& steps) {
  std::vector<int64_t> bytes = ir::evaluate(program.arenaBufferBytes, symbols);
  for (int64_t& size : bytes) size = checkedAdd(size, kAlignment - 1) / kAlignment * kAlignment;
  for (const Step& step : program.steps) {
    steps.push_back({kernelFor(step, kernels, symbols, threads)});
    bytes.push_back(steps.back().kernel.workspaceBytes(threads));
  }
  return bytes;
}

/// A step may also read back what an earlier one wrote to an output, so for ordering those are buffers too.
void addOutputBuffers(const Program& program, std::vector<plan::Job>& jobs, std::vector<int64_t>& bytes) {
  const size_t first = bytes.size();
  const auto add = [&](const std::vector<Operand>& operands, std::vector<int>& buffers) {
    for (const Operand& operand : operands) {
      if (operand.space != Operand::Space::Output) continue;
      buffers.push_back(static_cast<int>(first) + operand.buffer);
      bytes.resize(std::max<size_t>(bytes.size(), buffers.back() + 1));
    }
  };
  for (size_t i = 0; i < jobs.size(); ++i) {
    add(program.steps[i].inputs, jobs[i].reads);
    add(program.steps[i].outputs, jobs[i].writes);
  }
}

}  // namespace

Binding bind(const Program& program, const KernelFactory& kernels, SymbolValues symbols, int threads) {
  Binding binding{{symbols.begin(), symbols.end()}};
  const std::vector<int64_t> bytes = measure(program, kernels, symbols, threads, binding.steps);
  const std::vector<plan::Job> jobs = jobsOf(program);
  plan::Placement placement = plan::place(program.memoryPlan, jobs, bytes);
  if (placement.arenaBytes - placement.lowerBoundBytes > placement.lowerBoundBytes / kToleratedWasteFraction) {
    const plan::Placement fresh = plan::place(plan::planMemory(jobs, bytes), jobs, bytes);
    if (fresh.arenaBytes < placement.arenaBytes) placement = fresh;
  }
  plan::checkPlacement(jobs, bytes, placement);
  binding.memory = {placement.arenaBytes, placement.lowerBoundBytes};

  for (size_t i = 0; i < program.steps.size(); ++i) {
    Binding::BoundStep& bound = binding.steps[i];
    bound.workspaceOffset = placement.offsets[program.arenaBufferBytes.size() + i];
    for (const auto* operands : {&program.steps[i].inputs, &program.steps[i].outputs}) {
      for (const Operand& operand : *operands) {
        const int64_t start = operand.space == Operand::Space::Arena ? placement.offsets[operand.buffer] : 0;
        const int64_t offset = operand.offset.evaluate(symbols) * bitsOf(operand.type.element) / 8;
        bound.operands.push_back({operand.space, operand.buffer, start + offset});
      }
    }
  }
  return binding;
}

void scheduleAndPlan(Program& program, const KernelFactory& kernels, const ir::Symbols& symbols) {
  const std::vector<int64_t> examples = ir::examplesOf(symbols.all());
  std::vector<Binding::BoundStep> unused;
  std::vector<int64_t> bytes = measure(program, kernels, examples, kPlannedThreads, unused);

  std::vector<plan::Job> jobs = jobsOf(program);
  std::vector<int64_t> bytesAsGiven = bytes;
  addOutputBuffers(program, jobs, bytesAsGiven);
  std::vector<Step> given = std::exchange(program.steps, {});
  const size_t firstScratch = program.arenaBufferBytes.size();
  for (const int step : plan::schedule(jobs, bytesAsGiven)) {
    bytes[firstScratch + program.steps.size()] = bytesAsGiven[firstScratch + step];
    program.steps.push_back(std::move(given[step]));
  }
  program.memoryPlan = plan::planMemory(jobsOf(program), bytes);
}

}  // namespace willow::runtime
