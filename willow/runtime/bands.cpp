#include "willow/runtime/bands.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "willow/interruption.hpp"

namespace willow::runtime {
namespace {

std::vector<int64_t> symbolsFor(const Step& step, SymbolValues outer, const std::array<int64_t, 3>& own) {
  std::vector<int64_t> symbols(outer.begin(), outer.end());
  for (size_t i = 0; i < own.size(); ++i) symbols[step.attributes[bands::symbols][i]] = own[i];
  return symbols;
}

/// A body has kernels alone, and all their tasks run on this thread.
void runAlone(const Binder& body, const Binding& binding, const RunMemory& memory) {
  const Binding::Address* address = binding.operands.data();
  const Binding::BoundStep* bound = binding.steps.data();
  for (const Step& step : body.program().steps) {
    std::array<void*, kMaxOperands> pointers;
    const size_t inputs = step.inputs.size(), outputs = step.outputs.size();
    for (size_t i = 0; i < inputs + outputs; ++i) pointers[i] = body.locate(*address++, memory);
    const auto [work, workspaceOffset] = *bound++;
    const Kernel& kernel = binding.kernels[work];
    const Workspace workspace = binding.workspaceOf(kernel, memory.arena + workspaceOffset, memory.arena);
    const Frame frame{
        {pointers.data(), inputs}, {pointers.data() + inputs, outputs}, workspace.shared, workspace.scratch};
    for (const Phase& phase : kernel.phases) {
      for (int64_t task = 0; task < phase.tasks; ++task) phase.run(task, frame);
    }
  }
}

class Bands {
 public:
  Bands(const Step& step, const Binder& body, DimValues& values, int64_t rows, int64_t count) : body_(body) {
    const ir::Dims& advances = step.attributes[bands::advances];
    for (const auto* operands : {&step.inputs, &step.outputs}) {
      for (const Operand& operand : *operands) {
        const int64_t bytes = bitsOf(operand.type.element) / 8;
        moves_.push_back({values(operand.strides[0]) * bytes, values(advances[moves_.size()]) * bytes});
      }
    }
    std::map<int64_t, size_t> interiors;
    bindings_.reserve(std::min<int64_t>(count, 4));
    for (int64_t band = 0; band < count; ++band) {
      InterruptionCheck::poll();
      const int64_t first = rows * band / count, height = rows * (band + 1) / count - first;
      const std::vector<int64_t> own = symbolsFor(step, values.symbols(), {1, first, height});
      DimValues ownValues(own);
      const bool isInterior = band > 0 && band + 1 < count &&
                              std::ranges::all_of(step.attributes[bands::overhangs],
                                                  [&](const ir::Dim& dim) { return ownValues(dim) <= 0; });
      const size_t binding =
          isInterior ? interiors.try_emplace(height, bindings_.size()).first->second : bindings_.size();
      if (binding == bindings_.size()) bindings_.push_back(body.bind(own, 1));
      bands_.push_back({first, binding});
    }
  }

  int64_t scratchBytes() const {
    int64_t bytes = 0;
    for (const Binding& binding : bindings_) bytes = std::max(bytes, binding.memory().arenaBytes);
    return bytes;
  }

  void run(int64_t task, const Frame& frame) const {
    const int64_t image = task / std::ssize(bands_);
    const auto [first, binding] = bands_[task % bands_.size()];
    std::array<void*, kMaxOperands> pointers;
    const size_t inputs = frame.inputs.size();
    for (size_t i = 0; i < moves_.size(); ++i) {
      void* start = i < inputs ? frame.inputs[i] : frame.outputs[0];
      pointers[i] = static_cast<std::byte*>(start) + image * moves_[i].image + first * moves_[i].row;
    }
    runAlone(body_, bindings_[binding], {{pointers.data(), inputs}, {pointers.data() + inputs, 1}, frame.scratch});
  }

 private:
  struct Band {
    int64_t first;
    size_t binding;
  };
  /// Of an operand, in bytes.
  struct Move {
    int64_t image, row;
  };

  const Binder& body_;
  std::vector<Binding> bindings_;
  std::vector<Band> bands_;
  std::vector<Move> moves_;
};

}  // namespace

std::optional<Kernel> bandKernel(const Step& step, const Binder& body, DimValues& values, int threads) {
  const ir::Dims &shape = step.outputs[0].type.shape, &heights = step.attributes[bands::heights];
  if (std::ranges::any_of(shape, [&](const ir::Dim& size) { return values(size) == 0; })) return Kernel();
  const int64_t images = values(shape[0]), rows = values(shape[2]),
                shares = threads / std::gcd<int64_t>(threads, images);
  const int64_t most = std::max<int64_t>(rows / values(heights[0]), 1);
  const int64_t count =
      std::min(roundUp(ceilDiv(rows, values(heights[1])), shares), most >= shares ? most / shares * shares : most);
  if (images * count < std::max(threads, 2)) return std::nullopt;
  const auto bands = std::make_shared<const Bands>(step, body, values, rows, count);
  return Kernel{{{images * count, [bands](int64_t task, const Frame& frame) { bands->run(task, frame); }}},
                bands->scratchBytes()};
}

std::vector<int64_t> symbolsOfWhole(const Step& step, DimValues& values) {
  const ir::Type& type = step.outputs[0].type;
  return symbolsFor(step, values.symbols(), {values(type.dim(0)), 0, values(type.dim(2))});
}

}  // namespace willow::runtime
