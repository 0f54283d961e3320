// What a target makes of a graph: steps over buffers. It is plain data, and holds for every value of the symbols.
#pragma once

#include <string>
#include <vector>

#include "willow/ir/graph.hpp"
#include "willow/plan/memory_plan.hpp"

namespace willow::runtime {

/// A strided view of one buffer. Strides and the offset count elements.
struct Operand {
  enum class Space : uint8_t { Input, Output, Weight, Arena };

  Space space = Space::Arena;
  /// Which buffer of that space.
  int buffer = 0;
  ir::Type type;
  ir::Dims strides;
  ir::Dim offset;
};

struct Step {
  /// A name that the target knows.
  std::string kernel;
  ir::Attributes attributes;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  /// The arena buffers that the first output may take over.
  std::vector<int> mayOverwrite;
  ir::Origin origin;
};

struct Program {
  std::vector<Step> steps;
  std::vector<ir::RecipePtr> weights;
  ir::Dims arenaBufferBytes;
  /// Covers the arena buffers, and after them one buffer of scratch for each step.
  plan::MemoryPlan memoryPlan;
};

}  // namespace willow::runtime
