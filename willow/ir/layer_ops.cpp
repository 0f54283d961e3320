// The ops that stay whole because targets have kernels for them: windows, products, reductions and norms.
#include <algorithm>

#include "willow/ir/ops.hpp"
#include "willow/ir/shape_rules.hpp"
#include "willow/support/fail.hpp"

namespace willow::ir {
namespace {

Dims spatialSizes(const Type& type) { return {type.shape.begin() + 2, type.shape.end()}; }
Dims batchSizes(const Type& type) { return {type.shape.begin(), type.shape.end() - 2}; }

Dims joined(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void requireVector(const Operands& in, size_t index, const Dim& length) {
  if (in[index].rank() != 1 || !in.symbols.equal(in[index].dim(0), length)) {
    fail("it needs one value for each of {} channels, but {}", length.example(), in.describe(index));
  }
}

std::vector<Type> conv(const Operands& in) {
  requireRankAtLeast(in, 0, 3);
  const Type &x = in[0], &weights = in[1];
  if (weights.rank() != x.rank()) fail("the ranks must agree, but {} and {}", in.describe(0), in.describe(1));
  const int64_t groups = in.attributes[key::groups];
  const Dim& filters = weights.dim(0);
  if (groups < 1 || !in.symbols.equal(floorDiv(filters, groups) * groups, filters)) {
    fail("{} filters cannot be split into {} groups", filters.example(), groups);
  }
  if (!in.symbols.equal(weights.dim(1) * groups, x.dim(1))) {
    fail("the weights expect {} input channels, but {}", (weights.dim(1) * groups).example(), in.describe(0));
  }
  requireVector(in, 2, filters);
  const Dims counts = windowCounts(in, spatialSizes(x), spatialSizes(weights));
  for (const Dim& count : counts) {
    if (!in.symbols.lessOrEqual(1, count)) {
      fail("the window is larger than the padded input: {} and {}", in.describe(0), in.describe(1));
    }
  }
  return {{sameFloatType(in), joined({x.dim(0), filters}, counts)}};
}

std::vector<Type> pool(const Operands& in) {
  requireRankAtLeast(in, 0, 3);
  const Dims& shape = in.attributes[key::shape];
  const Dims counts = windowCounts(in, spatialSizes(in[0]), toDims(in.attributes[key::window]));
  if (shape.size() != counts.size()) fail("the result needs {} spatial sizes", counts.size());
  for (const Dim& size : shape) {
    if (!in.symbols.lessOrEqual(0, size)) fail("the window is larger than the padded input: {}", in.describe(0));
  }
  return {{in[0].element, joined({in[0].dim(0), in[0].dim(1)}, shape)}};
}

std::vector<Type> resize(const Operands& in) {
  const Dims& shape = in.attributes[key::shape];
  if (shape.size() != in[0].rank() || in.attributes[key::scales].size() != in[0].rank()) {
    fail("it needs a size and a scale for each axis, and {}", in.describe(0));
  }
  requireNonNegative(in, shape, "a size");
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    if (shape[axis] == in[0].dim(axis) || in.symbols.lessOrEqual(1, in[0].dim(axis))) continue;
    if (!in.symbols.equal(shape[axis], 0)) fail("axis {} has no elements to resize, since {}", axis, in.describe(0));
  }
  return {{in[0].element, shape}};
}

void requireSameDepth(const Operands& in, size_t left, int leftAxis, size_t right, int rightAxis) {
  if (!in.symbols.equal(in[left].dim(leftAxis), in[right].dim(rightAxis))) {
    fail("the sizes to sum over must agree, but {} and {}", in.describe(left), in.describe(right));
  }
}

std::vector<Type> matMul(const Operands& in) {
  requireRankAtLeast(in, 0, 2);
  requireRankAtLeast(in, 1, 2);
  requireSameDepth(in, 0, -1, 1, -2);
  const Dims batch = in.symbols.broadcast(batchSizes(in[0]), batchSizes(in[1]));
  return {{sameElementType(in), joined(batch, {in[0].dim(-2), in[1].dim(-1)})}};
}

std::vector<Type> attention(const Operands& in) {
  const auto equal = [&](const Dim& a, const Dim& b) { return in.symbols.equal(a, b); };
  for (size_t i = 0; i < 3; ++i) {
    requireRankAtLeast(in, i, 2);
    if (!std::ranges::equal(batchSizes(in[0]), batchSizes(in[i]), equal)) {
      fail("the leading axes must agree, but {} and {}", in.describe(0), in.describe(i));
    }
  }
  requireSameDepth(in, 0, -1, 1, -1);
  requireSameDepth(in, 1, -2, 2, -2);
  if (in.size() == 4) requireBroadcastsTo(in, 3, joined(batchSizes(in[0]), {in[0].dim(-2), in[1].dim(-2)}));
  return {{sameFloatType(in), joined(batchSizes(in[0]), {in[0].dim(-2), in[2].dim(-1)})}};
}

std::vector<Type> reduce(const Operands& in) {
  const Ints& axes = in.attributes[key::axes];
  if (std::ranges::adjacent_find(axes, std::greater_equal()) != axes.end()) fail("the axes must ascend");
  Type result = in[0];
  for (const int64_t axis : axes) result.shape[checkedAxis(in, axis)] = 1;
  return {result};
}

std::vector<Type> softmax(const Operands& in) {
  checkedAxis(in, in.attributes[key::axis]);
  return {{sameFloatType(in), in[0].shape}};
}

std::vector<Type> channelNorm(const Operands& in) {
  requireRankAtLeast(in, 0, 2);
  for (size_t i = 1; i < in.size(); ++i) requireVector(in, i, in[0].dim(1));
  return {{sameFloatType(in), in[0].shape}};
}

std::vector<Type> layerNorm(const Operands& in) {
  checkedAxis(in, in.attributes[key::axis]);
  requireBroadcastsTo(in, 1, in[0].shape);
  requireBroadcastsTo(in, 2, in[0].shape);
  return {{sameFloatType(in), in[0].shape}};
}

}  // namespace

// clang-format off
const Op op::Conv{"Conv", OpKind::Other, 3, 3, {"strides", "dilations", "before", "after", "groups"}, conv};
const Op op::MaxPool{"MaxPool", OpKind::Other, 1, 1,
                     {"window", "strides", "dilations", "before", "after", "shape"}, pool};
const Op op::AveragePool{"AveragePool", OpKind::Other, 1, 1,
                         {"window", "strides", "dilations", "before", "after", "shape", "countPadding"}, pool};
const Op op::Resize{"Resize", OpKind::Other, 1, 1,
                    {"shape", "scales", "interpolation", "coordinates", "rounding"}, resize};
// clang-format on
const Op op::MatMul{"MatMul", OpKind::Other, 2, 2, {}, matMul};
const Op op::Attention{"Attention", OpKind::Other, 3, 4, {"scale", "zeroNaNs"}, attention};
const Op op::Reduce{"Reduce", OpKind::Other, 1, 1, {"axes", "reduction"}, reduce};
const Op op::Softmax{"Softmax", OpKind::Other, 1, 1, {"axis"}, softmax};
const Op op::LogSoftmax{"LogSoftmax", OpKind::Other, 1, 1, {"axis"}, softmax};
const Op op::BatchNorm{"BatchNorm", OpKind::Other, 5, 5, {"epsilon"}, channelNorm};
const Op op::InstanceNorm{"InstanceNorm", OpKind::Other, 3, 3, {"epsilon"}, channelNorm};
const Op op::LayerNorm{"LayerNorm", OpKind::Other, 3, 3, {"axis", "epsilon"}, layerNorm};

std::vector<const Op*> layerOps() {
  using namespace op;
  return {&Conv,   &MaxPool, &AveragePool, &Resize,    &MatMul,       &Attention,
          &Reduce, &Softmax, &LogSoftmax,  &BatchNorm, &InstanceNorm, &LayerNorm};
}

}  // namespace willow::ir
