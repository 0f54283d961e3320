// One loaded executable: it says which feeds it can take, and runs its partitions on them.
#pragma once

#include <optional>

#include "willow/runtime/image.hpp"
#include "willow/support/extents.hpp"
#include "willow/support/memory.hpp"

namespace willow::runtime {

/// Enough for the symbols, inputs or outputs of nearly any model to need no allocation.
template <class T>
using RunList = SmallVector<T, 64>;

class Variant {
 public:
  Variant(Image image, const Targets& targets);
  Variant(const Variant&) = delete;
  Variant& operator=(const Variant&) = delete;

  const Image& image() const { return image_; }
  const Executable& executable() const { return executable_; }
  const Runner& runner(size_t partition) const { return *runners_.at(partition); }

  /// The symbols' values, unless the feed has other names or shapes than this variant takes, or fails the guards that
  /// can be checked before a run. Observed symbols get their examples. The feed's element types must be right.
  std::optional<RunList<int64_t>> accept(const NamedTensors& feed) const;

  /// Throws unless the buffers are for outputs, and overlap nothing.
  void checkBuffers(const NamedTensors& feed, const NamedTensors& outputs) const;
  /// The outputs that may share the memory of inputs, numbered as their names are.
  const std::vector<Continuation>& continuations() const { return continuations_; }
  /// Writes to the tensors that `outputs` holds, having checked their types, and adds the others. Throws MemoryError
  /// before its arenas and new tensors would pass `memoryLimit`, unless that is 0. If what it observes fails a guard,
  /// it stops and returns the symbols observed so far, with their values as examples.
  std::optional<std::vector<ir::Symbol>> run(RunList<int64_t> symbols, const NamedTensors& feed, NamedTensors& outputs,
                                             const RunOptions& options, int64_t memoryLimit) const;
  /// As far as sizes are known before a run.
  void warmUp(SymbolValues symbols, int64_t memoryLimit) const;

  /// Summed over the partitions, each of which keeps its own arena. Where sizes depend on data, it is for the examples.
  MemoryUse memoryUse(SymbolValues symbols) const;

 private:
  size_t firstOutputSlot() const { return executable_.inputNames.size() + executable_.observedValues; }
  /// Sets `isHuge` if it takes one of `hugeBlocks_`.
  Tensor allocateSlot(int slot, SymbolValues symbols, bool& isHuge) const;
  bool guardsHold(int level, SymbolValues symbols) const;

  /// The partitions from `first` on that need no symbol which is not known by then.
  size_t stretchEnd(size_t first) const;
  int64_t bytesOf(size_t first, size_t end, SymbolValues symbols, std::span<const Tensor* const> slots) const;

  Image image_;
  Executable executable_;
  std::vector<std::unique_ptr<Runner>> runners_;
  /// For each symbol and each guard, how many partitions have run when it is known.
  std::vector<int> symbolLevels_, guardLevels_;
  std::vector<Continuation> continuations_;
  /// For huge results, whose fresh pages would take longer to bring in than to fill.
  std::shared_ptr<BlockPool> hugeBlocks_ = std::make_shared<BlockPool>();
};

}  // namespace willow::runtime
