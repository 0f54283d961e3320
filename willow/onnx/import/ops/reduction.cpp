// Reductions along axes, the global pools among them.
#include <limits>

#include "willow/ir/series_ops.hpp"
#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/reduction.hpp"
#include "willow/onnx/import/ops/series.hpp"

namespace willow::importer {
namespace {

using ir::Reduction;
/// Gives a result that still has the reduced axes, in any element type.
using Reducer = Value* (*)(NodeReader& node, Value* x, const Ints& axes);

/// For the reductions that take a root or a logarithm.
Value* asFloat(NodeReader& node, Value* x) {
  return isFloat(x->element()) ? node.widened(x) : node.cast(x, DataType::DOUBLE);
}

template <Reduction Kind>
Value* plain(NodeReader& node, Value* x, const Ints& axes) {
  return node.reduce(x, axes, Kind);
}

Value* sumOfMagnitudes(NodeReader& node, Value* x, const Ints& axes) {
  return node.reduce(node.add(op::Abs, {x}), axes, Reduction::Sum);
}

Value* sumOfSquares(NodeReader& node, Value* x, const Ints& axes) {
  x = node.widened(x);
  return node.reduce(node.add(op::Mul, {x, x}), axes, Reduction::Sum);
}

Value* length(NodeReader& node, Value* x, const Ints& axes) {
  return node.add(op::Sqrt, {sumOfSquares(node, asFloat(node, x), axes)});
}

Value* logSum(NodeReader& node, Value* x, const Ints& axes) {
  return node.add(op::Log, {node.reduce(asFloat(node, x), axes, Reduction::Sum)});
}

/// Shifted by the maximum so that nothing overflows, unless the maximum is infinite.
Value* logSumExp(NodeReader& node, Value* x, const Ints& axes) {
  x = asFloat(node, x);
  Value* peak = node.reduce(x, axes, Reduction::Max);
  Value* isFinite =
      node.add(op::Less, {node.add(op::Abs, {peak}), node.like(x, std::numeric_limits<double>::infinity())});
  Value* shift = node.add(op::Where, {isFinite, peak, node.like(x, 0)});
  return node.add(op::Add, {logSum(node, node.add(op::Exp, {node.add(op::Sub, {x, shift})}), axes), shift});
}

Value* dropUnlessKept(NodeReader& node, Value* y, const Ints& axes) {
  return node.flag("keepdims") ? y : node.reshape(y, withoutAxes(y->shape(), axes));
}

template <Reducer Reduce>
Value* reduction(NodeReader& node) {
  Value* x = node.input();
  Ints axes;
  for (const int64_t given : node.integersFrom("axes", 1).value_or(Ints())) {
    const int64_t axis = axisWithin(given, x->rank());
    if (std::ranges::find(axes, axis) == axes.end()) axes.push_back(axis);
  }
  if (axes.empty() && !node.flag("noop_with_empty_axes")) axes = axesFrom(0, x->rank());
  return dropUnlessKept(node, node.cast(Reduce(node, x, axes), x->element()), axes);
}

template <Reduction Kind>
Value* globalPool(NodeReader& node) {
  requireRankAtLeast(node.input(), 2);
  return node.reduce(node.input(), axesFrom(2, node.input()->rank()), Kind);
}

Value* globalLpPool(NodeReader& node) {
  requireRankAtLeast(node.input(), 2);
  return lpNormOf(node,
                  [&](Value* powers) { return node.reduce(powers, axesFrom(2, powers->rank()), Reduction::Sum); });
}

template <Reduction Extreme>
Value* argExtreme(NodeReader& node) {
  const int64_t axis = axisWithin(node.integer("axis"), node.input()->rank());
  return dropUnlessKept(node, positionOfExtreme(node, node.input(), axis, Extreme, node.flag("select_last_index")),
                        {axis});
}

Value* hardmax(NodeReader& node) {
  Value* x = node.input();
  int64_t axis = axisWithin(node.integer("axis"), x->rank());
  if (node.opset() < 13) x = node.reshape(x, flattenedAt(x->shape(), std::exchange(axis, 1)));
  if (node.symbols().equal(x->shape()[axis], 0)) return node.input();
  Value* first = positionOfExtreme(node, x, axis, Reduction::Max, false);
  Value* isFirst = node.add(op::Equal, {node.positions(x->shape()[axis], axis, x->rank()), first});
  return node.reshape(node.cast(isFirst, x->element()), node.input()->shape());
}

constexpr Lowering kLowerings[] = {
    {"ArgMax", argExtreme<Reduction::Max>},
    {"ArgMin", argExtreme<Reduction::Min>},
    {"GlobalAveragePool", globalPool<Reduction::Mean>},
    {"GlobalLpPool", globalLpPool},
    {"GlobalMaxPool", globalPool<Reduction::Max>},
    {"Hardmax", hardmax},
    {"ReduceL1", reduction<sumOfMagnitudes>},
    {"ReduceL2", reduction<length>},
    {"ReduceLogSum", reduction<logSum>},
    {"ReduceLogSumExp", reduction<logSumExp>},
    {"ReduceMax", reduction<plain<Reduction::Max>>},
    {"ReduceMean", reduction<plain<Reduction::Mean>>},
    {"ReduceMin", reduction<plain<Reduction::Min>>},
    {"ReduceProd", reduction<plain<Reduction::Product>>},
    {"ReduceSum", reduction<plain<Reduction::Sum>>},
    {"ReduceSumSquare", reduction<sumOfSquares>},
};

}  // namespace

Value* positionOfExtreme(NodeReader& node, Value* x, int64_t axis, Reduction extreme, bool last) {
  const Dim& size = x->shape()[axis];
  if (!node.symbols().lessOrEqual(1, size)) fail("axis {} has no elements, since {}", axis, describe(node.input()));
  Value* y = node.add(op::ArgExtreme, {asSeries(node, x, axis)},
                      {key::largest(extreme == Reduction::Max), key::fromEnd(last)});
  return fromSeries(node, y, x, axis);
}

std::span<const Lowering> reductionLowerings() { return kLowerings; }

}  // namespace willow::importer
