#include "willow/runtime/binding.hpp"

#include <algorithm>
#include <utility>

#include "willow/ir/ops.hpp"
#include "willow/plan/unfused.hpp"
#include "willow/runtime/bands.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/memory.hpp"

namespace willow::runtime {
namespace {

/// Sizes far from the examples can leave the stored plan loose. Past its lower bound by this fraction, they get their
/// own.
constexpr int64_t kToleratedWasteFraction = 25;
/// Planning takes about a millisecond, which is not worth spending on less waste than this.
constexpr int64_t kNegligibleWasteBytes = 4 << 20;

/// Larger scratch would not stay in a cache anyway, and is planned like any buffer.
constexpr int64_t kMostKeptScratchBytes = 2 << 20;

/// Fitting fewer steps than this takes less time than handing them out.
constexpr size_t kLeastSharedSteps = 16;

void addViews(const std::vector<Operand>& operands, DimValues& values, std::vector<View>& views) {
  views.reserve(operands.size());
  for (const Operand& operand : operands) {
    View& view = views.emplace_back();
    view.type = operand.type.element;
    for (const ir::Dim& size : operand.type.shape) view.shape.push_back(values(size));
    for (const ir::Dim& stride : operand.strides) view.strides.push_back(values(stride));
  }
}

int64_t aligned(int64_t bytes) { return checkedAdd(bytes, kAlignment - 1) / kAlignment * kAlignment; }

std::vector<int> buffersInArena(const std::vector<Operand>& operands) {
  std::vector<int> buffers;
  for (const Operand& operand : operands) {
    if (operand.space == Operand::Space::Arena) buffers.push_back(operand.buffer);
  }
  return buffers;
}

void addCarried(const Step& loop, DimValues& values, Binding::ControlFlow& flow) {
  for (int i = 0; i < std::ssize(loop.outputs); ++i) {
    Binding::ControlFlow::Carried& value = flow.carried.emplace_back();
    value.bytes = plan::bytesOf(loop.outputs[i].type).evaluate(values.symbols());
    // The body's first output is its condition.
    const auto continuesIt = [&](const Continuation& one) { return one.input == i && one.output == i + 1; };
    if (std::ranges::none_of(loop.bodies[0].continuations, continuesIt))
      value.spareOffset = std::exchange(flow.workspaceBytes, checkedAdd(flow.workspaceBytes, aligned(value.bytes)));
  }
}

}  // namespace

int64_t Binding::reserveFor(const Kernel& kernel, int threads) {
  sharesWork |= kernel.membersOf(threads) > 1;
  if (kernel.scratchBytes == 0 || kernel.scratchBytes > kMostKeptScratchBytes) return kernel.workspaceBytes(threads);
  scratchStride = std::max(scratchStride, aligned(kernel.scratchBytes));
  scratchMembers = std::max(scratchMembers, kernel.membersOf(threads));
  return aligned(kernel.sharedBytes);
}

Workspace Binding::workspaceOf(const Kernel& kernel, std::byte* ownBytes, std::byte* arenaStart) const {
  if (kernel.scratchBytes > kMostKeptScratchBytes) return kernel.workspaceIn(ownBytes);
  return {ownBytes, arenaStart + arena->placement.arenaBytes, scratchStride};
}

Binder::Binder(const Program& program, KernelFactory kernels) : program_(program), kernels_(std::move(kernels)) {
  for (const Step& step : program.steps) {
    const auto index = static_cast<int>(steps_.size());
    jobs_.push_back({buffersInArena(step.inputs), buffersInArena(step.outputs), step.mayOverwrite});
    jobs_.back().writes.push_back(static_cast<int>(program.arenaBufferBytes.size()) + index);
    operandCount_ += step.inputs.size() + step.outputs.size();
    const auto work = static_cast<int>(step.bodies.empty() ? originals_.size() - bodies_.size() : bodies_.size());
    steps_.push_back({step.twin >= 0 ? steps_.at(step.twin).work : work});
    if (step.twin < 0) originals_.push_back(index);
    if (!step.bodies.empty()) bodies_.emplace_back();
    for (const Program& body : step.bodies) bodies_.back().emplace_back(body, kernels_);
  }
}

void Binder::loadWeights() {
  for (const ir::RecipePtr& weight : program_.weights) weights_.push_back(weight->evaluate());
  for (std::vector<Binder>& bodies : bodies_) std::ranges::for_each(bodies, &Binder::loadWeights);
}

Kernel Binder::kernelFor(const Step& step, DimValues& values, int threads) const {
  KernelRequest request{step.attributes, values, {}, {}, threads};
  addViews(step.inputs, values, request.inputs);
  addViews(step.outputs, values, request.outputs);
  if (std::ranges::all_of(request.outputs, [](const View& view) { return view.size() == 0; })) return {};
  return withPlace([&] { return step.origin.describe(); }, [&] { return kernels_(step.kernel, request); });
}

void Binder::fit(int index, DimValues& values, int threads, Binding& binding) const {
  const Step& step = program_.steps[index];
  const int work = steps_[index].work;
  if (step.bodies.empty()) {
    binding.kernels[work] = kernelFor(step, values, threads);
    return;
  }
  Binding::ControlFlow& flow = binding.controlFlows[work];
  if (step.kernel == kBandsKernel) flow.bands = bandKernel(step, bodies_[work][0], values, threads);
  if (flow.bands) return;
  for (const Binder& body : bodies_[work]) {
    flow.bodies.push_back(step.kernel == kBandsKernel ? body.bind(symbolsOfWhole(step, values), threads)
                                                      : body.bind(values.symbols(), threads));
    flow.workspaceBytes = std::max(flow.workspaceBytes, flow.bodies.back().memory().arenaBytes);
  }
  if (step.kernel == ir::op::Loop.name) addCarried(step, values, flow);
}

std::vector<int64_t> Binder::measure(DimValues& values, int threads, Binding& binding, Team* team) const {
  binding.steps = steps_;
  binding.controlFlows.resize(bodies_.size());
  binding.kernels.resize(originals_.size() - bodies_.size());
  if (team && originals_.size() >= kLeastSharedSteps) {
    team->run(std::ssize(originals_), [this, symbols = values.symbols(), threads, &binding](int64_t task, int) {
      DimValues own(symbols);
      fit(originals_[task], own, threads, binding);
    });
  } else {
    for (const int step : originals_) fit(step, values, threads, binding);
  }

  std::vector<int64_t> bytes;
  bytes.reserve(program_.arenaBufferBytes.size() + steps_.size());
  for (const ir::Dim& size : program_.arenaBufferBytes) bytes.push_back(aligned(values(size)));
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Kernel* kernel = binding.kernelOf(program_.steps[i], steps_[i].work);
    bytes.push_back(kernel ? binding.reserveFor(*kernel, threads)
                           : binding.controlFlows[steps_[i].work].workspaceBytes);
  }
  return bytes;
}

