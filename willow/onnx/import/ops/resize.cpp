// Resize, and Upsample before it.
#include <cmath>

#include "willow/ir/image_ops.hpp"
#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/series.hpp"
#include "willow/reference/fractions.hpp"

namespace willow::importer {
namespace {

using ir::Coordinates;
using ir::Interpolation;
using ir::Rounding;

/// A scale that is a whole number of these parts gives an exact size, so the size can stay symbolic.
constexpr int64_t kScaleParts = 256;

struct Target {
  Dims shape;
  /// 0 where only the size is given.
  ir::Floats scales;
};

Dim scaledSize(ir::Symbols& symbols, const Dim& size, double scale) {
  if (!(scale > 0 && scale < 0x1p31)) fail("{} cannot be a scale", scale);
  const double parts = scale * kScaleParts;
  if (parts == std::floor(parts)) return floorDiv(size * static_cast<int64_t>(parts), kScaleParts);
  if (const auto exact = roundedProduct(symbols, size, scale, DataType::FLOAT, reference::Direction::Down))
    return *exact;
  // In float, where 10 × 0.7 comes to 7.
  const float scaled = static_cast<float>(symbols.specialize(size)) * static_cast<float>(scale);
  if (scaled >= 0x1p62) fail("the scale {} is too large", scale);
  return static_cast<int64_t>(scaled);
}

Ints resizedAxes(const NodeReader& node, size_t count) {
  const int rank = node.input()->rank();
  Ints axes = axesWithin(node.integers("axes", axesFrom(0, rank)), rank);
  if (axes.size() != count) fail("it needs a scale or size for each of {} axes, but has {}", axes.size(), count);
  return axes;
}

Target byScales(const NodeReader& node, const ir::Floats& scales) {
  Target target{node.input()->shape(), ir::Floats(node.input()->rank(), 1)};
  const Ints axes = resizedAxes(node, scales.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    target.shape[axes[i]] = scaledSize(node.symbols(), target.shape[axes[i]], scales[i]);
    target.scales[axes[i]] = scales[i];
  }
  return target;
}

/// One scale for all axes, such that the result just fits within the sizes, or just covers them.
Target keepingAspect(const NodeReader& node, const Ints& sizes) {
  const bool fitsWithin = node.choice<bool>("keep_aspect_ratio_policy", {{"not_larger", true}, {"not_smaller", false}});
  Target target{node.input()->shape(), ir::Floats(node.input()->rank(), 1)};
  const Ints axes = resizedAxes(node, sizes.size());
  ir::Floats ratios;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = node.symbols().specialize(target.shape[axes[i]]);
    if (size < 1 || sizes[i] < 1) fail("an axis without elements has no aspect ratio");
    ratios.push_back(static_cast<double>(sizes[i]) / static_cast<double>(size));
  }
  for (const int64_t axis : axes) {
    target.scales[axis] = fitsWithin ? std::ranges::min(ratios) : std::ranges::max(ratios);
    target.shape[axis] = std::llround(target.scales[axis] * static_cast<double>(target.shape[axis].example()));
  }
  return target;
}

Target bySizes(const NodeReader& node, const Value* sizes) {
  if (node.has("keep_aspect_ratio_policy") && node.text("keep_aspect_ratio_policy") != "stretch") {
    return keepingAspect(node, node.integersOf(sizes));
  }
  const Dims dims = node.dimsOf(sizes);
  Target target{node.input()->shape(), ir::Floats(node.input()->rank(), 0)};
  const Ints axes = resizedAxes(node, dims.size());
  for (size_t i = 0; i < axes.size(); ++i) target.shape[axes[i]] = dims[i];
  return target;
}

Interpolation interpolationOf(const NodeReader& node) {
  // "bilinear" is from before opset 7, and some exporters kept it.
  return node.choice<Interpolation>(
      "mode",
      {{"nearest", Interpolation::Nearest}, {"linear", Interpolation::Linear}, {"bilinear", Interpolation::Linear}});
}

bool isNeutral(double scale) { return scale == 0 || scale == 1; }

Value* addResize(NodeReader& node, Value* x, const Target& target, Coordinates coordinates, Rounding rounding) {
  const Interpolation interpolation = interpolationOf(node);
  if (target.shape == x->shape() && std::ranges::all_of(target.scales, isNeutral)) return x;
  return node.add(op::Resize, {x},
                  {key::shape(target.shape), key::scales(target.scales), key::interpolation(interpolation),
                   key::coordinates(coordinates), key::rounding(rounding)});
}

/// Upsample, and Resize at opset 10. Their nearest element lies below on an axis that grows, and above on one that
/// shrinks.
Value* upsample(NodeReader& node) {
  Value* x = node.input();
  const Target target = byScales(node, node.has("scales") ? node.reals("scales") : node.realsOf(node.input(1)));
  if (interpolationOf(node) == Interpolation::Linear)
    return addResize(node, x, target, Coordinates::Asymmetric, Rounding::Floor);
  for (const bool shrinks : {true, false}) {
    Target step{x->shape(), ir::Floats(x->rank(), 1)};
    for (int axis = 0; axis < x->rank(); ++axis) {
      if ((target.scales[axis] < 1) != shrinks) continue;
      step.shape[axis] = target.shape[axis];
      step.scales[axis] = target.scales[axis];
    }
    x = addResize(node, x, step, Coordinates::Asymmetric, shrinks ? Rounding::Ceil : Rounding::Floor);
  }
  return x;
}

/// Where each axis starts and ends for `tf_crop_and_resize`. Null for an axis that is not resized.
Values cropSpans(NodeReader& node) {
  const int rank = node.input()->rank();
  const Ints axes = axesWithin(node.integers("axes", axesFrom(0, rank)), rank);
  if (!node.symbols().equal(node.input(1)->type().size(), 2 * std::ssize(axes))) {
    fail("it needs a start and an end for each of {} axes, but {}", axes.size(), describe(node.input(1)));
  }
  Value* ends = node.reshape(node.input(1), {2, std::ssize(axes)});
  Values spans(rank);
  for (int64_t i = 0; i < std::ssize(axes); ++i) spans[axes[i]] = node.reshape(node.slice(ends, 1, i, 1), {2});
  return spans;
}

/// What the core Resize cannot do is done one axis at a time.
Value* resizeEachAxis(NodeReader& node, const Target& target, Coordinates coordinates, Rounding rounding, bool crops) {
  const auto filter = node.choice<ir::Filter>(
      "mode", {{"nearest", ir::Filter::Nearest}, {"linear", ir::Filter::Linear}, {"cubic", ir::Filter::Cubic}});
  const bool nearest = filter == ir::Filter::Nearest, whole = !isFloat(node.input()->element());
  const ir::Attributes shared{key::interpolation(nearest ? Interpolation::Nearest : Interpolation::Linear),
                              key::coordinates(coordinates),
                              key::rounding(rounding),
                              key::filter(filter),
                              key::cubicSlope(node.real("cubic_coeff_a")),
                              key::antialias(node.flag("antialias")),
                              key::excludeOutside(node.flag("exclude_outside")),
                              key::extrapolation(node.real("extrapolation_value"))};
  Value* x = whole ? node.cast(node.input(), DataType::DOUBLE) : node.widened(node.input());
  const Values spans = crops ? cropSpans(node) : Values(x->rank());
  for (int axis = 0; axis < x->rank(); ++axis) {
    // A guard on the sizes of a picture would compile again where one happens to stay.
    const Dim &from = x->shape()[axis], &to = target.shape[axis];
    if (!spans[axis] && isNeutral(target.scales[axis]) && (axis < 2 ? node.symbols().equal(from, to) : from == to))
      continue;
    Values operands{asSeries(node, x, axis)};
    if (spans[axis]) operands.push_back(spans[axis]);
    const Dims shape{operands[0]->shape()[0], target.shape[axis], operands[0]->shape()[2]};
    x = fromSeries(
        node,
        node.add(op::ResizeAxis, operands, shared.with({key::shape(shape), key::scales({1, target.scales[axis], 1})})),
        x, axis);
  }
  return node.cast(whole ? node.add(op::Round, {x}) : x, node.input()->element());
}

Value* resize(NodeReader& node) {
  if (node.opset() < 11) return upsample(node);
  const auto coordinates = node.choice<Coordinates>("coordinate_transformation_mode",
                                                    {{"half_pixel", Coordinates::HalfPixel},
                                                     {"half_pixel_symmetric", Coordinates::HalfPixelSymmetric},
                                                     {"pytorch_half_pixel", Coordinates::PytorchHalfPixel},
                                                     {"tf_half_pixel_for_nn", Coordinates::TfHalfPixelForNn},
                                                     {"align_corners", Coordinates::AlignCorners},
                                                     {"tf_crop_and_resize", Coordinates::AlignCorners},
                                                     {"asymmetric", Coordinates::Asymmetric}});
  const auto rounding = node.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::RoundPreferFloor},
                                                               {"round_prefer_ceil", Rounding::RoundPreferCeil},
                                                               {"floor", Rounding::Floor},
                                                               {"ceil", Rounding::Ceil}});

  // An empty tensor also stands for an input that is left out.
  const auto isGiven = [&](size_t index) {
    return node.optionalInput(index) && !node.symbols().equal(node.input(index)->type().size(), 0);
  };
  if (isGiven(2) == isGiven(3)) fail("it needs either scales or sizes");
  const Target target = isGiven(2) ? byScales(node, node.realsOf(node.input(2))) : bySizes(node, node.input(3));
  const bool crops = node.text("coordinate_transformation_mode") == "tf_crop_and_resize";
  if (crops || node.text("mode") == "cubic" || (node.flag("antialias") && node.text("mode") != "nearest")) {
    return resizeEachAxis(node, target, coordinates, rounding, crops);
  }
  return addResize(node, node.input(), target, coordinates, rounding);
}

constexpr Lowering kLowerings[] = {{"Resize", resize}, {"Upsample", upsample}};

}  // namespace

std::span<const Lowering> resizeLowerings() { return kLowerings; }

}  // namespace willow::importer
