#include "willow/values.hpp"

#include <algorithm>

#include "willow/onnx/import/parts.hpp"
#include "willow/support/extents.hpp"

namespace willow {
namespace {

using importer::Part;

bool isStackable(const Sequence& items) {
  return bitsOf(items[0].type()) >= 8 && std::ranges::all_of(items, [&](const Tensor& item) {
           return item.type() == items[0].type() && item.shape() == items[0].shape();
         });
}

Tensor stacked(const Sequence& items) {
  Shape shape = items[0].shape();
  shape.insert(shape.begin(), std::ssize(items));
  if (items[0].type() == DataType::STRING) {
    std::vector<std::string> strings;
    for (const Tensor& item : items) std::ranges::copy(item.strings(), std::back_inserter(strings));
    return Tensor::ofStrings(shape, std::move(strings));
  }
  Tensor stack(items[0].type(), shape);
  auto* next = static_cast<std::byte*>(stack.data());
  for (const Tensor& item : items) next = std::copy_n(static_cast<const std::byte*>(item.data()), item.bytes(), next);
  return stack;
}

void appendItems(Sequence& items, const Tensor& stack) {
  const Shape shape(stack.shape().begin() + 1, stack.shape().end());
  const int64_t size = elementCount(shape), bytes = byteCount(stack.type(), shape);
  const auto owner = std::make_shared<const Tensor>(stack);
  for (int64_t i = 0; i < stack.shape()[0]; ++i) {
    if (stack.type() == DataType::STRING) {
      const std::span strings = stack.strings().subspan(i * size, size);
      items.push_back(Tensor::ofStrings(shape, {strings.begin(), strings.end()}));
    } else {
      items.push_back(Tensor::borrow(stack.type(), shape, static_cast<std::byte*>(stack.data()) + i * bytes, owner));
    }
  }
}

void addSequence(NamedTensors& parts, const std::string& name, const Sequence& items) {
  if (items.empty()) return parts.set(Part{Part::Kind::NoItems}.nameIn(name), Tensor(DataType::UINT8, {0}));
  if (isStackable(items)) return parts.set(Part{Part::Kind::Stack}.nameIn(name), stacked(items));
  for (int64_t i = 0; i < std::ssize(items); ++i) parts.set(Part{Part::Kind::Item, i}.nameIn(name), items[i]);
}

Tensor listOf(const std::vector<MapKey>& keys) {
  std::vector<int64_t> numbers;
  std::vector<std::string> strings;
  for (const MapKey& key : keys) {
    if (const auto* number = std::get_if<int64_t>(&key)) numbers.push_back(*number);
    if (const auto* string = std::get_if<std::string>(&key)) strings.push_back(*string);
  }
  const Shape shape{std::ssize(keys)};
  return strings.empty() ? Tensor::of(shape, numbers) : Tensor::ofStrings(shape, std::move(strings));
}

/// It goes by what is there, since a model's declarations of its outputs are only hints.
AnyValue assembled(const TensorSpec& output, const NamedTensors& results) {
  if (const Tensor* whole = results.find(output.name))
    return output.keys.empty() ? AnyValue(*whole) : Map{listOf(output.keys), *whole};
  const auto find = [&](Part part) { return results.find(part.nameIn(output.name)); };
  if (const Tensor *keys = find({Part::Kind::Keys}), *values = find({Part::Kind::Values}); keys && values)
    return Map{*keys, *values};
  Sequence items;
  for (int64_t number = 0;; ++number) {
    if (const Tensor* item = find({Part::Kind::Item, number})) {
      items.push_back(*item);
    } else if (const Tensor* stack = find({Part::Kind::Stack, number}); stack && !stack->shape().empty()) {
      appendItems(items, *stack);
    } else {
      return number > 0 || find({Part::Kind::NoItems}) ? AnyValue(std::move(items)) : AnyValue();
    }
  }
}

}  // namespace

NamedTensors toParts(const NamedValues& inputs) {
  NamedTensors parts;
  for (const auto& [name, value] : inputs) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) parts.set(name, *tensor);
    if (const auto* items = std::get_if<Sequence>(&value)) addSequence(parts, name, *items);
    if (const auto* map = std::get_if<Map>(&value)) {
      parts.set(Part{Part::Kind::Keys}.nameIn(name), map->keys);
      parts.set(Part{Part::Kind::Values}.nameIn(name), map->values);
    }
  }
  return parts;
}

NamedValues fromParts(std::span<const TensorSpec> outputs, const NamedTensors& results) {
  NamedValues values;
  for (const TensorSpec& output : outputs) values[output.name] = assembled(output, results);
  return values;
}

}  // namespace willow
