#include "willow/onnx/import/containers.hpp"

#include <algorithm>

namespace willow::importer {
namespace {

/// Each item that is taken out of a stack costs nodes, as a turn of an unrolled loop does.
constexpr int64_t kMaxUnstackedItems = 4096;

constexpr ir::Key<Ints> kIsStack{"isStack"};
constexpr ir::Key<int64_t> kEarlier{"earlier"};

std::vector<ir::Type> noElements(const ir::Operands&) { return {{DataType::UINT8, {0}}}; }

const ir::Op kSequence{"Sequence", ir::OpKind::Other, 0, ir::kAnyNumber, {key::type.name, kIsStack.name, kEarlier.name},
                       noElements};
const ir::Op kEmptyOptional{"EmptyOptional", ir::OpKind::Other, 0, 0, {}, noElements};
const ir::Op kMap{"Map", ir::OpKind::Other, 2, 2, {}, noElements};

std::string_view kindOf(const Value* value) {
  if (isMap(value)) return "a map";
  return isSequence(value) ? "a sequence" : isEmptyOptional(value) ? "an empty optional" : "a tensor";
}

}  // namespace

Sequence Sequence::of(const Value* value) {
  const ir::Node* node = value->producer(kSequence);
  if (!node) fail("'{}' must be a sequence, but is {}", value->name, kindOf(value));
  Sequence sequence{(*node)[key::type], {}, (*node)[kEarlier]};
  for (size_t i = 0; i < node->inputs().size(); ++i)
    sequence.parts.push_back({node->input(i), (*node)[kIsStack][i] != 0});
  return sequence;
}

Sequence Sequence::whole(const Value* value) {
  Sequence sequence = of(value);
  if (sequence.earlier) unsupported("reading a sequence that a loop carries, where the loop cannot be unrolled,");
  return sequence;
}

Sequence Sequence::from(DataType element, const Values& items) {
  Sequence sequence{element};
  for (Value* item : items) {
    if (requireTensor(item)->element() != element) fail("the sequence holds {}, but {}", element, describe(item));
    sequence.parts.push_back({item});
  }
  return sequence;
}

Value* Sequence::addTo(ir::Editor& editor) const {
  Values tensors;
  Ints isStack;
  for (const Part& part : parts) {
    tensors.push_back(part.value);
    isStack.push_back(part.isStack);
  }
  return editor.add(kSequence, tensors, {key::type(element), kIsStack(isStack), kEarlier(earlier)});
}

Dim Sequence::length() const {
  Dim total;
  for (const auto& [value, isStack] : parts) total = total + (isStack ? value->shape()[0] : 1);
  return total;
}

Values Sequence::items(ir::Editor& editor) const {
  Values all;
  for (const auto& [value, isStack] : parts) {
    if (!isStack) {
      all.push_back(value);
      continue;
    }
    const int64_t count = editor.symbols().specialize(value->shape()[0]);
    if (count > kMaxUnstackedItems) unsupported(fmt::format("taking apart more than {} items", kMaxUnstackedItems));
    for (int64_t i = 0; i < count; ++i)
      all.push_back(editor.reshape(editor.slice(value, 0, i, 1), withoutAxes(value->shape(), {0})));
  }
  return all;
}

MapParts MapParts::of(const Value* value) {
  const ir::Node* node = value->producer(kMap);
  if (!node) fail("'{}' must be a map, but is {}", value->name, kindOf(value));
  return {node->input(0), node->input(1)};
}

Value* MapParts::addTo(ir::Editor& editor) const { return editor.add(kMap, {keys, values}); }

Value* emptyOptional(ir::Editor& editor) { return editor.add(kEmptyOptional, {}); }

bool isEmptyOptional(const Value* value) { return value && value->producer(kEmptyOptional); }

bool isSequence(const Value* value) { return value && value->producer(kSequence); }

bool isMap(const Value* value) { return value && value->producer(kMap); }

Value* requireTensor(Value* value) {
  if (isContainer(value)) fail("'{}' must be a tensor, but is {}", value->name, kindOf(value));
  return value;
}

bool takesContainers(const SourceNode& node) {
  return node.op.starts_with("Sequence") || node.op.starts_with("Optional") || node.op == "ConcatFromSequence" ||
         node.op == "Identity" || node.op == "Loop" || node.op == "DictVectorizer" || node.op == "CastMap";
}

Values tensorsIn(Value* value) { return isContainer(value) ? value->producer()->inputs() : Values{value}; }

Value* withTensors(ir::Editor& editor, Value* value, const std::function<Value*(Value*)>& replace) {
  if (!isContainer(value)) return replace(value);
  const ir::Node& container = *value->producer();
  Values tensors;
  for (Value* tensor : container.inputs()) tensors.push_back(replace(tensor));
  return editor.add(container.op(), tensors, container.attributes());
}

bool haveOneForm(const Value* a, const Value* b) {
  return kindOf(a) == kindOf(b) &&
         (!isSequence(a) || a->producer()->attributes().hash() == b->producer()->attributes().hash());
}

}  // namespace willow::importer
