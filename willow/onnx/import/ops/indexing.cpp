// The ops that pick elements out, or add some around the edges.
#include <fmt/ranges.h>

#include <numeric>

#include "willow/ir/scatter_ops.hpp"
#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/offsets.hpp"

namespace willow::importer {
namespace {

/// No axis is this long, so a bound beyond it means "to the end" whatever the size.
constexpr int64_t kEndless = int64_t{1} << 48;
/// Exporters also write 10⁹ or INT32_MAX for that. A guard that hardly ever fails keeps those sizes simple.
constexpr int64_t kFar = 1'000'000'000;

bool holdsExtreme(const Dim& dim) {
  for (const ir::Term& term : dim.terms()) {
    for (const ir::Atom& atom : term.atoms) {
      const bool isExtreme = atom.kind == ir::Atom::Kind::Min || atom.kind == ir::Atom::Kind::Max;
      if (isExtreme || holdsExtreme(atom.a) || holdsExtreme(atom.b)) return true;
    }
  }
  return false;
}

// A minimum or maximum needs no guard. But nested ones double in length with each Slice of a chain, so those get one.
Dim atMost(ir::Symbols& symbols, const Dim& a, const Dim& b) {
  if (!holdsExtreme(a) && !holdsExtreme(b)) return minOf(a, b);
  return symbols.lessOrEqual(a, b) ? a : b;
}

Dim atLeast(ir::Symbols& symbols, const Dim& a, const Dim& b) {
  if (!holdsExtreme(a) && !holdsExtreme(b)) return maxOf(a, b);
  return symbols.lessOrEqual(b, a) ? a : b;
}

/// Counts a negative bound from the end, and clamps it to [low, high], where low ≤ 0 and high ≥ size − 1.
Dim clampBound(ir::Symbols& symbols, const Dim& bound, const Dim& size, const Dim& low, const Dim& high) {
  if (bound.example() >= kEndless && symbols.lessOrEqual(kEndless, bound)) return high;
  // A guard negates what it compares, which INT64_MIN would not survive.
  if (bound.example() <= -kEndless && symbols.lessOrEqual(maxOf(bound, -kEndless), -kEndless)) return low;
  if (bound.example() >= kFar && symbols.lessOrEqual(high, bound)) return high;
  return symbols.lessOrEqual(0, bound) ? atMost(symbols, bound, high) : atLeast(symbols, bound + size, low);
}

/// The first position, and how many are taken.
std::pair<Dim, Dim> sliceAxis(ir::Symbols& symbols, const Dim& size, const Dim& start, const Dim& end, int64_t step) {
  if (step > 0) {
    const Dim first = clampBound(symbols, start, size, 0, size);
    return {first, ceilDiv(atLeast(symbols, clampBound(symbols, end, size, 0, size) - first, 0), step)};
  }
  if (symbols.equal(size, 0)) return {0, 0};
  const Dim first = start == -1 ? size - 1 : clampBound(symbols, start, size, 0, size - 1);
  return {first, ceilDiv(atLeast(symbols, first - clampBound(symbols, end, size, -1, size - 1), 0), -step)};
}

Value* slice(NodeReader& node) {
  Value* x = node.input();
  const Dims starts = *node.dimsFrom("starts", 1);
  const Dims ends = *node.dimsFrom("ends", 2);
  const Ints axes = axesWithin(node.integersFrom("axes", 3).value_or(axesFrom(0, std::ssize(starts))), x->rank());
  const Ints steps = node.integersFrom("steps", 4).value_or(Ints(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    fail("starts, ends, axes and steps must have one length");
  }
  Dims firsts(x->rank());
  Dims shape = x->shape();
  Ints strides(x->rank(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i];
    if (steps[i] == 0) fail("a step cannot be zero");
    const int64_t step = std::clamp(steps[i], -kEndless, kEndless);
    std::tie(firsts[axis], shape[axis]) = sliceAxis(node.symbols(), x->shape()[axis], starts[i], ends[i], step);
    if (shape[axis] != 0 && shape[axis] != 1) strides[axis] = step;
  }
  if (shape == x->shape() && firsts == Dims(x->rank()) && strides == Ints(x->rank(), 1)) return x;
  return node.add(op::Slice, {x}, {key::starts(firsts), key::strides(strides), key::shape(shape)});
}

Values split(NodeReader& node) {
  Value* x = node.input();
  const int64_t axis = axisWithin(node.integer("axis"), x->rank());
  const Dim& size = x->shape()[axis];
  const auto count = static_cast<int64_t>(node.outputCount());
  if (node.has("num_outputs") && node.integer("num_outputs") != count) {
    fail("num_outputs is {}, but the node has {} outputs", node.integer("num_outputs"), count);
  }
  Dims lengths = node.dimsFrom("split", 1).value_or(Dims());
  if (lengths.empty()) {
    lengths.assign(count, ceilDiv(size, count));
    // From opset 18 the last part may be shorter.
    if (node.opset() >= 18) lengths.back() = size - lengths.front() * (count - 1);
  }
  if (std::ssize(lengths) != count ||
      !node.symbols().equal(std::accumulate(lengths.begin(), lengths.end(), Dim()), size)) {
    fail("axis {} cannot be split into {} parts of [{}], since {}", axis, count, fmt::join(ir::examples(lengths), ","),
         describe(x));
  }
  Values parts;
  Dim start;
  for (const Dim& length : lengths) {
    parts.push_back(node.slice(x, axis, start, length));
    start = start + length;
  }
  return parts;
}

Value* padFill(NodeReader& node) {
  Value* given = node.optionalInput(2);
  if (given && given->type().size() != 0) return node.asScalar(given);
  return node.like(node.input(), node.has("value") ? node.real("value") : 0);
}

Value* pad(NodeReader& node) {
  using ir::PadMode;
  Value* x = node.input();
  const auto mode = node.choice<PadMode>("mode", {{"constant", PadMode::Constant},
                                                  {"reflect", PadMode::Reflect},
                                                  {"edge", PadMode::Edge},
                                                  {"wrap", PadMode::Wrap}});
  const Dims amounts = *node.dimsFrom("pads", 1);
  const Ints axes = axesWithin(node.integersFrom("axes", 3).value_or(axesFrom(0, x->rank())), x->rank());
  if (amounts.size() != 2 * axes.size())
    fail("it needs {} amounts of padding, but has {}", 2 * axes.size(), amounts.size());

  // A negative amount cuts elements off, before any are added.
  const auto added = [&](const Dim& amount) { return node.symbols().lessOrEqual(0, amount) ? amount : 0; };
  Dims before(x->rank());
  Dims after(x->rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i];
    before[axis] = added(amounts[i]);
    after[axis] = added(amounts[i + axes.size()]);
    const Dim cutBefore = before[axis] - amounts[i];
    const Dim cutAfter = after[axis] - amounts[i + axes.size()];
    x = node.slice(x, axis, cutBefore, x->shape()[axis] - cutBefore - cutAfter);
  }
  if (before == Dims(x->rank()) && after == before) return x;
  return node.add(op::Pad, {x, padFill(node)}, {key::before(before), key::after(after), key::padMode(mode)});
}

Value* gather(NodeReader& node) {
  return node.add(op::Gather, node.inputs(), {key::axis(axisWithin(node.integer("axis"), node.input()->rank()))});
}

Value* gatherElements(NodeReader& node) {
  return node.add(op::GatherAlong, node.inputs(), {key::axis(axisWithin(node.integer("axis"), node.input()->rank()))});
}

/// A Gather from the input, with its batch axes and its indexed axes flattened into one.
Value* gatherND(NodeReader& node) {
  Value* x = node.input(0);
  Value* indices = node.input(1);
  const int64_t batchAxes = node.has("batch_dims") ? node.integer("batch_dims") : 0;
  if (batchAxes < 0 || batchAxes >= std::min(x->rank(), indices->rank())) {
    fail("batch_dims is {}, but {} and {}", batchAxes, describe(x), describe(indices));
  }
  const int last = indices->rank() - 1;
  const int64_t depth = node.symbols().specialize(indices->shape().back());
  if (depth < 1 || depth > x->rank() - batchAxes) {
    fail("an index must have 1 to {} coordinates, but {}", x->rank() - batchAxes, describe(indices));
  }

  const Dims tuples = withoutAxes(indices->shape(), {last});
  Dims flattened(x->shape().begin() + batchAxes + depth - 1, x->shape().end());
  flattened.front() = flattenedAt(x->shape(), batchAxes + depth).front();
  Value* offsets = nullptr;
  for (int64_t axis = 0; axis < batchAxes; ++axis) {
    const Dim& size = x->shape()[axis];
    if (!node.symbols().equal(size, tuples[axis])) {
      fail("the batch sizes must agree, but {} and {}", describe(x), describe(indices));
    }
    offsets = withAxis(node, offsets, size, node.positions(size, axis, last));
  }
  offsets = withAxes(node, offsets, std::span(x->shape()).subspan(batchAxes, depth), indices);
  return node.add(op::Gather, {node.reshape(x, flattened), offsets}, {key::axis(0)});
}

constexpr Lowering kLowerings[] = {{"Gather", gather},     {"GatherElements", gatherElements},
                                   {"GatherND", gatherND}, {"Pad", pad},
                                   {"Slice", slice},       {"Split", split}};

}  // namespace

std::span<const Lowering> indexingLowerings() { return kLowerings; }

}  // namespace willow::importer
