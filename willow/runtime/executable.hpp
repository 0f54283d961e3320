// A compiled model as data, and how one is made from a graph.
#pragma once

#include "willow/engine.hpp"
#include "willow/plan/unfused.hpp"
#include "willow/runtime/target.hpp"
#include "willow/support/string_table.hpp"

namespace willow::runtime {

struct Partition {
  /// An index into the targets, so 0 for the device.
  int target = 0;
  std::vector<int> inputSlots;
  std::vector<int> outputSlots;
  Program program;
};

/// What the report tells of a graph, whatever the device.
struct Survey {
  /// For each product, convolution, attention and recurrence, the factors of its number of multiply-adds.
  std::vector<ir::Dims> products;
  /// The nodes that a tile accelerator leaves to the host. Each has only its op, as its kernel, and its origin.
  std::vector<Step> offTiles;
};

struct Executable {
  std::vector<ir::Symbol> symbols;
  std::vector<ir::Guard> guards;
  std::vector<std::string> inputNames;
  std::vector<std::string> outputNames;
  int observedValues = 0;
  /// The inputs, the observed values, the outputs, and then what passes between partitions.
  std::vector<ir::Type> slots;
  std::vector<Partition> partitions;

  /// Every tensor of the source model.
  std::vector<TensorSpec> tensors;
  plan::UnfusedMemory unfused;
  /// The variable weights whose values decided a shape or an attribute.
  std::vector<std::string> pinnedVariables;
  /// The strings whose handles its constants hold.
  StringTable strings;
  Survey survey;
};

/// Optimises, partitions and lowers an imported graph. The weights are still recipes. `survey` sees the graph as
/// the partitioner does.
Executable compile(ir::Graph graph, const Targets& targets, std::span<const std::string> disabledPasses,
                   Survey (*survey)(const ir::Graph&) = nullptr);

}  // namespace willow::runtime
