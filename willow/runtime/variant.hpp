// One loaded executable: it says which feeds it can take, and runs its partitions on them.
#pragma once

#include <optional>

#include "willow/runtime/image.hpp"
#include "willow/support/extents.hpp"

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

  /// The symbols' values, unless the feed has other names or shapes than this variant takes, or fails its guards.
  /// The feed's element types must be right.
  std::optional<RunList<int64_t>> accept(const NamedTensors& feed) const;

  /// Writes to the tensors that `outputs` holds, having checked them, and adds the others.
  void run(SymbolValues symbols, const NamedTensors& feed, NamedTensors& outputs, const RunOptions& options) const;
  void warmUp(SymbolValues symbols) const;

  /// All that a run takes: its arenas, the outputs that it is not given, and what passes between partitions.
  int64_t bytesToRun(SymbolValues symbols, const NamedTensors& givenOutputs) const;
  /// Summed over the partitions, each of which keeps its own arena.
  MemoryUse memoryUse(SymbolValues symbols) const;

 private:
  void prepareOutputs(SymbolValues symbols, const NamedTensors& feed, NamedTensors& outputs) const;

  Image image_;
  Executable executable_;
  std::vector<std::unique_ptr<Runner>> runners_;
};

}  // namespace willow::runtime
