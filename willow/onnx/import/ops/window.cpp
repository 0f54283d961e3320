// The ops that slide a window: Conv and the pools.
#include "willow/ir/image_ops.hpp"
#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/geometry.hpp"
#include "willow/onnx/import/ops/series.hpp"

namespace willow::importer {
namespace {

/// One entry for each spatial axis.
struct Geometry {
  Ints strides;
  Ints dilations;
  Dims before;
  Dims after;
  /// From the window's first tap to its last.
  Dims extents;

  ir::Attributes attributes() const {
    return {key::strides(strides), key::dilations(dilations), key::before(before), key::after(after)};
  }
};

/// The padding with which there is a window for each stride that begins in the input.
Dim samePadding(const Dim& size, const Dim& extent, int64_t stride) {
  if (extent == 1) return 0;
  const Dim total = (ceilDiv(size, stride) - 1) * stride + extent - size;
  return (extent - stride).provablyNonNegative() ? total : maxOf(total, 0);
}

Geometry geometryOf(const NodeReader& node, const Dims& window) {
  const Value* x = node.input();
  const size_t count = x->rank() - 2;
  if (window.size() != count) fail("the window has {} axes, but {}", window.size(), describe(x));
  const AutoPad autoPad = autoPadOf(node);
  const Ints pads = autoPad == AutoPad::Explicit ? perAxis(node, "pads", 2 * count, 0) : Ints(2 * count, 0);
  Geometry geometry{perAxis(node, "strides", count, 1),
                    perAxis(node, "dilations", count, 1),
                    {pads.begin(), pads.begin() + std::ssize(window)},
                    {pads.begin() + std::ssize(window), pads.end()},
                    {}};
  for (size_t axis = 0; axis < count; ++axis) {
    geometry.extents.push_back((window[axis] - 1) * geometry.dilations[axis] + 1);
    if (autoPad != AutoPad::SameUpper && autoPad != AutoPad::SameLower) continue;
    const Dim total = samePadding(x->shape()[axis + 2], geometry.extents[axis], geometry.strides[axis]);
    geometry.before[axis] = autoPad == AutoPad::SameUpper ? floorDiv(total, 2) : ceilDiv(total, 2);
    geometry.after[axis] = total - geometry.before[axis];
  }
  return geometry;
}

Value* conv(NodeReader& node) {
  Value* x = node.input(0);
  Value* weights = node.input(1);
  const Dims window = windowOf(node, x, weights);
  Value* bias = node.optionalInput(2) ? node.input(2) : node.filled(x->element(), 0, {weights->shape()[0]});
  return node.add(op::Conv, {x, weights, bias},
                  geometryOf(node, window).attributes().with({key::groups(node.integer("group"))}));
}

ir::Attributes poolAttributes(const NodeReader& node) {
  const Value* x = node.input();
  requireRankAtLeast(x, 3);
  const Ints& window = node.integers("kernel_shape");
  const Geometry geometry = geometryOf(node, ir::toDims(window));
  Dims shape;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const Dim lead = geometry.before[axis] + x->shape()[axis + 2];
    const Dim overhang = geometry.after[axis] - geometry.extents[axis] + geometry.strides[axis];
    // With ceil_mode the last window may reach past the padding, but must begin before the input ends.
    shape.push_back(node.flag("ceil_mode") ? ceilDiv(lead + minOf(overhang, 0), geometry.strides[axis])
                                           : floorDiv(lead + overhang, geometry.strides[axis]));
  }
  return geometry.attributes().with({key::window(window), key::shape(shape)});
}

Values maxPool(NodeReader& node) {
  const ir::Attributes attributes = poolAttributes(node);
  Value* y = node.add(op::MaxPool, {node.input()}, attributes);
  if (!node.hasOutput(1)) return {y};
  return {
      y, node.add(op::MaxPoolIndices, {node.input()}, attributes.with({key::columnMajor(node.flag("storage_order"))}))};
}

/// A sum is a mean that counts padding, once the padding covers every window.
Value* lpPool(NodeReader& node) {
  const ir::Attributes attributes = poolAttributes(node);
  const Ints& window = attributes[key::window];
  Dims after = attributes[key::after];
  for (size_t axis = 0; node.flag("ceil_mode") && axis < after.size(); ++axis) {
    after[axis] = after[axis] + attributes[key::strides][axis] - 1;
  }
  return lpNormOf(node, [&](Value* powers) {
    Value* means = node.add(op::AveragePool, {powers}, attributes.with({key::after(after), key::countPadding(true)}));
    return node.add(op::Mul, {means, node.like(means, static_cast<double>(elementCount(window)))});
  });
}

Value* averagePool(NodeReader& node) {
  return node.add(op::AveragePool, {node.input()},
                  poolAttributes(node).with({key::countPadding(node.flag("count_include_pad"))}));
}

constexpr Lowering kLowerings[] = {
    {"AveragePool", averagePool}, {"Conv", conv}, {"LpPool", lpPool}, {"MaxPool", maxPool}};

}  // namespace

std::span<const Lowering> windowLowerings() { return kLowerings; }

}  // namespace willow::importer
