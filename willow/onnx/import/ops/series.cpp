// Ranking, accumulating and reversing along an axis, and Det.
#include "willow/onnx/import/ops/series.hpp"

#include "willow/ir/scatter_ops.hpp"
#include "willow/ir/series_ops.hpp"
#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/offsets.hpp"

namespace willow::importer {
namespace {

Values topK(NodeReader& node) {
  Value* x = node.input();
  const int64_t axis = axisWithin(node.integer("axis"), x->rank());
  const Dim count = node.opset() < 10 ? Dim(node.integer("k")) : onlyDimOf(node, 1);
  Value* series = asSeries(node, x, axis);
  const Dims& shape = series->shape();
  Value* indices =
      node.add(op::TopIndices, {series},
               {key::largest(node.opset() < 11 || node.flag("largest")), key::shape({shape[0], count, shape[2]})});
  Value* values = node.add(op::GatherAlong, {series, indices}, {key::axis(1)});
  return {fromSeries(node, values, x, axis), fromSeries(node, indices, x, axis)};
}

template <ir::Reduction Kind>
Value* cumulate(NodeReader& node) {
  Value* x = node.input();
  const int64_t axis = axisWithin(node.symbols().specialize(onlyDimOf(node, 1)), x->rank());
  Value* y =
      node.add(op::Cumulate, {asSeries(node, x, axis)},
               {key::reduction(Kind), key::exclusive(node.flag("exclusive")), key::fromEnd(node.flag("reverse"))});
  return node.reshape(y, x->shape());
}

/// A Gather from the steps of all sequences. With time as the outer axis, a bad length gives an index out of range.
Value* reverseSequence(NodeReader& node) {
  requireRankAtLeast(node.input(), 2);
  const int64_t timeAxis = node.integer("time_axis"), batchAxis = node.integer("batch_axis");
  if (std::min(timeAxis, batchAxis) != 0 || std::max(timeAxis, batchAxis) != 1) {
    fail("time_axis and batch_axis must be 0 and 1 in some order, but are {} and {}", timeAxis, batchAxis);
  }
  Ints order = ir::identityPermutation(node.input()->rank());
  std::swap(order[0], order[timeAxis]);
  Value* x = node.transpose(node.input(), order);
  const Dim steps = x->shape()[0], batch = x->shape()[1];
  Value* lengths = node.input(1);
  if (!node.hasShape(lengths, {batch})) {
    fail("it needs a length for each of {} sequences, but {}", batch.example(), describe(lengths));
  }
  Value* isNegative = node.add(op::Less, {lengths, node.like(lengths, 0)});
  Value* tooLong = node.sizes({steps + 1}, {});
  lengths = node.add(op::Where, {isNegative, tooLong, node.add(op::Min, {lengths, tooLong})});
  Value* time = node.positions(steps, 0, 2);
  Value* mirrored = node.add(op::Sub, {node.add(op::Sub, {lengths, node.like(lengths, 1)}), time});
  Value* source = node.add(op::Where, {node.add(op::Less, {time, lengths}), mirrored, time});
  Value* rows = withAxis(node, source, batch, node.positions(batch, 1, 2));
  Value* y = node.add(op::Gather, {node.reshape(x, flattenedAt(x->shape(), 2)), rows}, {key::axis(0)});
  return node.transpose(node.reshape(y, x->shape()), order);
}

Value* determinant(NodeReader& node) { return node.add(op::Determinant, {node.input()}); }

constexpr Lowering kLowerings[] = {
    {"CumProd", cumulate<ir::Reduction::Product>},
    {"CumSum", cumulate<ir::Reduction::Sum>},
    {"Det", determinant},
    {"ReverseSequence", reverseSequence},
    {"TopK", topK},
};

}  // namespace

Value* asSeries(NodeReader& node, Value* x, int64_t axis) {
  return node.reshape(x, {flattenedAt(x->shape(), axis)[0], x->shape()[axis], flattenedAt(x->shape(), axis + 1)[1]});
}

Value* fromSeries(NodeReader& node, Value* y, const Value* x, int64_t axis) {
  Dims shape = x->shape();
  shape[axis] = y->shape()[1];
  return node.reshape(y, shape);
}

Value* lpNormOf(NodeReader& node, const std::function<Value*(Value*)>& sum) {
  const auto p = static_cast<double>(node.integer("p"));
  if (p < 1) fail("p must be positive, but is {}", p);
  Value* x = node.widened(node.input());
  Value* total = sum(node.add(op::Pow, {node.add(op::Abs, {x}), node.like(x, p)}));
  return node.cast(node.add(op::Pow, {total, node.like(x, 1 / p)}), node.input()->element());
}

Dim onlyDimOf(const NodeReader& node, size_t index) {
  const Dims dims = node.dimsOf(node.input(index));
  if (dims.size() != 1) fail("input {} must be one number, but {}", index, describe(node.input(index)));
  return dims[0];
}

std::span<const Lowering> seriesLowerings() { return kLowerings; }

}  // namespace willow::importer
