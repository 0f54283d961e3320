// A program at concrete sizes: its kernels, and where each operand lies.
#pragma once

#include "willow/runtime/kernel.hpp"
#include "willow/runtime/program.hpp"
#include "willow/runtime/target.hpp"

namespace willow::runtime {

/// Where an arena's buffers lie. Sizes that differ little often have the same.
struct ArenaLayout {
  /// Of the program's buffers, and then of each step's workspace.
  std::vector<int64_t> bytes;
  plan::Placement placement;
};

struct Binding {
  struct Address {
    Operand::Space space;
    int buffer;
    /// In bytes: from the buffer's start, or for the arena's buffers from the arena's.
    int64_t offset;
  };

  /// A step with bodies. Its workspace is a body's arena, and then a Loop's spare buffers.
  struct ControlFlow {
    /// A value that a Loop carries. Turns write it to the Loop's result and to the spare buffer in turn.
    struct Carried {
      int64_t bytes = 0;
      /// Absent where the body updates it in place.
      std::optional<int64_t> spareOffset;
    };

    std::vector<Binding> bodies;
    std::vector<Carried> carried;
    /// Takes the place of the bodies, where a step runs in bands.
    std::optional<Kernel> bands;
    int64_t workspaceBytes = 0;
  };

  struct BoundStep {
    /// An index into `kernels`, or for a step with bodies into `controlFlows`.
    int work = 0;
    int64_t workspaceOffset = 0;
  };

  std::vector<int64_t> symbols;
  /// One for each of the program's.
  std::vector<BoundStep> steps;
  std::vector<Kernel> kernels;
  std::vector<ControlFlow> controlFlows;
  /// Each step's inputs and then its outputs, step after step.
  std::vector<Address> operands;
  std::shared_ptr<const ArenaLayout> arena;

  /// After the arena's buffers each thread has scratch that all steps use, so that it stays in that thread's cache.
  int64_t scratchStride = 0, scratchMembers = 0;
  /// Whether any of its own kernels has work for more than one thread.
  bool sharesWork = false;

  MemoryUse memory() const {
    const int64_t scratch = scratchStride * scratchMembers;
    return {arena->placement.arenaBytes + scratch, arena->placement.lowerBoundBytes + scratch};
  }
  /// Null if the executor runs the step's bodies itself.
  const Kernel* kernelOf(const Step& step, int work) const {
    if (step.bodies.empty()) return &kernels[work];
    return controlFlows[work].bands ? &*controlFlows[work].bands : nullptr;
  }
  /// Makes room for a kernel's scratch, and returns the bytes that its step still needs of its own.
  int64_t reserveFor(const Kernel& kernel, int threads);
  Workspace workspaceOf(const Kernel& kernel, std::byte* ownBytes, std::byte* arenaStart) const;
};

struct RunMemory {
  std::span<void* const> inputs;
  std::span<void* const> outputs;
  std::byte* arena = nullptr;
};

/// Holds what all bindings of a program have in common. The program must outlive it.
class Binder {
 public:
  Binder(const Program& program, KernelFactory kernels);

  /// Takes over the arena's layout from `recent`, if that is given and has the same. Any other passes the independent
  /// check before it is used. A `team` shares the work.
  Binding bind(SymbolValues symbols, int threads, const Binding* recent = nullptr, Team* team = nullptr) const;
  /// The first half of `bind`: fits the steps to the symbols, and gives `ArenaLayout::bytes`.
  std::vector<int64_t> measure(DimValues& values, int threads, Binding& binding, Team* team = nullptr) const;

  const Program& program() const { return program_; }
  const std::vector<plan::Job>& jobs() const { return jobs_; }
  void* locate(const Binding::Address& address, const RunMemory& memory) const {
    void* start = memory.arena;
    if (address.space == Operand::Space::Weight) start = weights_[address.buffer].data();
    if (address.space == Operand::Space::Input) start = memory.inputs[address.buffer];
    if (address.space == Operand::Space::Output) start = memory.outputs[address.buffer];
    // An empty tensor may have no address, and kernels add to those that they get.
    alignas(64) static std::byte nowhere;
    return (start ? static_cast<std::byte*>(start) : &nowhere) + address.offset;
  }
  /// For each body of the `index`th step that has some.
  const std::vector<Binder>& bodiesOf(int index) const { return bodies_[index]; }
  /// Evaluates the weights, which only running needs.
  void loadWeights();

 private:
  /// Makes the kernel or the control flow of a step that has no twin.
  void fit(int step, DimValues& values, int threads, Binding& binding) const;
  Kernel kernelFor(const Step& step, DimValues& values, int threads) const;
  ArenaLayout layOut(const std::vector<int64_t>& bytes) const;

  const Program& program_;
  KernelFactory kernels_;

  std::vector<plan::Job> jobs_;
  /// As in a binding, but for the workspaces.
  std::vector<Binding::BoundStep> steps_;
  /// The steps that have no twin.
  std::vector<int> originals_;
  size_t operandCount_ = 0;
  std::vector<std::vector<Binder>> bodies_;
  std::vector<Tensor> weights_;
};

}  // namespace willow::runtime
