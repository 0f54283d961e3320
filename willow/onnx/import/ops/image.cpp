// The ops that sample images at given points or in boxes, and those that undo a window.
#include "willow/ir/image_ops.hpp"
#include "willow/ir/scatter_ops.hpp"
#include "willow/ir/shape_rules.hpp"
#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/geometry.hpp"

namespace willow::importer {
namespace {

using ir::Beyond;
using ir::Filter;

/// More samples along a bin than this add nothing but time: models use 0 to 4.
constexpr int64_t kMaxSamplesPerBin = 1024;

Dims spatialSizes(const Value* x) { return {x->shape().begin() + 2, x->shape().end()}; }

Dims joined(Dims first, const Dims& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

/// The strides, dilations and padding of a window of `count` axes.
ir::Attributes slidingOf(const NodeReader& node, int64_t count) {
  if (count < 1) fail("the window needs an axis");
  const Ints pads = perAxis(node, "pads", 2 * count, 0);
  return {key::strides(perAxis(node, "strides", count, 1)), key::dilations(perAxis(node, "dilations", count, 1)),
          key::before({pads.begin(), pads.begin() + count}), key::after({pads.begin() + count, pads.end()})};
}

Value* gridSample(NodeReader& node) {
  Value* x = node.input(0);
  Value* grid = node.widened(node.input(1));
  requireRankAtLeast(x, 3);
  if (grid->rank() != x->rank()) fail("the ranks must agree, but {} and {}", describe(x), describe(node.input(1)));
  const int axes = x->rank() - 2;
  const Dim batch = x->shape()[0];
  const Dims points(grid->shape().begin() + 1, grid->shape().end() - 1);
  node.withShape(node.input(1), joined(joined({batch}, points), {axes}));
  const bool corners = node.flag("align_corners");
  Values operands{x};
  for (int axis = 0; axis < axes; ++axis) {
    // The grid names the last axis first, and runs from −1 to 1.
    Value* along = node.reshape(node.slice(grid, axes + 1, axes - 1 - axis, 1), {batch, ir::product(points)});
    Value* span = node.cast(node.sizes({x->shape()[axis + 2] - (corners ? 1 : 0)}, {}), grid->element());
    Value* doubled = node.add(op::Mul, {node.add(op::Add, {along, node.like(grid, 1)}), span});
    if (!corners) doubled = node.add(op::Sub, {doubled, node.like(grid, 1)});
    operands.push_back(node.add(op::Mul, {doubled, node.like(grid, 0.5)}));
  }
  const auto filter = node.choice<Filter>("mode", {{"nearest", Filter::Nearest},
                                                   {"linear", Filter::Linear},
                                                   {"bilinear", Filter::Linear},
                                                   {"cubic", Filter::Cubic},
                                                   {"bicubic", Filter::Cubic}});
  const auto beyond =
      node.choice<Beyond>("padding_mode", {{"zeros", Beyond::Zeros},
                                           {"border", Beyond::Border},
                                           {"reflection", corners ? Beyond::MirrorAtMiddles : Beyond::MirrorAtEdges}});
  Value* y = node.add(op::SampleAt, operands, {key::filter(filter), key::beyond(beyond)});
  return node.reshape(y, joined({batch, x->shape()[1]}, points));
}

Value* roiAlign(NodeReader& node) {
  const bool halfPixel = node.opset() >= 16 && node.choice<bool>("coordinate_transformation_mode",
                                                                 {{"half_pixel", true}, {"output_half_pixel", false}});
  const auto reduction =
      node.choice<ir::Reduction>("mode", {{"avg", ir::Reduction::Mean}, {"max", ir::Reduction::Max}});
  const int64_t samples = node.integer("sampling_ratio");
  if (samples > kMaxSamplesPerBin) unsupported(fmt::format("a sampling_ratio above {}", kMaxSamplesPerBin));
  return node.add(op::RoiAlign, node.inputs(),
                  {key::window({node.integer("output_height"), node.integer("output_width")}),
                   key::scale(node.real("spatial_scale")), key::samplesPerBin(samples), key::halfPixel(halfPixel),
                   key::reduction(reduction)});
}

Value* maxRoiPool(NodeReader& node) {
  Value* rois = node.input(1);
  requireRankAtLeast(rois, 2);
  const Dim count = rois->shape()[0];
  node.withShape(rois, {count, 5});
  return node.add(op::RoiPool,
                  {node.input(), node.slice(rois, 1, 1, 4), node.reshape(node.slice(rois, 1, 0, 1), {count})},
                  {key::window(node.integers("pooled_shape")), key::scale(node.real("spatial_scale"))});
}

/// Indices count within the shape that the window gives. A larger `output_shape` adds zeros at the ends.
Value* maxUnpool(NodeReader& node) {
  Value* x = node.input();
  requireRankAtLeast(x, 3);
  const Ints& window = node.integers("kernel_shape");
  if (window.size() != x->rank() - 2) fail("the window has {} axes, but {}", window.size(), describe(x));
  const ir::Attributes sliding = slidingOf(node, std::ssize(window));
  Dims shape = x->shape();
  for (size_t i = 0; i < window.size(); ++i) {
    shape[i + 2] =
        (shape[i + 2] - 1) * sliding[key::strides][i] + window[i] - sliding[key::before][i] - sliding[key::after][i];
  }
  Value* indices = node.withShape(node.input(1), x->shape());
  Value* y =
      node.add(op::Scatter, {node.filled(x->element(), 0, {ir::product(shape)}), node.flat(indices), node.flat(x)},
               {key::axis(0), key::update(ir::Update::Replace)});
  y = node.reshape(y, shape);
  if (!node.optionalInput(2)) return y;
  Dims extra = node.dimsOf(node.input(2));
  if (extra.size() != shape.size()) fail("the output's shape has {} axes, but {}", extra.size(), describe(x));
  for (size_t axis = 0; axis < shape.size(); ++axis) extra[axis] = extra[axis] - shape[axis];
  return node.add(op::Pad, {y, node.like(y, 0)},
                  {key::before(Dims(shape.size())), key::after(extra), key::padMode(ir::PadMode::Constant)});
}

Value* col2Im(NodeReader& node) {
  const Dims image = node.dimsOf(node.input(1));
  return node.add(
      op::SumWindows, {node.input()},
      slidingOf(node, std::ssize(image)).with({key::shape(image), key::window(node.integersOf(node.input(2)))}));
}

/// What each tap of each window reads in a deformable convolution, as [N·offset groups, C/offset groups, taps·windows].
Value* deformedTaps(NodeReader& node, const ir::Attributes& sliding, const Dims& window, const Dims& counts) {
  Value* x = node.widened(node.input());
  const int64_t groups = node.integer("offset_group");
  const int axes = x->rank() - 2;
  if (groups < 1 || !node.symbols().equal(floorDiv(x->shape()[1], groups) * groups, x->shape()[1])) {
    fail("the channels cannot be split into {} offset groups, since {}", groups, describe(node.input()));
  }
  const Dim batch = x->shape()[0], images = batch * groups, taps = ir::product(window), windows = ir::product(counts);
  node.withShape(node.input(2), joined({batch, taps * groups * axes}, counts));
  Value* offsets = node.reshape(node.widened(node.input(2)), {images, taps, axes, windows});
  const auto steps = [&](const Dim& count, int axis, int64_t step) {
    return node.add(op::Mul, {node.cast(node.positions(count, axis, 2 * axes), x->element()),
                              node.like(x, static_cast<double>(step))});
  };
  Values operands{node.reshape(x, joined({images, floorDiv(x->shape()[1], groups)}, spatialSizes(x)))};
  for (int axis = 0; axis < axes; ++axis) {
    Value* starts = node.add(op::Sub, {steps(counts[axis], axes + axis, sliding[key::strides][axis]),
                                       node.like(x, static_cast<double>(sliding[key::before][axis].offset()))});
    Value* regular = node.add(op::Add, {starts, steps(window[axis], axis, sliding[key::dilations][axis])});
    Value* shifts = node.reshape(node.slice(offsets, 2, axis, 1), joined(joined({images}, window), counts));
    operands.push_back(node.reshape(node.add(op::Add, {shifts, regular}), {images, taps * windows}));
  }
  Value* samples = node.add(op::SampleAt, operands, {key::filter(Filter::Linear), key::beyond(Beyond::Zeros)});
  if (!node.optionalInput(4)) return samples;
  node.withShape(node.input(4), joined({batch, taps * groups}, counts));
  return node.add(op::Mul, {samples, node.reshape(node.widened(node.input(4)), {images, 1, taps * windows})});
}

Value* deformConv(NodeReader& node) {
  Value* x = node.input(0);
  Value* weights = node.input(1);
  const Dims window = windowOf(node, x, weights);
  const ir::Attributes sliding = slidingOf(node, x->rank() - 2);
  const Dims counts = ir::windowCounts({{&x, 1}, sliding, node.symbols()}, spatialSizes(x), window);
  const int64_t groups = node.integer("group");
  const Dim batch = x->shape()[0], filters = weights->shape()[0], depth = flattenedAt(weights->shape(), 1)[1];
  if (groups < 1 || !node.symbols().equal(weights->shape()[1] * groups, x->shape()[1]) ||
      !node.symbols().equal(floorDiv(filters, groups) * groups, filters)) {
    fail("there cannot be {} groups, since {} and {}", groups, describe(x), describe(weights));
  }
  Value* columns =
      node.reshape(deformedTaps(node, sliding, window, counts), {batch, groups, depth, ir::product(counts)});
  Value* y =
      node.add(op::MatMul, {node.reshape(node.widened(weights), {groups, floorDiv(filters, groups), depth}), columns});
  y = node.reshape(y, joined({batch, filters}, counts));
  if (Value* bias = node.optionalInput(3)) {
    node.withShape(bias, {filters});
    y = node.add(op::Add, {y, node.perChannel(node.widened(bias), y->rank())});
  }
  return node.cast(y, x->element());
}

constexpr Lowering kLowerings[] = {
    {"Col2Im", col2Im},         {"DeformConv", deformConv}, {"GridSample", gridSample},
    {"MaxRoiPool", maxRoiPool}, {"MaxUnpool", maxUnpool},   {"RoiAlign", roiAlign},
};

}  // namespace

std::span<const Lowering> imageLowerings() { return kLowerings; }

}  // namespace willow::importer
