#include "willow/targets/cpu/strides.hpp"

#include <algorithm>
#include <limits>
#include <ranges>

#include "willow/ir/editor.hpp"

namespace willow::cpu {
namespace {

using ir::Dim;
using ir::Dims;

/// How far out in memory an axis lies.
int64_t distanceOf(const Operand& view, int64_t axis) {
  const int64_t stride = std::abs(view.strides[axis].example());
  return view.type.shape[axis] == 1 || stride == 0 ? std::numeric_limits<int64_t>::max() : stride;
}

/// Axes of a shape, and those of another, that hold the same elements.
struct Group {
  ir::Ints from, to;
};

std::vector<Group> matchAxes(const Dims& from, const Dims& to) {
  std::vector<Group> groups(1);
  Dim fromSize = 1, toSize = 1;
  for (int64_t i = 0, j = 0; i < std::ssize(from) || j < std::ssize(to);) {
    const bool fromIsBehind = floorDiv(toSize, fromSize) * fromSize == toSize;
    if (j == std::ssize(to) || (i < std::ssize(from) && fromIsBehind)) {
      fromSize = fromSize * from[i];
      groups.back().from.push_back(i++);
    } else {
      toSize = toSize * to[j];
      groups.back().to.push_back(j++);
    }
    if (fromSize == toSize) {
      groups.emplace_back();
      fromSize = toSize = 1;
    }
  }
  return groups;
}

}  // namespace

Dims denseStrides(const Dims& shape, const AxisOrder& order) {
  Dims strides(shape.size());
  Dim stride = 1;
  for (const int64_t axis : order | std::views::reverse) {
    strides[axis] = stride;
    stride = stride * shape[axis];
  }
  return strides;
}

Operand rowMajorIn(Operand::Space space, size_t buffer, const ir::Type& type) {
  return {space, static_cast<int>(buffer), type, denseStrides(type.shape, ir::identityPermutation(type.rank()))};
}

AxisOrder orderOf(const Operand& view) {
  AxisOrder order = ir::identityPermutation(view.type.rank());
  std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return distanceOf(view, axis); });
  return order;
}

std::optional<int64_t> innermostOf(const Dims& shape, const AxisOrder& order) {
  const auto found = std::find_if(order.rbegin(), order.rend(), [&](int64_t axis) { return shape[axis] != 1; });
  return found == order.rend() ? std::nullopt : std::optional(*found);
}

bool hasUnitStride(const Operand& view, int64_t axis) { return view.type.shape[axis] == 1 || view.strides[axis] == 1; }

std::optional<Dim> mergedStride(const Operand& view, std::span<const int64_t> axes) {
  std::optional<Dim> innermost, expected;
  for (const int64_t axis : axes | std::views::reverse) {
    if (view.type.shape[axis] == 1) continue;
    if (expected && view.strides[axis] != *expected) return std::nullopt;
    if (!innermost) innermost = view.strides[axis];
    expected = view.strides[axis] * view.type.shape[axis];
  }
  return innermost.value_or(1);
}

bool isBroadcast(const Operand& view) {
  return std::ranges::any_of(ir::identityPermutation(view.type.rank()),
                             [&](int64_t axis) { return view.strides[axis] == 0 && view.type.shape[axis] != 1; });
}

bool sameView(const Operand& a, const Operand& b) {
  const auto sameStride = [&](int64_t axis) { return a.type.shape[axis] == 1 || a.strides[axis] == b.strides[axis]; };
  return a.space == b.space && a.buffer == b.buffer && a.offset == b.offset && a.type.rank() == b.type.rank() &&
         std::ranges::all_of(ir::identityPermutation(a.type.rank()), sameStride);
}

Operand transposed(const Operand& view, const ir::Ints& permutation) {
  Operand result = view;
  result.type.shape = ir::permuted(view.type.shape, permutation);
  result.strides = ir::permuted(view.strides, permutation);
  return result;
}

Operand broadcast(const Operand& view, const Dims& shape) {
  Operand result = view;
  result.type.shape = shape;
  result.strides.assign(shape.size(), 0);
  for (size_t axis = 0, added = shape.size() - view.strides.size(); axis < view.strides.size(); ++axis) {
    // Where the forms differ, a guard holds the sizes to what the examples show: equal, or stretched from 1.
    const Dim& size = view.type.shape[axis];
    if (size != 1 && size.example() == shape[added + axis].example()) result.strides[added + axis] = view.strides[axis];
  }
  return result;
}

Operand sliced(const Operand& view, const Dims& starts, const ir::Ints& strides, const Dims& shape) {
  Operand result = view;
  result.type.shape = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    result.offset = result.offset + starts[axis] * view.strides[axis];
    if (shape[axis] != 1) result.strides[axis] = view.strides[axis] * strides[axis];
  }
  return result;
}

std::optional<Operand> reshaped(const Operand& view, const Dims& shape) {
  Operand result = view;
  result.type.shape = shape;
  result.strides.assign(shape.size(), 0);
  for (const Group& group : matchAxes(view.type.shape, shape)) {
    std::optional<Dim> stride = mergedStride(view, group.from);
    if (!stride) return std::nullopt;
    for (const int64_t axis : group.to | std::views::reverse) {
      result.strides[axis] = *stride;
      stride = *stride * shape[axis];
    }
  }
  return result;
}

AxisOrder orderAfterReshape(const Operand& view, const Dims& shape) {
  std::vector<Group> groups = matchAxes(view.type.shape, shape);
  std::ranges::stable_sort(groups, std::greater(), [&](const Group& group) {
    int64_t nearest = std::numeric_limits<int64_t>::max();
    for (const int64_t axis : group.from) nearest = std::min(nearest, distanceOf(view, axis));
    return nearest;
  });
  AxisOrder order;
  for (const Group& group : groups) order.insert(order.end(), group.to.begin(), group.to.end());
  return order;
}

}  // namespace willow::cpu
