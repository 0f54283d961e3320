// The ops that make and read sequences and optionals.
#include <algorithm>

#include "willow/onnx/import/containers.hpp"
#include "willow/onnx/import/lowerings.hpp"

namespace willow::importer {
namespace {

/// Each chunk of a split is a node of its own.
constexpr int64_t kMaxChunks = 4096;

Dims withUnitAxis(Dims shape, int64_t axis) {
  shape.insert(shape.begin() + axis, 1);
  return shape;
}

Value* positionOperand(NodeReader& node, size_t index) {
  Value* position = requireTensor(node.input(index));
  if (!node.symbols().equal(position->type().size(), 1)) fail("it takes one position, but {}", describe(position));
  return position;
}

/// Counts a negative position from the end. `last` is the greatest that is allowed.
int64_t positionWithin(NodeReader& node, Value* operand, int64_t length, int64_t last) {
  const int64_t position = operand ? node.integersOf(operand)[0] : last;
  if (position < -length || position > last) fail("a sequence of {} items has no position {}", length, position);
  return position < 0 ? position + length : position;
}

/// A part's items, joined along one of their axes or along a new one.
Value* joined(NodeReader& node, const Sequence::Part& part, int64_t axis, bool isNewAxis) {
  Value* x = part.value;
  if (!part.isStack) return isNewAxis ? node.reshape(x, withUnitAxis(x->shape(), axis)) : x;
  x = node.moveAxis(x, 0, axis);
  if (isNewAxis) return x;
  Dims shape = withoutAxes(x->shape(), {axis});
  shape[axis] = shape[axis] * x->shape()[axis];
  return node.reshape(x, shape);
}

Dims itemShape(const Sequence::Part& part) { return withoutAxes(part.value->shape(), Ints(part.isStack ? 1 : 0, 0)); }

Value* concatenate(NodeReader& node, const Sequence& sequence, int64_t axis, bool isNewAxis) {
  if (sequence.parts.empty()) fail("the sequence is empty");
  const size_t rank = itemShape(sequence.parts[0]).size();
  axis = axisWithin(axis, static_cast<int64_t>(rank) + (isNewAxis ? 1 : 0));
  Values pieces;
  for (const Sequence::Part& part : sequence.parts) {
    if (itemShape(part).size() != rank) fail("the items must have {} axes, but {}", rank, describe(part.value));
    pieces.push_back(joined(node, part, axis, isNewAxis));
  }
  return pieces.size() == 1 ? pieces[0] : node.add(op::Concat, pieces, {key::axis(axis)});
}

Value* concatFromSequence(NodeReader& node) {
  return concatenate(node, Sequence::whole(node.input()), node.integer("axis"), node.flag("new_axis"));
}

Value* sequenceEmpty(NodeReader& node) {
  return Sequence{node.has("dtype") ? node.type("dtype") : DataType::FLOAT}.addTo(node);
}

Value* sequenceConstruct(NodeReader& node) {
  return Sequence::from(node.input()->element(), node.inputs()).addTo(node);
}

Value* sequenceLength(NodeReader& node) { return node.sizes({Sequence::whole(node.input()).length()}, {}); }

Value* sequenceAt(NodeReader& node) {
  const Sequence sequence = Sequence::whole(node.input());
  Value* position = positionOperand(node, 1);
  const auto& parts = sequence.parts;
  const bool isUniform = !parts.empty() && std::ranges::all_of(parts, [&](const Sequence::Part& part) {
    return itemShape(part) == itemShape(parts[0]);
  });
  // Among items of one shape, the position and the length can wait for the run.
  if (isUniform && (!position->recipe() || std::ranges::any_of(parts, &Sequence::Part::isStack)))
    return node.add(op::Gather, {concatenate(node, sequence, 0, true), node.asScalar(position)}, {key::axis(0)});
  const Values items = sequence.items(node);
  return items[positionWithin(node, position, std::ssize(items), std::ssize(items) - 1)];
}

Value* sequenceInsert(NodeReader& node) {
  Sequence sequence = Sequence::of(node.input());
  const Sequence::Part item = Sequence::from(sequence.element, {node.input(1)}).parts[0];
  int64_t position = std::ssize(sequence.parts);
  if (node.optionalInput(2)) {
    sequence = Sequence::from(sequence.element, Sequence::whole(node.input()).items(node));
    position = positionWithin(node, positionOperand(node, 2), std::ssize(sequence.parts), std::ssize(sequence.parts));
  }
  sequence.parts.insert(sequence.parts.begin() + position, item);
  return sequence.addTo(node);
}

Value* sequenceErase(NodeReader& node) {
  const Sequence sequence = Sequence::whole(node.input());
  Values items = sequence.items(node);
  if (items.empty()) fail("the sequence is empty");
  Value* position = node.optionalInput(1) ? positionOperand(node, 1) : nullptr;
  items.erase(items.begin() + positionWithin(node, position, std::ssize(items), std::ssize(items) - 1));
  return Sequence::from(sequence.element, items).addTo(node);
}

/// One number is the length of all chunks but the last.
Dims chunkLengths(NodeReader& node, Value* split, const Dim& size) {
  if (split->rank() > 1) fail("the split must be a number or a list, but {}", describe(split));
  if (split->rank() == 1) return node.dimsOf(split);
  const int64_t length = node.integersOf(split)[0];
  if (length < 1) fail("the length of a chunk must be positive, but is {}", length);
  const int64_t count = node.symbols().specialize(ceilDiv(size, length));
  if (count > kMaxChunks) unsupported(fmt::format("a split into more than {} chunks", kMaxChunks));
  Dims lengths(count, length);
  if (count > 0) lengths.back() = size - length * (count - 1);
  return lengths;
}

Value* splitToSequence(NodeReader& node) {
  Value* x = node.input();
  const int64_t axis = axisWithin(node.integer("axis"), x->rank());
  if (!node.optionalInput(1)) {
    Value* stack = node.moveAxis(x, axis, 0);
    if (node.flag("keepdims")) stack = node.reshape(stack, withUnitAxis(stack->shape(), axis + 1));
    return Sequence{x->element(), {{stack, true}}}.addTo(node);
  }
  Values chunks;
  Dim start;
  for (const Dim& length : chunkLengths(node, node.input(1), x->shape()[axis])) {
    chunks.push_back(node.slice(x, axis, start, length));
    start = start + length;
  }
  if (!node.symbols().equal(start, x->shape()[axis]))
    fail("the chunks of axis {} add up to {}, but {}", axis, start.example(), describe(x));
  return Sequence::from(x->element(), chunks).addTo(node);
}

Value* optional(NodeReader& node) { return node.optionalInput(0) ? node.input() : emptyOptional(node); }

Value* optionalHasElement(NodeReader& node) {
  return node.scalar(DataType::BOOL, node.optionalInput(0) && !isEmptyOptional(node.input()));
}

Value* optionalGetElement(NodeReader& node) {
  if (isEmptyOptional(node.input())) fail("the optional '{}' is empty", node.input()->name);
  return node.input();
}

constexpr Lowering kLowerings[] = {
    {"ConcatFromSequence", concatFromSequence},
    {"Optional", optional},
    {"OptionalGetElement", optionalGetElement},
    {"OptionalHasElement", optionalHasElement},
    {"SequenceAt", sequenceAt},
    {"SequenceConstruct", sequenceConstruct},
    {"SequenceEmpty", sequenceEmpty},
    {"SequenceErase", sequenceErase},
    {"SequenceInsert", sequenceInsert},
    {"SequenceLength", sequenceLength},
    {"SplitToSequence", splitToSequence},
};

}  // namespace

std::span<const Lowering> sequenceLowerings() { return kLowerings; }

}  // namespace willow::importer
