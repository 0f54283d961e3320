// Turning operands of any rank into matrices for kernels, and cutting the work on them into tasks.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "willow/kernels/plane.hpp"
#include "willow/support/view.hpp"

namespace willow::cpu {

using kernels::Plane;
using kernels::Range;

/// One loop: its length, and each operand's stride.
struct Loop {
  int64_t size = 1;
  SmallVector<int64_t, 4> strides;
};

/// Loops over several operands together, outermost first. Those of length 1 are dropped, and neighbours are merged
/// where every operand allows.
class LoopNest {
 public:
  /// Loops over `axes` in that order, with the sizes of the first view.
  LoopNest(std::span<const View> views, std::span<const int64_t> axes);
  /// Loops over the axes that `keep` accepts, in the order in which the first view lies in memory.
  static LoopNest inMemoryOrder(std::span<const View> views, const std::function<bool(int64_t axis)>& keep = nullptr);

  /// Gives a loop of length 1 when there is none, as `takeInnermost` does.
  const Loop& innermost() const { return loops_.empty() ? once_ : loops_.back(); }
  Loop takeInnermost();
  /// Leaves the nest as it is, and gives a loop of length 1, unless `wanted`.
  Loop takeInnermostIf(bool wanted) { return wanted ? takeInnermost() : once_; }

  /// Makes the loops that `chosen` accepts the innermost.
  void moveInnermost(bool (*chosen)(const Loop&)) { std::ranges::stable_partition(loops_, std::not_fn(chosen)); }

  int64_t count() const;
  /// Where an operand is at one of the `count()` turns.
  int64_t offsetOf(size_t operand, int64_t turn) const {
    int64_t offset = 0;
    for (auto loop = loops_.rbegin(); turn > 0; turn /= loop->size, ++loop)
      offset += turn % loop->size * loop->strides[operand];
    return offset;
  }

 private:
  std::vector<Loop> loops_;
  Loop once_;
};

/// A view's elements as a plane with those strides. It has no data yet.
Plane planeOf(const View& view, int64_t rowStride, int64_t columnStride, int64_t imageStride = 0);

inline Plane withData(Plane plane, void* data, int64_t offset = 0) {
  plane.data = data;
  return plane.shifted(offset);
}

/// How many tasks work of about that many cycles should be: one where threads would cost more than they give, and
/// else a multiple of the threads.
int64_t taskCount(double cycles, int threads);

/// One of `parts` near-equal parts of `count` items, with bounds at multiples of `granule`.
inline Range partOf(int64_t count, int64_t parts, int64_t part, int64_t granule = 1) {
  const int64_t units = ceilDiv(count, granule);
  return {std::min(count, units * part / parts * granule), std::min(count, units * (part + 1) / parts * granule)};
}

/// `turns` matrices, shared among tasks by rows and, where there are too few rows, by columns.
class Blocks {
 public:
  /// Columns are cut at multiples of `columnGranule`, and not at all if that is 0.
  Blocks(int64_t turns, int64_t rows, int64_t columns, int64_t tasks, int64_t columnGranule = 0);

  int64_t tasks() const { return rowParts_ * columnParts_; }

  /// Calls `body(turn, rows, columns)` for each of the task's blocks.
  template <class Body>
  void visit(int64_t task, const Body& body) const {
    const Range columns = partOf(columns_, columnParts_, task % columnParts_, columnGranule_);
    for (Range left = partOf(turns_ * rows_, rowParts_, task / columnParts_); left.size() > 0;) {
      const int64_t first = left.begin % rows_, count = std::min(left.size(), rows_ - first);
      body(left.begin / rows_, Range{first, first + count}, columns);
      left.begin += count;
    }
  }

 private:
  int64_t turns_, rows_, columns_, columnGranule_;
  int64_t rowParts_, columnParts_;
};

}  // namespace willow::cpu