ArenaLayout Binder::layOut(const std::vector<int64_t>& bytes) const {
  plan::Placement placement = plan::place(program_.memoryPlan, jobs_, bytes);
  const int64_t bound = placement.lowerBoundBytes;
  const int64_t enough = bound + std::max(bound / kToleratedWasteFraction, kNegligibleWasteBytes);
  if (placement.arenaBytes > enough) {
    const plan::Placement fresh = plan::place(plan::planMemory(jobs_, bytes), jobs_, bytes);
    if (fresh.arenaBytes < placement.arenaBytes) placement = fresh;
  }
  plan::checkPlacement(jobs_, bytes, placement);
  return {bytes, std::move(placement)};
}

Binding Binder::bind(SymbolValues symbols, int threads, const Binding* recent, Team* team) const {
  Binding binding{{symbols.begin(), symbols.end()}};
  DimValues values(symbols);
  const std::vector<int64_t> bytes = measure(values, threads, binding, team);
  const bool isKnown = recent && recent->arena->bytes == bytes;
  binding.arena = isKnown ? recent->arena : std::make_shared<const ArenaLayout>(layOut(bytes));

  const std::vector<int64_t>& offsets = binding.arena->placement.offsets;
  binding.operands.reserve(operandCount_);
  for (size_t i = 0; i < program_.steps.size(); ++i) {
    binding.steps[i].workspaceOffset = offsets[program_.arenaBufferBytes.size() + i];
    for (const auto* operands : {&program_.steps[i].inputs, &program_.steps[i].outputs}) {
      for (const Operand& operand : *operands) {
        const int64_t start = operand.space == Operand::Space::Arena ? offsets[operand.buffer] : 0;
        const int64_t offset = values(operand.offset) * bitsOf(operand.type.element) / 8;
        binding.operands.push_back({operand.space, operand.buffer, start + offset});
      }
    }
  }
  return binding;
}

}  // namespace willow::runtime
