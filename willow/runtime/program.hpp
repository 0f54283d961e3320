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

struct Program;

struct Step {
  /// A name that the target knows.
  std::string kernel;
  ir::Attributes attributes;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  /// The arena buffers that the first output may take over.
  std::vector<int> mayOverwrite;
  ir::Origin origin;
  /// An If's two branches, a Loop's body, or the steps that run in bands (bands.hpp). The executor runs such steps
  /// itself: the first two as the core ops are defined, on row-major operands.
  std::vector<Program> bodies;
  /// An earlier step that differs only in where its operands start, so that the two share a kernel. Otherwise -1.
  int twin = -1;
};

/// An output that goes on from an input. A run may give the two the same memory, and then does not copy what they
/// share.
struct Continuation {
  int input = 0;
  int output = 0;
  /// Along which the output is longer, or -1 if the shapes agree.
  int axis = -1;
  /// The symbol for how long both are in memory along that axis. Where it is less than a size, that tensor is dense.
  int capacity = -1;
};

struct Program {
  std::vector<Step> steps;
  std::vector<ir::RecipePtr> weights;
  ir::Dims arenaBufferBytes;
  /// Covers the arena buffers, and after them one buffer of scratch for each step.
  plan::MemoryPlan memoryPlan;
  std::vector<Continuation> continuations;
};

}  // namespace willow::runtime
