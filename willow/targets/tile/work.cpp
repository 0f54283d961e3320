#include "willow/targets/tile/work.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace willow::tile {
namespace {

using Kind = WorkLoop::Kind;

/// Breaks near-ties in favour of fewer tiles, which means fewer messages and less code.
constexpr double kCyclesForEachTile = 0.02;
/// And in favour of spreading the weights, since they take their tile's memory for good.
constexpr double kCyclesForEachWeightByte = 0.02;
/// By the number of loops that can be cut: the least ratio between the counts of parts that are tried for one. It
/// keeps a search to some ten thousand splits.
constexpr double kCoarseness[] = {1, 1, 1, 1.03, 1.2, 1.5, 2};

class Search {
 public:
  Search(const sim::MachineT& machine, const Work& work, int64_t budgetBytes)
      : machine_(machine), work_(work), budget_(budgetBytes) {
    Extents sizes;
    for (const WorkLoop& loop : work.loops) sizes.push_back(loop.size);
    parameters_ = work.parameters(wholeBox(sizes), false);
    for (const WorkInput& input : work.inputs) shapes_.push_back({input.tensor.type, input.tensor.shape});
    shapes_.push_back({work.outputType, Extents(sizes.size() - (work.hidesFirstAxis ? 1 : 0))});
    const auto canBeCut = [](const WorkLoop& loop) { return loop.size > 1 && loop.kind != Kind::Whole; };
    coarseness_ =
        kCoarseness[std::min<size_t>(std::ranges::count_if(work.loops, canBeCut), std::size(kCoarseness) - 1)];
  }

  Split run() && {
    for (const WorkInput& input : work_.inputs) {
      if (const std::optional<Grid> grid = gridFollowing(input)) consider({*grid, {}, true});
    }
    Split split{{Extents(work_.loops.size(), 1)}};
    enumerate(split, 0, machine_.tiles);
    if (!best_.followsInput) best_.grid.tileSteps = rowMajorStrides(spanOf(best_.grid.parts));
    return best_;
  }

 private:
  /// A summed loop leaves at least two turns in a part, or else nothing would be gained.
  static int64_t mostParts(const WorkLoop& loop) {
    return loop.kind == Kind::Whole ? 1 : loop.kind == Kind::Summed ? std::max<int64_t>(loop.size / 2, 1) : loop.size;
  }

  /// The cut of the loops that keeps each tile at its own part of an input.
  std::optional<Grid> gridFollowing(const WorkInput& input) const {
    if (!input.tensor.grid) return std::nullopt;
    const auto& [parts, tileSteps, firstTile] = *input.tensor.grid;
    Grid grid{Extents(work_.loops.size(), 1), Extents(work_.loops.size()), firstTile};
    for (size_t axis = 0; axis < parts.size(); ++axis) {
      if (parts[axis] == 1) continue;
      const int loop = input.axes[axis].loop;
      if (loop < 0 || parts[axis] > mostParts(work_.loops[loop])) return std::nullopt;
      grid.parts[loop] = parts[axis];
      grid.tileSteps[loop] = tileSteps[axis];
    }
    return grid;
  }

  void enumerate(Split& split, size_t loop, int64_t tiles) {
    if (loop == work_.loops.size()) return consider(split);
    const int64_t size = work_.loops[loop].size, most = std::min(tiles, mostParts(work_.loops[loop]));
    for (int64_t wanted = 1, tried = 0; tried < most;
         wanted =
             std::min(most, std::max<int64_t>(tried + 1, std::llround(static_cast<double>(tried) * coarseness_)))) {
      // Only the fewest parts that give a size are worth trying.
      const int64_t parts = ceilDiv(size, ceilDiv(size, wanted));
      if (parts > tried) {
        split.grid.parts[loop] = parts;
        enumerate(split, loop + 1, tiles / parts);
      }
      tried = wanted;
    }
  }

  /// Sets the shapes of the largest vertex, and returns their bytes.
  int64_t shapeVertex(const Split& split) {
    const auto turnsOf = [&](size_t loop) {
      return ceilDiv(work_.loops[loop].size, split.grid.parts[loop] * split.passes[loop]);
    };
    for (size_t i = 0; i < work_.inputs.size(); ++i) {
      const auto& [tensor, axes] = work_.inputs[i];
      for (size_t axis = 0; axis < axes.size(); ++axis) {
        if (axes[axis].loop >= 0)
          shapes_[i].sizes[axis] =
              std::min(tensor.shape[axis], axes[axis].paddedRange({0, turnsOf(axes[axis].loop)}).size());
      }
    }
    Extents& output = shapes_.back().sizes;
    for (size_t axis = 0, loop = work_.loops.size() - output.size(); axis < output.size(); ++axis, ++loop) {
      output[axis] = work_.loops[loop].kind == Kind::Summed ? 1 : turnsOf(loop);
    }
    int64_t bytes = 0;
    for (size_t i = 0; i < shapes_.size(); ++i) bytes += bytesOf(i);
    return bytes;
  }

  int64_t bytesOf(size_t operand) const { return byteCount(shapes_[operand].type, spanOf(shapes_[operand].sizes)); }

