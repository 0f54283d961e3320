// A tile program while it is being written: its steps name buffers, which have no addresses yet.
#pragma once

#include <unordered_map>

#include "willow/device_sim/codelets.hpp"
#include "willow/targets/tile/mapping.hpp"

namespace willow::tile {

enum class BufferKind {
  /// Put in place once, and kept.
  Weights,
  Activations,
  /// Holds what a tile has received for one vertex.
  Exchange,
};

struct Buffer {
  /// Negative for a tensor of the host, as in the program.
  int tile = 0;
  int64_t bytes = 0;
  BufferKind kind = BufferKind::Activations;
  int layer = 0;
};

/// Elements in a buffer.
struct Place {
  int buffer = 0;
  int64_t byte = 0;
  int pattern = 0;
};

struct DraftVertex {
  int call = 0;
  SmallVector<Place, 4> operands;
};

/// In a draft, an Address holds a buffer's number in place of a tile's, and counts from that buffer's start.
struct DraftStep {
  sim::StepT step;
  std::vector<DraftVertex> vertices;
};

class Draft {
 public:
  explicit Draft(const sim::MachineT& machine);

  const sim::MachineT& machine() const { return *program.machine; }

  /// The buffers and steps that follow belong to that layer.
  void beginLayer(const std::string& name);
  int addBuffer(int tile, int64_t bytes, BufferKind kind);
  /// Returns the step's number.
  int addStep(sim::StepKind kind);

  int pattern(DataType type, const Extents& sizes, const Extents& strides);
  int call(sim::Codelet codelet, const SmallVector<Place, 4>& operands, const ir::Ints& parameters, float epsilon);
  Place placeOf(DataType type, const Piece& piece);

  /// A delivery that gathers `box` from pieces that lie within it, into buffers where it is dense.
  std::unique_ptr<sim::DeliveryT> delivery(DataType type, const Box& box, std::span<const Piece> pieces,
                                           std::span<const int> receivers);

  /// All but the steps.
  sim::ProgramT program;
  std::vector<DraftStep> steps;
  std::vector<Buffer> buffers;
  /// The steps of each loop. What a loop reads from before it has to last to its end.
  std::vector<Range> loops;

 private:
  int layer_ = 0;
  std::unordered_map<std::string, int> layers_, patterns_, calls_;
  std::string key_;
};

}  // namespace willow::tile
