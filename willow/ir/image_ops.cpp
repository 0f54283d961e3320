#include "willow/ir/image_ops.hpp"

#include "willow/ir/shape_rules.hpp"
#include "willow/support/fail.hpp"

namespace willow::ir {
namespace {

void requirePixels(const Operands& in) {
  for (int axis = 2; axis < in[0].rank(); ++axis) {
    if (!in.symbols.lessOrEqual(1, in[0].dim(axis))) fail("there are no pixels to read, since {}", in.describe(0));
  }
}

std::vector<Type> resizeAxis(const Operands& in) {
  if (in[0].rank() != 3) fail("it takes three axes, but {}", in.describe(0));
  if (in.size() > 1) requireShape(in, 1, {2});
  const Dims shape = op::Resize.shapeRule(in)[0].shape;
  return {{in[0].element, {in[0].dim(0), shape[1], in[0].dim(2)}}};
}

std::vector<Type> scalePixels(const Operands& in) {
  if (in[0].element != DataType::UINT8 || in[0].rank() != 4) fail("it takes pictures of bytes, but {}", in.describe(0));
  if (!in.symbols.lessOrEqual(1, in[0].dim(1) * in[0].dim(2))) fail("there are no pixels, since {}", in.describe(0));
  const Dims& size = in.attributes[key::shape];
  requireNonNegative(in, size, "a size");
  return {{DataType::FLOAT, {in[0].dim(0), in[0].dim(3), size.at(0), size.at(1)}}};
}

std::vector<Type> sampleAt(const Operands& in) {
  if (in[0].rank() != in.size() + 1) fail("it needs coordinates for each spatial axis, and {}", in.describe(0));
  requirePixels(in);
  requireRankAtLeast(in, 1, 2);
  for (size_t i = 1; i < in.size(); ++i) requireShape(in, i, {in[0].dim(0), in[1].dim(1)});
  return {{in[0].element, {in[0].dim(0), in[0].dim(1), in[1].dim(1)}}};
}

std::vector<Type> poolRegions(const Operands& in) {
  if (in[0].rank() != 4) fail("it takes images of four axes, but {}", in.describe(0));
  requirePixels(in);
  requireRankAtLeast(in, 1, 2);
  const Dim& count = in[1].dim(0);
  requireShape(in, 1, {count, 4});
  requireShape(in, 2, {count});
  const Ints& bins = in.attributes[key::window];
  if (bins.size() != 2 || std::ranges::min(bins) < 1) fail("the result needs a positive height and width");
  return {{in[0].element, {count, in[0].dim(1), bins[0], bins[1]}}};
}

std::vector<Type> maxPoolIndices(const Operands& in) { return {{DataType::INT64, op::MaxPool.shapeRule(in)[0].shape}}; }

std::vector<Type> sumWindows(const Operands& in) {
  requireRankAtLeast(in, 0, 3);
  Dims shape = in.attributes[key::shape];
  const Dims window = toDims(in.attributes[key::window]);
  const Dims counts = windowCounts(in, shape, window);
  requireNonNegative(in, shape, "a size");
  requireNonNegative(in, counts, "the number of windows");
  const Dim channels = floorDiv(in[0].dim(1), product(window));
  requireShape(in, 0, {in[0].dim(0), channels * product(window), product(counts)});
  shape.insert(shape.begin(), {in[0].dim(0), channels});
  return {{in[0].element, shape}};
}

}  // namespace

void requireShape(const Operands& in, size_t index, const Dims& shape) {
  if (!std::ranges::equal(in[index].shape, shape, [&](const Dim& a, const Dim& b) { return in.symbols.equal(a, b); })) {
    fail("{}, but must have the shape {}", in.describe(index), toString(toDims(examples(shape))));
  }
}

// clang-format off
const Op op::ResizeAxis{"ResizeAxis", OpKind::Other, 1, 2,
                        {"shape", "scales", "interpolation", "coordinates", "rounding", "filter", "cubicSlope",
                         "antialias", "excludeOutside", "extrapolation"}, resizeAxis};
const Op op::SampleAt{"SampleAt", OpKind::Other, 2, kAnyNumber, {"filter", "beyond"}, sampleAt};
const Op op::RoiAlign{"RoiAlign", OpKind::Other, 3, 3,
                      {"window", "scale", "samplesPerBin", "halfPixel", "reduction"}, poolRegions};
const Op op::ScalePixels{"ScalePixels", OpKind::Other, 1, 1, {"shape"}, scalePixels};
const Op op::RoiPool{"RoiPool", OpKind::Other, 3, 3, {"window", "scale"}, poolRegions};
const Op op::MaxPoolIndices{"MaxPoolIndices", OpKind::Other, 1, 1,
                            {"window", "strides", "dilations", "before", "after", "shape", "columnMajor"},
                            maxPoolIndices};
const Op op::SumWindows{"SumWindows", OpKind::Other, 1, 1,
                        {"shape", "window", "strides", "dilations", "before", "after"}, sumWindows};
// clang-format on

std::vector<const Op*> imageOps() {
  using namespace op;
  return {&ResizeAxis, &ScalePixels, &SampleAt, &RoiAlign, &RoiPool, &MaxPoolIndices, &SumWindows};
}

}  // namespace willow::ir
