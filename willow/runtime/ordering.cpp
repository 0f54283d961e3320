#include "willow/runtime/ordering.hpp"

#include <map>
#include <utility>

#include "willow/plan/schedule.hpp"
#include "willow/runtime/binding.hpp"

namespace willow::runtime {
namespace {

/// Scratch grows with the thread count, on which a program may not depend. Its plan is made for this many.
constexpr int kPlannedThreads = 2;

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

/// Covers all that a KernelRequest is made from.
Hash signatureOf(const Step& step) {
  Hash hash = step.attributes.hash().then(step.kernel).then(std::ssize(step.inputs));
  for (const auto* operands : {&step.inputs, &step.outputs}) {
    for (const Operand& operand : *operands) hash = hash.then(operand.type.toString()).then(toString(operand.strides));
  }
  return hash;
}

void findTwins(Program& program) {
  std::map<Hash, int> firstSteps;
  for (int i = 0; i < std::ssize(program.steps); ++i) {
    Step& step = program.steps[i];
    if (!step.bodies.empty()) continue;
    const auto [first, isNew] = firstSteps.emplace(signatureOf(step), i);
    if (!isNew) step.twin = first->second;
  }
}

}  // namespace

void scheduleAndPlan(Program& program, const KernelFactory& kernels, const ir::Symbols& symbols) {
  const Binder asGiven(program, kernels);
  Binding unused;
  const std::vector<int64_t> examples = ir::examplesOf(symbols.all());
  DimValues values(examples);
  std::vector<int64_t> bytes = asGiven.measure(values, kPlannedThreads, unused), bytesAsGiven = bytes;
  std::vector<plan::Job> jobs = asGiven.jobs();
  addOutputBuffers(program, jobs, bytesAsGiven);

  std::vector<Step> given = std::exchange(program.steps, {});
  const size_t firstScratch = program.arenaBufferBytes.size();
  for (const int step : plan::schedule(jobs, bytesAsGiven)) {
    bytes[firstScratch + program.steps.size()] = bytesAsGiven[firstScratch + step];
    program.steps.push_back(std::move(given[step]));
  }
  findTwins(program);
  program.memoryPlan = plan::planMemory(Binder(program, kernels).jobs(), bytes);
}

}  // namespace willow::runtime
