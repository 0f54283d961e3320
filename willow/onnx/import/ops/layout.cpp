// The ops that keep every element, and change the shape or the order.
#include <fmt/ranges.h>

#include "willow/onnx/import/lowerings.hpp"

namespace willow::importer {
namespace {

Value* reshape(NodeReader& node) {
  Value* x = node.input(0);
  const Dims asked = node.dimsOf(node.input(1));
  ir::Symbols& symbols = node.symbols();
  const auto refuse = [&] {
    fail("{}, which cannot take the shape [{}]", describe(x), fmt::join(ir::examples(asked), ","));
  };

  // Sizes that carry over are left out of the division, which then also works where one of them is zero.
  Dims shape = asked;
  Ints kept;
  std::optional<int64_t> inferred;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool inInput = axis < x->rank();
    if ((inInput && shape[axis] == x->shape()[axis]) || (!node.flag("allowzero") && symbols.equal(shape[axis], 0))) {
      if (!inInput) refuse();
      shape[axis] = x->shape()[axis];
      kept.push_back(axis);
    } else if (symbols.equal(shape[axis], -1)) {
      if (inferred) refuse();
      inferred = axis;
      shape[axis] = 1;
    }
  }
  if (inferred) {
    const Dim total = ir::product(withoutAxes(x->shape(), kept));
    const Dim others = ir::product(withoutAxes(shape, kept));
    if (others.example() <= 0 || total.example() % others.example() != 0) refuse();
    shape[*inferred] = floorDiv(total, others);
  }
  return node.reshape(x, shape);
}

Value* flatten(NodeReader& node) {
  Value* x = node.input();
  const int64_t axis = node.integer("axis");
  return node.reshape(x, flattenedAt(x->shape(), axis == x->rank() ? axis : axisWithin(axis, x->rank())));
}

Value* squeeze(NodeReader& node) {
  Value* x = node.input();
  const std::optional<Ints> given = node.integersFrom("axes", 1);
  Ints axes;
  for (const int64_t axis : given ? axesWithin(*given, x->rank()) : axesFrom(0, x->rank())) {
    if (node.symbols().equal(x->shape()[axis], 1)) {
      axes.push_back(axis);
    } else if (given) {
      fail("axis {} must have size 1, but {}", axis, describe(x));
    }
  }
  return node.reshape(x, withoutAxes(x->shape(), axes));
}

Value* unsqueeze(NodeReader& node) {
  Dims shape = node.input()->shape();
  Ints axes = *node.integersFrom("axes", 1);
  axes = axesWithin(axes, std::ssize(shape) + std::ssize(axes));
  std::ranges::sort(axes);
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return node.reshape(node.input(), shape);
}

Value* transpose(NodeReader& node) {
  Ints reversed = ir::identityPermutation(node.input()->rank());
  std::ranges::reverse(reversed);
  return node.transpose(node.input(), node.integers("perm", reversed));
}

Value* concat(NodeReader& node) {
  const int64_t axis = axisWithin(node.integer("axis"), node.input()->rank());
  return node.inputs().size() == 1 ? node.input() : node.add(op::Concat, node.inputs(), {key::axis(axis)});
}

Value* expand(NodeReader& node) {
  return node.expand(node.input(0), node.symbols().broadcast(node.input(0)->shape(), node.dimsOf(node.input(1))));
}

Value* tile(NodeReader& node) {
  Value* x = node.input(0);
  const Dims repeats = node.dimsOf(node.input(1));
  if (std::ssize(repeats) != x->rank()) fail("it has repeats for {} axes, but {}", repeats.size(), describe(x));
  Dims spaced, repeated, merged;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (repeats[axis] != 1) {
      spaced.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    spaced.push_back(x->shape()[axis]);
    repeated.push_back(x->shape()[axis]);
    merged.push_back(repeats[axis] * x->shape()[axis]);
  }
  return node.reshape(node.expand(node.reshape(x, spaced), repeated), merged);
}

/// The side of a block, for an input of [N,C,H,W].
Dim blockSize(const NodeReader& node) {
  if (node.input()->rank() != 4) fail("it takes 4 axes, but {}", describe(node.input()));
  if (node.integer("blocksize") < 1) fail("the block size must be positive");
  return node.integer("blocksize");
}

Value* depthToSpace(NodeReader& node) {
  const Dim block = blockSize(node);
  const Dims& s = node.input()->shape();
  const Dim channels = floorDiv(s[1], block * block);
  const bool channelsFirst = node.has("mode") && node.choice<bool>("mode", {{"DCR", false}, {"CRD", true}});
  Value* blocks =
      channelsFirst
          ? node.transpose(node.reshape(node.input(), {s[0], channels, block, block, s[2], s[3]}), {0, 1, 4, 2, 5, 3})
          : node.transpose(node.reshape(node.input(), {s[0], block, block, channels, s[2], s[3]}), {0, 3, 4, 1, 5, 2});
  return node.reshape(blocks, {s[0], channels, s[2] * block, s[3] * block});
}

Value* spaceToDepth(NodeReader& node) {
  const Dim block = blockSize(node);
  const Dims& s = node.input()->shape();
  const Dim height = floorDiv(s[2], block);
  const Dim width = floorDiv(s[3], block);
  Value* blocks = node.reshape(node.input(), {s[0], s[1], height, block, width, block});
  return node.reshape(node.transpose(blocks, {0, 3, 5, 1, 2, 4}), {s[0], s[1] * block * block, height, width});
}

constexpr Lowering kLowerings[] = {
    {"Concat", concat},       {"DepthToSpace", depthToSpace}, {"Expand", expand},   {"Flatten", flatten},
    {"Reshape", reshape},     {"SpaceToDepth", spaceToDepth}, {"Squeeze", squeeze}, {"Tile", tile},
    {"Transpose", transpose}, {"Unsqueeze", unsqueeze},
};

}  // namespace

std::span<const Lowering> layoutLowerings() { return kLowerings; }

}  // namespace willow::importer
