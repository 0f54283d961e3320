// The pools and Resizes that the channels-last kernels cannot take, or would take slowly.
#include <algorithm>

#include "willow/passes/decompose.hpp"
#include "willow/reference/evaluate.hpp"
#include "willow/targets/cpu/lowering.hpp"
#include "willow/targets/cpu/ops.hpp"

namespace willow::cpu {
namespace {

namespace core = ir::op;
using ir::Dim;
using ir::Dims;
using ir::Node;
using ir::Value;
using passes::Rewriter;

/// A small pool that pads nothing is an elementwise chain on slices, which takes any layout and type.
bool poolBySlices(Rewriter& rewriter, Node& pool) {
  constexpr int64_t kMostTaps = 9;
  if (!pool.is(core::MaxPool) && !pool.is(core::AveragePool)) return false;
  Value* x = pool.input(0);
  const ir::Ints &window = pool[key::window], &strides = pool[key::strides];
  const Dims none(window.size());
  const bool slides = std::ranges::count(strides, 1) == std::ssize(strides);
  if (!liesInPlanes(x, pool.output()) || !slides || pool[key::before] != none || pool[key::after] != none ||
      std::ranges::max(window) > kMostTaps || elementCount(window) > kMostTaps)
    return false;
  Value* result = nullptr;
  for (int64_t tap = 0; tap < elementCount(window); ++tap) {
    Value* part = x;
    for (int64_t axis = 0, rest = tap; axis < std::ssize(window); rest /= window[axis++])
      part = rewriter.slice(part, 2 + axis, rest % window[axis] * pool[key::dilations][axis],
                            pool.output()->shape()[2 + axis]);
    result = result ? rewriter.add(pool.is(core::MaxPool) ? core::Max : core::Add, {result, part}) : part;
  }
  if (pool.is(core::MaxPool)) return rewriter.replace(result);
  return rewriter.replace(
      rewriter.add(core::Div, {result, rewriter.scalar(x->element(), static_cast<double>(elementCount(window)))}));
}

/// The kernels of pools and Resize are for float32 and channels-last. Gathers take any type and planes, and float32
/// holds any byte.
bool pickElements(Rewriter& rewriter, Node& node) {
  const bool picks = node.is(core::Resize) && node[key::interpolation] == ir::Interpolation::Nearest;
  if (!picks && !node.is(core::MaxPool)) return false;
  Value* x = node.input(0);
  if (x->element() == DataType::FLOAT && !liesInPlanes(x, node.output())) return false;
  if (picks && reference::isStatic(node) && ir::constants(x->shape())) return passes::resizeByGathers(rewriter, node);
  if (x->element() != DataType::UINT8 && x->element() != DataType::INT8) return false;
  Value* wide = rewriter.add(node.op(), {rewriter.cast(x, DataType::FLOAT)}, node.attributes());
  return rewriter.replace(rewriter.cast(wide, x->element()));
}

/// Applies a pool or a Resize along one axis of x alone, as a picture of one row whose channels are all the other axes.
/// Its lists of attributes cover the last two axes, or all four, and `index` is the axis's place in the node's own.
Value* alongOneAxis(Rewriter& rewriter, const Node& node, Value* x, int64_t axis, int64_t index) {
  ir::Ints order = ir::identityPermutation(x->rank());
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  Dims shape = ir::permuted(x->shape(), order);
  const Dim channels = product(std::span(shape).first(shape.size() - 1));
  Value* rows = rewriter.reshape(rewriter.transpose(x, order), {1, channels, 1, shape.back()});
  shape.back() = node.output()->shape()[axis];

  ir::Attributes attributes = node.attributes();
  if (node.is(core::Resize)) {
    attributes =
        attributes.with({key::shape({1, channels, 1, shape.back()}), key::scales({1, 1, 1, node[key::scales][index]})});
  } else {
    for (const auto& list : {key::window, key::strides, key::dilations}) attributes.set(list({1, node[list][index]}));
    for (const auto& list : {key::before, key::after}) attributes.set(list({0, node[list][index]}));
    attributes.set(key::shape({1, shape.back()}));
  }
  return rewriter.transpose(rewriter.reshape(rewriter.add(node.op(), {rows}, attributes), shape),
                            ir::inversePermutation(order));
}

/// Pools and Resize are separable. That serves the ranks that have no kernel, and pictures whose few channels would
/// leave most lanes idle.
bool separateAxes(Rewriter& rewriter, Node& node) {
  constexpr int64_t kFewChannels = 2;
  const bool resizes = node.is(core::Resize);
  if (!resizes && !node.is(core::MaxPool) && !node.is(core::AveragePool)) return false;
  Value* x = node.input(0);
  if (x->element() != DataType::FLOAT) return false;
  if (hasTunedKernel(node)) {
    const bool isThin = x->rank() == 4 && x->shape()[1].constant().value_or(kFewChannels + 1) <= kFewChannels;
    if (!isThin || x->shape()[2] == 1) return false;
  }
  for (int64_t axis = resizes ? 0 : 2; axis < node.output()->rank(); ++axis) {
    const double scale = resizes ? node[key::scales][axis] : 0;
    if (resizes && x->shape()[axis] == node.output()->shape()[axis] && (scale == 0 || scale == 1)) continue;
    x = alongOneAxis(rewriter, node, x, axis, resizes ? axis : axis - 2);
  }
  return rewriter.replace(x);
}

/// A model's outputs lie in planes. So one that is upsampled, such as a map of classes, has its columns done while it
/// is small, and then its rows, with each plane as a picture of one column whose channels are the plane's columns.
bool upsampleInPlanes(Rewriter& rewriter, Node& resize) {
  constexpr int64_t kLeastFactor = 2, kLeastColumns = 32;
  if (!resize.is(core::Resize) || !hasTunedKernel(resize) || !resize.output()->isGraphOutput()) return false;
  const Dims &from = resize.input(0)->shape(), &to = resize.output()->shape();
  if (to[2].example() < kLeastFactor * from[2].example() || to[3].example() < kLeastColumns) return false;
  const Dim planes = to[0] * to[1];
  Value* wide = alongOneAxis(rewriter, resize, resize.input(0), 3, 3);
  Value* columns = rewriter.transpose(rewriter.reshape(wide, {planes, 1, from[2], to[3]}), {0, 3, 2, 1});
  Value* tall = rewriter.add(core::Resize, {columns},
                             resize.attributes().with({key::shape({planes, to[3], to[2], 1}),
                                                       key::scales({1, 1, resize[key::scales][2], 1})}));
  return rewriter.replace(rewriter.reshape(rewriter.transpose(tall, {0, 3, 2, 1}), to));
}

}  // namespace

void decomposeResampling(ir::Graph& graph) {
  passes::applyPatterns(graph, {poolBySlices, pickElements, upsampleInPlanes, separateAxes});
}

}  // namespace willow::cpu
