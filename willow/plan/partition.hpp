// Splitting a graph between a device and the host.
#pragma once

#include <functional>

#include "willow/ir/graph.hpp"

namespace willow::plan {

/// Tensors pass between parts through numbered slots. The graph's inputs are the first slots, and its outputs the next.
struct Part {
  bool onDevice = true;
  ir::Graph graph;
  std::vector<int> inputSlots;
  std::vector<int> outputSlots;
};

struct Partitioning {
  std::vector<ir::Type> slots;
  /// In an order in which they can run.
  std::vector<Part> parts;
};

/// Gives the device the nodes that it supports and the host the rest, in as few parts as their dependencies allow.
/// A node that needs an observed symbol goes to a later part than the value that is observed. A constant is copied to
/// each part that reads it.
Partitioning partition(const ir::Graph& graph, const std::function<bool(const ir::Node&)>& supports);

}  // namespace willow::plan
