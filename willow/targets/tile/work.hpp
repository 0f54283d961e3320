// An op as loops that can be cut among tiles, and the search for the best cut.
#pragma once

#include <functional>

#include "willow/device_sim/codelets.hpp"
#include "willow/targets/tile/mapping.hpp"

namespace willow::tile {

struct WorkLoop {
  enum class Kind {
    Parallel,
    /// Each part gives a partial result, so the output has an element along this loop's axis for each part.
    Summed,
    /// Never cut.
    Whole,
  };

  int64_t size = 1;
  Kind kind = Kind::Parallel;
};

/// What a range of one loop reads along one axis of an operand: turn i reads `reach` elements from i·stride − before.
struct AxisUse {
  /// With no loop, the whole axis is read.
  int loop = -1;
  int64_t stride = 1;
  int64_t reach = 1;
  int64_t before = 0;

  /// It may reach into the padding.
  Range paddedRange(Range turns) const {
    return {turns.begin * stride - before, (turns.end - 1) * stride - before + reach};
  }
  Range rangeWithin(int64_t size, Range turns) const;
};

struct WorkInput {
  Mapping tensor;
  std::vector<AxisUse> axes;
};

struct Work {
  sim::Codelet codelet = sim::Codelet::Copy;
  /// In the order of the output's axes.
  std::vector<WorkLoop> loops;
  std::vector<WorkInput> inputs;
  DataType outputType = DataType::FLOAT;
  /// The codelet's parameters, for those ranges of the loops. `adds` is set where its output holds earlier sums.
  std::function<ir::Ints(const Box& turns, bool adds)> parameters = [](const Box&, bool) { return ir::Ints(); };
  float epsilon = 0;
  /// The first loop is summed, and the codelet's output has no axis for it.
  bool hidesFirstAxis = false;
  /// The codelet can add to its output, so passes along the first loop share one partial result.
  bool accumulates = false;
};

/// Each loop is cut among tiles, and each tile's share is cut again into passes that follow one another in time.
struct Split {
  Grid grid;
  Extents passes;
  /// Whether the tiles are those of an input, rather than left to the caller.
  bool followsInput = false;

  int64_t tiles() const { return elementCount(spanOf(grid.parts)); }
};

/// A box no larger than this is put on every tile that needs it, where a larger one is spread and exchanged.
inline constexpr int64_t kReplicatedBytes = 256;

/// The split with the fewest estimated cycles among those whose operands fit in `budgetBytes` of a tile. If none does,
/// the one that comes nearest.
Split chooseSplit(const sim::MachineT& machine, const Work& work, int64_t budgetBytes);

}  // namespace willow::tile
