// The ops whose results' sizes depend on their data.
#include <limits>

#include "willow/ir/selection_ops.hpp"
#include "willow/ir/text_ops.hpp"
#include "willow/onnx/import/lowerings.hpp"

namespace willow::importer {
namespace {

/// The example of a count, where there is no feed to take it from. Most rewrites that hold for it hold for any other.
constexpr int64_t kGuessedCount = 7;

/// The rows of a selection op's result that count.
Value* selected(NodeReader& node, Value* padded) {
  const Dim bound = padded->shape()[0] - 1;
  Value* last = node.flat(node.slice(padded, 0, bound, 1));
  const Dim count = node.observe(node.slice(last, 0, 0, 1), std::min(kGuessedCount, bound.example()));
  // These change nothing, but let it be proved that the count is a size within the bound.
  return node.slice(padded, 0, 0, minOf(maxOf(count, 0), bound));
}

Value* truePositions(NodeReader& node, Value* x) {
  return selected(node, node.add(op::TruePositions, {node.flat(node.cast(x, DataType::BOOL))}));
}

Value* gatherAlong(NodeReader& node, Value* x, Value* indices, int64_t axis = 0) {
  return node.add(op::Gather, {x, indices}, {key::axis(axis)});
}

Value* nonZero(NodeReader& node) {
  Value* x = node.input();
  if (x->element() == DataType::STRING) x = node.add(op::Not, {node.add(op::Equal, {x, node.like(x, 0)})});
  Value* positions = truePositions(node, x);
  Dims steps;
  for (int axis = 0; axis < x->rank(); ++axis) steps.push_back(product(std::span(x->shape()).subspan(axis + 1)));
  Value* quotients = node.add(op::Div, {positions, node.sizes(steps, {x->rank(), 1})});
  return node.add(op::Mod, {quotients, node.sizes(x->shape(), {x->rank(), 1})});
}

Value* compress(NodeReader& node) {
  Value* x = node.has("axis") ? node.input() : node.flat(node.input());
  if (node.input(1)->rank() != 1) fail("the condition must be a vector, but {}", describe(node.input(1)));
  return gatherAlong(node, x, truePositions(node, node.input(1)),
                     node.has("axis") ? axisWithin(node.integer("axis"), x->rank()) : 0);
}

Value* nonMaxSuppression(NodeReader& node) {
  Value* boxes = node.input();
  requireRankAtLeast(boxes, 3);
  const auto scalarOr = [&](size_t index, double otherwise) {
    return node.optionalInput(index) ? node.asScalar(node.input(index)) : node.like(boxes, otherwise);
  };
  const Dim asked = node.optionalInput(2) ? node.dimsOf(node.asScalar(node.input(2))).at(0) : 0;
  // Exporters write the largest int64 for "all".
  const bool all = asked.isConstant() && asked.offset() > std::numeric_limits<int32_t>::max();
  const Dim most = all ? boxes->shape()[1] : minOf(maxOf(asked, 0), boxes->shape()[1]);
  return selected(
      node, node.add(op::Suppress,
                     {boxes, node.input(1), scalarOr(3, 0), scalarOr(4, -std::numeric_limits<double>::infinity())},
                     {key::centred(node.flag("center_point_box")), key::most({most})}));
}

/// The order that sorts a vector. For one that is itself an order, that is its inverse.
Value* sortingOrder(NodeReader& node, Value* x) {
  return node.add(op::SortRows, {node.reshape(x, {x->shape()[0], 1})});
}

Values unique(NodeReader& node) {
  Value* x = node.has("axis") ? node.input() : node.flat(node.input());
  const int64_t axis = node.has("axis") ? axisWithin(node.integer("axis"), x->rank()) : 0;
  const Dim count = x->shape()[axis];
  if (!node.symbols().lessOrEqual(1, count)) {
    Value* none = node.positions(0, 0, 1);
    return {x, none, none, none};
  }
  Value* turned = node.moveAxis(x, axis, 0);
  Value* rows = node.reshape(turned, flattenedAt(turned->shape(), 1));
  if (rows->element() == DataType::STRING) rows = node.add(op::RankText, {rows});

  // In sorted order, a row starts a group if it differs from the one before.
  Value* order = node.add(op::SortRows, {rows});
  Value* sorted = gatherAlong(node, rows, order);
  Value* same = node.add(op::Equal, {node.slice(sorted, 0, 1, count - 1), node.slice(sorted, 0, 0, count - 1)});
  Value* differs = node.reduce(node.cast(node.add(op::Not, {same}), DataType::INT64), {1}, ir::Reduction::Sum);
  Value* isStart = node.add(op::Concat, {node.filled(DataType::INT64, 1, {1}), node.flat(differs)}, {key::axis(0)});
  Value* starts = truePositions(node, isStart);
  const Dim groups = starts->shape()[0];
  Value* ends = node.slice(node.add(op::Concat, {starts, node.sizes({count}, {1})}, {key::axis(0)}), 0, 1, groups);
  Value* counts = node.add(op::Sub, {ends, starts});
  Value* firsts = gatherAlong(node, order, starts);

  // Sorted by whether they start a group, the other rows come first, in order. So one at position p that is the i-th of
  // those has p − i starts before it, and the starts themselves follow.
  Value* place = sortingOrder(node, sortingOrder(node, node.cast(isStart, DataType::BOOL)));
  Value* startsBefore =
      node.add(op::Sub, {node.add(op::Sub, {node.positions(count, 0, 1), place}), node.like(place, 1)});
  Value* ownStart = node.add(op::Sub, {place, node.sizes({count - groups}, {})});
  Value* inverse = gatherAlong(node, node.add(op::Where, {node.cast(isStart, DataType::BOOL), ownStart, startsBefore}),
                               sortingOrder(node, order));
  if (!node.flag("sorted")) {
    Value* byAppearance = sortingOrder(node, firsts);
    firsts = gatherAlong(node, firsts, byAppearance);
    counts = gatherAlong(node, counts, byAppearance);
    inverse = gatherAlong(node, sortingOrder(node, byAppearance), inverse);
  }
  return {gatherAlong(node, x, firsts, axis), firsts, inverse, counts};
}

constexpr Lowering kLowerings[] = {
    {"Compress", compress}, {"NonMaxSuppression", nonMaxSuppression}, {"NonZero", nonZero}, {"Unique", unique}};

}  // namespace

std::span<const Lowering> selectionLowerings() { return kLowerings; }

}  // namespace willow::importer
