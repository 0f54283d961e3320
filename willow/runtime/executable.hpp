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
};

/// Optimises, partitions and lowers an imported graph. The weights are still recipes.
Executable compile(ir::Graph graph, const Targets& targets, std::span<const std::string> disabledPasses);

}  // namespace willow::runtime
