#include "willow/targets/cpu/steps/loops.hpp"

#include <algorithm>

namespace willow::cpu {
namespace {

/// Handing work to a spinning worker and hearing back takes 1,000 cycles where the cores share a cache, and 5,000 where
/// they do not. The work's data has to move too.
constexpr double kLeastParallelCycles = 10000;
/// Tasks this long make claiming them negligible, and leave something to take from a thread that falls behind.
constexpr double kTaskCycles = 30000;
constexpr double kMostTasksForEachThread = 8;

}  // namespace

LoopNest::LoopNest(std::span<const View> views, std::span<const int64_t> axes) {
  once_.strides.assign(views.size(), 1);
  for (const int64_t axis : axes) {
    Loop loop{views[0].shape[axis]};
    if (loop.size == 1) continue;
    for (const View& view : views) loop.strides.push_back(view.strides[axis]);
    const auto continues = [&](int64_t outer, int64_t inner) { return outer == inner * loop.size; };
    if (!loops_.empty() && std::ranges::equal(loops_.back().strides, loop.strides, continues)) {
      loop.size *= loops_.back().size;
      loops_.pop_back();
    }
    loops_.push_back(loop);
  }
}

LoopNest LoopNest::inMemoryOrder(std::span<const View> views, const std::function<bool(int64_t)>& keep) {
  std::vector<int64_t> axes;
  for (int64_t axis = 0; axis < views[0].rank(); ++axis) {
    if (!keep || keep(axis)) axes.push_back(axis);
  }
  std::ranges::stable_sort(axes, std::greater(), [&](int64_t axis) { return std::abs(views[0].strides[axis]); });
  return {views, axes};
}

Loop LoopNest::takeInnermost() {
  Loop loop = innermost();
  if (!loops_.empty()) loops_.pop_back();
  return loop;
}

int64_t LoopNest::count() const {
  int64_t count = 1;
  for (const Loop& loop : loops_) count *= loop.size;
  return count;
}

Plane planeOf(const View& view, int64_t rowStride, int64_t columnStride, int64_t imageStride) {
  return {nullptr, rowStride, columnStride, imageStride, view.type, bitsOf(view.type) / 8};
}

int64_t taskCount(double cycles, int threads) {
  const int64_t useful = std::min(static_cast<double>(threads), 2 * cycles / kLeastParallelCycles);
  if (useful < 2) return 1;
  return useful * static_cast<int64_t>(std::clamp(cycles / threads / kTaskCycles, 1.0, kMostTasksForEachThread));
}

Blocks::Blocks(int64_t turns, int64_t rows, int64_t columns, int64_t tasks, int64_t columnGranule)
    : turns_(turns), rows_(rows), columns_(columns), columnGranule_(std::max<int64_t>(columnGranule, 1)) {
  // With several rows for each task, one more or less does not matter.
  constexpr int64_t kAmpleRows = 4;
  const int64_t allRows = std::max<int64_t>(turns * rows, 1), granules = ceilDiv(columns, columnGranule_);
  const bool byColumns = columnGranule > 0 && allRows < kAmpleRows * tasks && granules > allRows;
  columnParts_ = byColumns ? std::min(tasks, granules) : 1;
  rowParts_ = std::min(allRows, ceilDiv(tasks, columnParts_));
}

}  // namespace willow::cpu
