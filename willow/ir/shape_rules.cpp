#include "willow/ir/shape_rules.hpp"

#include <algorithm>

#include "willow/ir/ops.hpp"
#include "willow/support/fail.hpp"

namespace willow::ir {

DataType sameElementType(const Operands& in, size_t first, size_t end) {
  for (size_t i = first + 1; i < std::min(end, in.size()); ++i) {
    if (in[i].element != in[first].element) {
      fail("the operands must have one element type, but {} and {}", in.describe(first), in.describe(i));
    }
  }
  return in[first].element;
}

DataType sameFloatType(const Operands& in) {
  if (!isFloat(sameElementType(in))) fail("it takes floating-point values, but {}", in.describe(0));
  return in[0].element;
}

void requireRankAtLeast(const Operands& in, size_t index, int rank) {
  if (in[index].rank() < rank) fail("it needs at least {} axes, but {}", rank, in.describe(index));
}

int64_t checkedAxis(const Operands& in, int64_t axis) {
  if (axis < 0 || axis >= in[0].rank()) fail("there is no axis {}, since {}", axis, in.describe(0));
  return axis;
}

void requireNonNegative(const Operands& in, const Dims& amounts, std::string_view what) {
  for (const Dim& amount : amounts) {
    if (!in.symbols.lessOrEqual(0, amount)) fail("{} cannot be negative, as {} is", what, amount.example());
  }
}

void requireBroadcastsTo(const Operands& in, size_t index, const Dims& shape) {
  const Dims& own = in[index].shape;
  const auto fits = [&](const Dim& size, const Dim& wanted) {
    return size == 1 || in.symbols.equal(size, size.example() == wanted.example() ? wanted : 1);
  };
  if (own.size() > shape.size() || !std::equal(own.rbegin(), own.rend(), shape.rbegin(), fits)) {
    fail("{}, which does not broadcast to {}", in.describe(index), toString(toDims(examples(shape))));
  }
}

void requireModerate(const Ints& steps) {
  constexpr int64_t kLongestStep = 1 << 24;
  for (const int64_t step : steps) {
    if (step > kLongestStep) fail("a window, stride, dilation or padding of {} is more than {}", step, kLongestStep);
  }
}

Dims windowCounts(const Operands& in, const Dims& spatial, const Dims& window) {
  const Ints &strides = in.attributes[key::strides], &dilations = in.attributes[key::dilations];
  const Dims &before = in.attributes[key::before], &after = in.attributes[key::after];
  for (const size_t count : {window.size(), strides.size(), dilations.size(), before.size(), after.size()}) {
    if (count != spatial.size()) {
      fail("the window, strides, dilations and padding must each cover {} axes, since {}", spatial.size(),
           in.describe(0));
    }
  }
  requireNonNegative(in, before, "padding");
  requireNonNegative(in, after, "padding");
  Dims counts;
  for (size_t axis = 0; axis < spatial.size(); ++axis) {
    if (strides[axis] < 1 || dilations[axis] < 1 || !in.symbols.lessOrEqual(1, window[axis])) {
      fail("the window, strides and dilations must be positive");
    }
    requireModerate(
        {window[axis].example(), strides[axis], dilations[axis], before[axis].example(), after[axis].example()});
    const Dim room = spatial[axis] + before[axis] + after[axis] - ((window[axis] - 1) * dilations[axis] + 1);
    counts.push_back(floorDiv(room, strides[axis]) + 1);
  }
  return counts;
}

}  // namespace willow::ir
