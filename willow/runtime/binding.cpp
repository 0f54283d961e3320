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

View viewOf(const Operand& operand, SymbolValues symbols) {
  View view{operand.type.element};
  for (const ir::Dim& size : operand.type.shape) view.shape.push_back(size.evaluate(symbols));
  for (const ir::Dim& stride : operand.strides) view.strides.push_back(stride.evaluate(symbols));
  return view;
}

int64_t aligned(int64_t bytes) { return checkedAdd(bytes, kAlignment - 1) / kAlignment * kAlignment; }

std::vector<int> buffersInArena(const std::vector<Operand>& operands) {
  std::vector<int> buffers;
  for (const Operand& operand : operands) {
    if (operand.space == Operand::Space::Arena) buffers.push_back(operand.buffer);
  }
  return buffers;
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
    const auto workspace = static_cast<int>(program.arenaBufferBytes.size() + jobs_.size());
    jobs_.push_back({buffersInArena(step.inputs), buffersInArena(step.outputs), step.mayOverwrite});
    jobs_.back().writes.push_back(workspace);
    if (!step.bodies.empty()) bodies_.emplace_back();
    for (const Program& body : step.bodies) bodies_.back().emplace_back(body, kernels_);
  }
}

void Binder::loadWeights() {
  for (const ir::RecipePtr& weight : program_.weights) weights_.push_back(weight->evaluate());
  for (std::vector<Binder>& bodies : bodies_) std::ranges::for_each(bodies, &Binder::loadWeights);
}

Kernel Binder::kernelFor(const Step& step, SymbolValues symbols, int threads) const {
  KernelRequest request{step.attributes.bound(symbols), {}, {}, threads};
  request.inputs.reserve(step.inputs.size());
  for (const Operand& input : step.inputs) request.inputs.push_back(viewOf(input, symbols));
  for (const Operand& output : step.outputs) request.outputs.push_back(viewOf(output, symbols));
  if (std::ranges::all_of(request.outputs, [](const View& view) { return view.size() == 0; })) return {};
  return withPlace([&] { return step.origin.describe(); }, [&] { return kernels_(step.kernel, request); });
}

int64_t Binder::addControlFlow(const Step& step, SymbolValues symbols, int threads, Binding& binding) const {
  const std::vector<Binder>& bodies = bodies_[binding.controlFlows.size()];
  Binding::ControlFlow& flow = binding.controlFlows.emplace_back();
  if (step.kernel == kBandsKernel) {
    if ((flow.bands = bandKernel(step, bodies[0], symbols, threads))) return binding.reserveFor(*flow.bands, threads);
    return flow.bodies.emplace_back(bindWhole(step, bodies[0], symbols, threads)).memory().arenaBytes;
  }
  int64_t workspace = 0;
  for (const Binder& body : bodies)
    workspace = std::max(workspace, flow.bodies.emplace_back(body.bind(symbols, threads)).memory().arenaBytes);
  if (step.kernel != ir::op::Loop.name) return workspace;

  for (int i = 0; i < std::ssize(step.outputs); ++i) {
    Binding::ControlFlow::Carried& value = flow.carried.emplace_back();
    value.bytes = plan::bytesOf(step.outputs[i].type).evaluate(symbols);
    // The body's first output is its condition.
    const auto continuesIt = [&](const Continuation& one) { return one.input == i && one.output == i + 1; };
    if (std::ranges::none_of(step.bodies[0].continuations, continuesIt))
      value.spareOffset = std::exchange(workspace, checkedAdd(workspace, aligned(value.bytes)));
  }
  return workspace;
}

std::vector<int64_t> Binder::measure(SymbolValues symbols, int threads, Binding& binding) const {
  std::vector<int64_t> bytes = ir::evaluate(program_.arenaBufferBytes, symbols);
  std::ranges::transform(bytes, bytes.begin(), aligned);
  binding.steps.reserve(program_.steps.size());
  for (const Step& step : program_.steps) {
    if (step.twin >= 0) {
      binding.steps.push_back(binding.steps.at(step.twin));
      bytes.push_back(bytes[program_.arenaBufferBytes.size() + step.twin]);
    } else if (step.bodies.empty()) {
      binding.steps.push_back({static_cast<int>(binding.kernels.size())});
      bytes.push_back(binding.reserveFor(binding.kernels.emplace_back(kernelFor(step, symbols, threads)), threads));
    } else {
      binding.steps.push_back({static_cast<int>(binding.controlFlows.size())});
      bytes.push_back(addControlFlow(step, symbols, threads, binding));
    }
  }
  return bytes;
}

ArenaLayout Binder::layOut(std::vector<int64_t> bytes) const {
  plan::Placement placement = plan::place(program_.memoryPlan, jobs_, bytes);
  const int64_t bound = placement.lowerBoundBytes;
  const int64_t enough = bound + std::max(bound / kToleratedWasteFraction, kNegligibleWasteBytes);
  if (placement.arenaBytes > enough) {
    const plan::Placement fresh = plan::place(plan::planMemory(jobs_, bytes), jobs_, bytes);
    if (fresh.arenaBytes < placement.arenaBytes) placement = fresh;
  }
  plan::checkPlacement(jobs_, bytes, placement);
  return {std::move(bytes), std::move(placement)};
}

Binding Binder::bind(SymbolValues symbols, int threads, const Binding* recent) const {
  Binding binding{{symbols.begin(), symbols.end()}};
  std::vector<int64_t> bytes = measure(symbols, threads, binding);
  binding.arena =
      recent && recent->arena->bytes == bytes ? recent->arena : std::make_shared<ArenaLayout>(layOut(std::move(bytes)));

  const std::vector<int64_t>& offsets = binding.arena->placement.offsets;
  if (recent) binding.operands.reserve(recent->operands.size());
  for (size_t i = 0; i < program_.steps.size(); ++i) {
    binding.steps[i].workspaceOffset = offsets[program_.arenaBufferBytes.size() + i];
    for (const auto* operands : {&program_.steps[i].inputs, &program_.steps[i].outputs}) {
      for (const Operand& operand : *operands) {
        const int64_t start = operand.space == Operand::Space::Arena ? offsets[operand.buffer] : 0;
        const int64_t offset = operand.offset.evaluate(symbols) * bitsOf(operand.type.element) / 8;
        binding.operands.push_back({operand.space, operand.buffer, start + offset});
      }
    }
  }
  return binding;
}

}  // namespace willow::runtime
