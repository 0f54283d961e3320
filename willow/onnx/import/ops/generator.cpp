// The ops that make a tensor from attributes, sizes or positions.
#include <cmath>

#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/narrow.hpp"
#include "willow/onnx/import/ops/text.hpp"

namespace willow::importer {
namespace {

Value* constant(NodeReader& node) {
  for (const std::string_view name : {"value", "sparse_value"}) {
    if (node.has(name)) return node.constant(node.tensor(name));
  }
  if (node.has("value_float")) return node.scalar(DataType::FLOAT, node.real("value_float"));
  if (node.has("value_int")) return node.constant(Tensor::of<int64_t>({}, {node.integer("value_int")}));
  if (node.has("value_floats")) {
    const ir::Floats& values = node.reals("value_floats");
    return node.constant(Tensor::of<float>({std::ssize(values)}, {values.begin(), values.end()}));
  }
  if (node.has("value_ints")) {
    const Ints& values = node.integers("value_ints");
    return node.constant(Tensor::of({std::ssize(values)}, values));
  }
  if (node.has("value_string")) return stringScalar(node, node.text("value_string"));
  if (node.has("value_strings")) return stringList(node, node.texts("value_strings"));
  fail("it has no value");
}

Value* constantOfShape(NodeReader& node) {
  const Dims shape = node.dimsOf(node.input());
  if (!node.has("value")) return node.filled(DataType::FLOAT, 0, shape);
  Value* value = node.constant(node.tensor("value")->evaluate().reshaped({}));
  return encodedLike(node, node.expand(decodedIfNarrow(node, value), shape), value);
}

Value* shape(NodeReader& node) {
  const Dims& all = node.input()->shape();
  const int64_t rank = std::ssize(all);
  const auto bound = [&](std::string_view name, int64_t fallback) {
    const int64_t axis = node.has(name) ? node.integer(name) : fallback;
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = bound("start", 0);
  const int64_t end = std::max(start, bound("end", rank));
  return node.sizes({all.begin() + start, all.begin() + end}, {end - start});
}

Value* size(NodeReader& node) { return node.sizes({node.input()->type().size()}, {}); }

Dim rangeLength(NodeReader& node, Value* start, Value* limit, Value* delta) {
  const double step = node.realsOf(delta)[0];
  if (step == 0) fail("the step cannot be zero");
  const auto first = node.wholeNumbersOf(start);
  const auto end = node.wholeNumbersOf(limit);
  const auto wholeStep = node.wholeNumbersOf(delta);
  if (first && end && wholeStep) {
    return maxOf(ceilDiv(end->front() - first->front(), wholeStep->front().example()), 0);
  }
  // In the elements' own type, as ONNX's definition has it.
  const double length = std::ceil(node.realsOf(node.add(op::Div, {node.add(op::Sub, {limit, start}), delta}))[0]);
  if (!(length < 0x1p62)) fail("the range has no end");
  return static_cast<int64_t>(std::max(length, 0.0));
}

Value* range(NodeReader& node) {
  Value* start = node.widened(node.asScalar(node.input(0)));
  Value* limit = node.widened(node.asScalar(node.input(1)));
  Value* delta = node.widened(node.asScalar(node.input(2)));
  Value* result = node.cast(node.positions(rangeLength(node, start, limit, delta), 0, 1), start->element());
  if (delta->scalar() != 1.0) result = node.add(op::Mul, {result, delta});
  if (start->scalar() != 0.0) result = node.add(op::Add, {result, start});
  return node.cast(result, node.input()->element());
}

/// Column minus row, over the last two axes of x.
Value* diagonals(NodeReader& node, const Value* x) {
  requireRankAtLeast(x, 2);
  return node.add(op::Sub, {node.positions(x->type().dim(-1), 1, 2), node.positions(x->type().dim(-2), 0, 2)});
}

Value* eyeLike(NodeReader& node) {
  const Value* x = node.input();
  if (x->rank() != 2) fail("it takes a matrix, but {}", describe(x));
  Value* onDiagonal = node.add(op::Equal, {diagonals(node, x), node.sizes({node.integer("k")}, {})});
  return node.cast(onDiagonal, node.has("dtype") ? node.type("dtype") : x->element());
}

Value* trilu(NodeReader& node) {
  Value* x = node.input();
  Value* k = node.optionalInput(1) ? node.asScalar(node.input(1)) : node.scalar(DataType::INT64, 0);
  Value* diagonal = diagonals(node, x);
  Value* kept = node.add(op::LessOrEqual, node.flag("upper") ? Values{k, diagonal} : Values{diagonal, k});
  return node.add(op::Where, {kept, x, node.like(x, 0)});
}

Value* oneHot(NodeReader& node) {
  Value* indices = node.cast(node.input(0), DataType::INT64);
  const Dim depth = node.dimsOf(node.cast(node.asScalar(node.input(1)), DataType::INT64))[0];
  Value* values = node.reshape(node.input(2), {2});
  const int64_t axis = axisWithin(node.integer("axis"), indices->rank() + 1);
  Dims shape = indices->shape();
  shape.insert(shape.begin() + axis, 1);
  indices = node.reshape(indices, shape);

  Value* classes = node.positions(depth, axis, indices->rank());
  Value* isHot = node.add(op::Equal, {indices, classes});
  if (node.opset() >= 11) {
    Value* fromEnd = node.add(op::Sub, {classes, node.sizes({depth}, {})});
    isHot = node.add(op::Or, {isHot, node.add(op::Equal, {indices, fromEnd})});
  }
  return node.add(op::Where, {isHot, node.slice(values, 0, 1, 1), node.slice(values, 0, 0, 1)});
}

constexpr Lowering kLowerings[] = {
    {"Constant", constant}, {"ConstantOfShape", constantOfShape},
    {"EyeLike", eyeLike},   {"OneHot", oneHot},
    {"Range", range},       {"Shape", shape},
    {"Size", size},         {"Trilu", trilu},
};

}  // namespace

std::span<const Lowering> generatorLowerings() { return kLowerings; }

}  // namespace willow::importer