  /// Adds passes along whichever loop that frees the most memory. Returns the bytes that are still over the budget.
  int64_t fitInBudget(Split& split) {
    split.passes.assign(work_.loops.size(), 1);
    int64_t bytes = shapeVertex(split);
    while (bytes > budget_) {
      Extents best = split.passes;
      const int64_t before = bytes;
      for (size_t loop = 0; loop < work_.loops.size(); ++loop) {
        const int64_t given = split.passes[loop];
        split.passes[loop] = std::min(given + ceilDiv(given, 2), mostParts(work_.loops[loop]) / split.grid.parts[loop]);
        if (const int64_t fewer = shapeVertex(split); fewer < bytes) {
          bytes = fewer;
          best = split.passes;
        }
        split.passes[loop] = given;
      }
      split.passes = best;
      if (shapeVertex(split) == before) break;
    }
    return std::max<int64_t>(bytes - budget_, 0);
  }

  /// The bytes that a tile receives for one input, over all passes.
  double bytesReceived(const Split& split, size_t index) const {
    const auto& [tensor, axes] = work_.inputs[index];
    int64_t sharers = split.tiles(), fetches = 1;
    bool inPlace = split.followsInput && tensor.grid && tensor.grid->firstTile == split.grid.firstTile, halo = false;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const int loop = axes[axis].loop;
      const int64_t parts = loop < 0 ? 1 : split.grid.parts[loop];
      inPlace = inPlace && tensor.grid->parts[axis] == parts &&
                (parts == 1 || tensor.grid->tileSteps[axis] == split.grid.tileSteps[loop]);
      halo = halo || (parts > 1 && axes[axis].reach * axes[axis].stride > 1);
      sharers /= parts;
      fetches *= loop < 0 ? 1 : split.passes[loop];
    }
    if (fetches > 1) fetches = elementCount(spanOf(split.passes));
    const auto bytes = static_cast<double>(bytesOf(index) * fetches);
    if (tensor.chip == kHost) return sharers == 1 || bytesOf(index) <= kReplicatedBytes ? 0 : bytes;
    if (!inPlace || sharers > 1) return bytes;
    return halo ? bytes * machine_.exchange_bytes / machine_.local_copy_bytes : 0;
  }

  double cyclesOf(const Split& split) const {
    const auto passes = static_cast<double>(elementCount(spanOf(split.passes)));
    double received = 0;
    for (size_t i = 0; i < work_.inputs.size(); ++i) received += bytesReceived(split, i);
    double cycles = passes * static_cast<double>(vertexCycles(machine_, work_.codelet, parameters_, shapes_));
    if (received > 0) cycles += passes * machine_.sync_cycles + received / machine_.exchange_bytes;

    // Partial results are exchanged and added up, by all the tiles that there is work for.
    int64_t partials = 1, outputs = 1;
    for (size_t loop = 0; loop < work_.loops.size(); ++loop) {
      const bool summed = work_.loops[loop].kind == Kind::Summed;
      (summed ? partials : outputs) *=
          summed ? split.grid.parts[loop] * (work_.accumulates ? 1 : split.passes[loop]) : work_.loops[loop].size;
    }
    if (partials > 1) {
      const int64_t share = ceilDiv(outputs, machine_.tiles);
      const std::array<sim::OperandShape, 2> sum{
          {{work_.outputType, {partials, share}}, {work_.outputType, {1, share}}}};
      cycles += static_cast<double>(machine_.sync_cycles + vertexCycles(machine_, sim::Codelet::Reduce, {}, sum) +
                                    partials * messageCycles(machine_, 1, share * bitsOf(work_.outputType) / 8, false));
    }
    for (const WorkInput& input : work_.inputs) {
      const auto bytes = static_cast<double>(
          input.tensor.chip == kHost ? byteCount(input.tensor.type, spanOf(input.tensor.shape)) : 0);
      cycles += kCyclesForEachWeightByte * bytes / static_cast<double>(split.tiles());
    }
    return cycles + kCyclesForEachTile * static_cast<double>(split.tiles());
  }

  void consider(Split split) {
    const int64_t excess = fitInBudget(split);
    if (const std::pair score(excess, cyclesOf(split)); score < bestScore_) {
      bestScore_ = score;
      best_ = std::move(split);
    }
  }

  const sim::MachineT& machine_;
  const Work& work_;
  int64_t budget_;
  double coarseness_;
  ir::Ints parameters_;
  std::vector<sim::OperandShape> shapes_;
  Split best_;
  std::pair<int64_t, double> bestScore_{std::numeric_limits<int64_t>::max(), 0};
};

}  // namespace

Range AxisUse::rangeWithin(int64_t size, Range turns) const {
  const auto [begin, end] = paddedRange(turns);
  return {std::clamp<int64_t>(begin, 0, size), std::clamp<int64_t>(end, 0, size)};
}

Split chooseSplit(const sim::MachineT& machine, const Work& work, int64_t budgetBytes) {
  return Search(machine, work, budgetBytes).run();
}

}  // namespace willow::tile
