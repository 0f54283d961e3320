#include "willow/onnx/import/node_reader.hpp"

#include <algorithm>

#include "willow/ir/image_ops.hpp"
#include "willow/ir/quantized_ops.hpp"
#include "willow/ir/shape_rules.hpp"
#include "willow/onnx/import/ops/text.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::importer {

void unsupported(std::string_view what) { throw Unsupported(fmt::format("{} is not supported", what)); }

DataType supportedType(DataType type) {
  if (!ir::isNarrow(type) && !isComputable(type) && type != DataType::STRING)
    unsupported(fmt::format("the element type {}", type));
  return type;
}

Values NodeReader::inputs() const {
  for (size_t i = 0; i < node_.inputs.size(); ++i) input(i);
  return node_.inputs;
}

Value* NodeReader::input(size_t index) const {
  Value* value = optionalInput(index);
  if (!value) fail("input {} cannot be left out", index);
  return value;
}

const SourceAttribute* NodeReader::find(std::string_view name) const {
  return findAttribute(has(name) ? node_.source.attributes : node_.defaults, name);
}

ir::RecipePtr NodeReader::tensor(std::string_view name) const {
  return admitted(get<std::shared_ptr<const StoredTensor>>(name)->recipe(files_));
}

Ints NodeReader::specialize(const Dims& dims) const {
  Ints values(dims.size());
  std::ranges::transform(dims, values.begin(), [&](const Dim& dim) { return symbols().specialize(dim); });
  return values;
}

Ints NodeReader::integersOf(const Value* value) const { return specialize(dimsOf(value)); }

ir::Floats NodeReader::realsOf(const Value* value) const {
  const Tensor tensor = contents_.tensorOf(*value);
  ir::Floats values;
  for (int64_t i = 0; i < tensor.size(); ++i) values.push_back(elementAs<double>(tensor.type(), tensor.data(), i));
  return values;
}

std::optional<Dims> NodeReader::dimsFrom(std::string_view name, size_t index) const {
  if (has(name)) return ir::toDims(integers(name));
  return optionalInput(index) ? std::optional(dimsOf(input(index))) : std::nullopt;
}

std::optional<Ints> NodeReader::integersFrom(std::string_view name, size_t index) const {
  const std::optional<Dims> dims = dimsFrom(name, index);
  return dims ? std::optional(specialize(*dims)) : std::nullopt;
}

Value* NodeReader::moveAxis(Value* x, int64_t from, int64_t to) {
  Ints order = ir::identityPermutation(x->rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, std::move(order));
}

Value* NodeReader::widened(Value* x) {
  return isFloat(x->element()) && bitsOf(x->element()) < 32 ? cast(x, DataType::FLOAT) : x;
}

Value* NodeReader::sizes(Dims values, Dims shape) {
  return add(op::Sizes, {}, {key::values(std::move(values)), key::shape(std::move(shape)), key::type(DataType::INT64)});
}

Value* NodeReader::positions(const Dim& count, int64_t axis, int rank) {
  Dims shape(rank - axis, 1);
  shape[0] = count;
  return add(op::Iota, {}, {key::shape(shape)});
}

Value* NodeReader::reduce(Value* x, Ints axes, ir::Reduction reduction) {
  std::ranges::sort(axes);
  return axes.empty() ? x : add(op::Reduce, {x}, {key::axes(std::move(axes)), key::reduction(reduction)});
}

bool NodeReader::hasShape(const Value* x, const Dims& shape) const {
  return std::ranges::equal(x->shape(), shape, [&](const Dim& a, const Dim& b) { return symbols().equal(a, b); });
}

Value* NodeReader::withShape(Value* x, const Dims& shape) const {
  ir::requireShape({{&x, 1}, {}, symbols()}, 0, shape);
  return x;
}

void NodeReader::requireBroadcastsTo(Value* x, const Dims& shape) const {
  ir::requireBroadcastsTo({{&x, 1}, {}, symbols()}, 0, shape);
}

std::string describe(const Value* value) { return fmt::format("'{}' is {}", value->name, value->type().describe()); }

void requireRankAtLeast(const Value* x, int rank) {
  if (x->rank() < rank) fail("it needs at least {} axes, but {}", rank, describe(x));
}

int64_t axisWithin(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for a tensor of rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints axesWithin(Ints axes, int64_t rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    *axis = axisWithin(*axis, rank);
    if (std::find(axes.begin(), axis, *axis) != axis) fail("axis {} is given twice", *axis);
  }
  return axes;
}

Ints axesFrom(int64_t first, int64_t rank) {
  Ints axes;
  for (int64_t axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

Dims withoutAxes(const Dims& shape, const Ints& axes) {
  Dims kept;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::find(axes, axis) == axes.end()) kept.push_back(shape[axis]);
  }
  return kept;
}

Dims flattenedAt(const Dims& shape, int64_t axis) {
  return {ir::product(std::span(shape).first(axis)), ir::product(std::span(shape).subspan(axis))};
}

}  // namespace willow::importer
