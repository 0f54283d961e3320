#include "willow/onnx/import/boundary.hpp"

#include "willow/onnx/import/containers.hpp"
#include "willow/onnx/import/parts.hpp"
#include "willow/onnx/import/pictures.hpp"

namespace willow::importer {

using Kind = Part::Kind;

Value* InputMaker::add(const Declaration& input) {
  if (input.type == DataType::UNDEFINED)
    unsupported("an input that is not a tensor, or a sequence or a map of tensors,");
  Value* value = input.form == Form::Sequence ? addSequence(input)
                 : input.form == Form::Map    ? addMap(input)
                                              : addTensor(std::string(input.name), input.type, input.shape);
  if (!value && !input.isOptional) fail("there is no example of its shape");
  if (!value) value = emptyOptional(editor_);
  value->name = input.name;
  return value;
}

Value* InputMaker::addPixels(const std::string& name, PixelFormat format) {
  return addInput(name, DataType::UINT8, pixelShape(shapeOf(name, std::nullopt), format));
}

Value* InputMaker::addTensor(const std::string& name, DataType type, const Sizes& declared) {
  return examples_.shapes.contains(name) ? addInput(name, type, shapeOf(name, declared)) : nullptr;
}

Dims InputMaker::shapeOf(const std::string& name, const Sizes& declared) {
  const Shape& example = examples_.shapes.at(name);
  const std::vector<DeclaredSize> sizes = declared.value_or(std::vector<DeclaredSize>(example.size()));
  if (sizes.size() != example.size()) fail("it has {} axes, but its example has {}", sizes.size(), example.size());
  Dims shape;
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis)
    shape.push_back(examples_.fixed.contains(name) ? example[axis] : dimFor(sizes[axis], axis, example[axis]));
  return shape;
}

Value* InputMaker::addInput(const std::string& name, DataType type, Dims shape) {
  ++position_;
  return editor_.graph().addInput(name, {supportedType(type), std::move(shape)});
}

Value* InputMaker::addSequence(const Declaration& input) {
  Sequence sequence{supportedType(input.type)};
  if (addTensor(Part{Kind::NoItems}.nameIn(input.name), DataType::UINT8, std::nullopt)) return sequence.addTo(editor_);
  Sizes stacked = input.shape;
  if (stacked) stacked->emplace(stacked->begin());
  for (int64_t number = 0;; ++number) {
    if (Value* item = addTensor(Part{Kind::Item, number}.nameIn(input.name), input.type, input.shape)) {
      sequence.parts.push_back({item});
    } else if (Value* stack = addTensor(Part{Kind::Stack, number}.nameIn(input.name), input.type, stacked)) {
      sequence.parts.push_back({stack, true});
    } else {
      return number == 0 ? nullptr : sequence.addTo(editor_);
    }
  }
}

Value* InputMaker::addMap(const Declaration& input) {
  const std::vector<DeclaredSize> entries{{-1, input.name}};
  const MapParts map{addTensor(Part{Kind::Keys}.nameIn(input.name), input.keyType, entries),
                     addTensor(Part{Kind::Values}.nameIn(input.name), input.type, entries)};
  return map.keys && map.values ? map.addTo(editor_) : nullptr;
}

Dim InputMaker::dimFor(const DeclaredSize& size, int64_t axis, int64_t example) {
  if (size.value >= 0) return size.value;
  const ir::Symbol own{ir::Symbol::Source::InputSize, position_, axis, example};
  // Exporters give one name, such as "None", to sizes that differ. So a name counts only where the examples agree.
  return editor_.symbols().add(size.name.empty() ? own
                                                 : named_.emplace(std::pair(size.name, example), own).first->second);
}

void addOutput(ir::Graph& graph, std::string_view name, Value* value) {
  const auto addPart = [&](Part part, Value* tensor) { graph.addOutput(part.nameIn(name), tensor); };
  if (isMap(value)) {
    addPart({Kind::Keys}, MapParts::of(value).keys);
    addPart({Kind::Values}, MapParts::of(value).values);
  } else if (isSequence(value)) {
    const Sequence sequence = Sequence::whole(value);
    if (sequence.parts.empty()) addPart({Kind::NoItems}, ir::Editor(graph).constant(Tensor(DataType::UINT8, {0})));
    int64_t number = 0;
    for (const auto& [tensor, isStack] : sequence.parts)
      addPart({isStack ? Kind::Stack : Kind::Item, number++}, tensor);
  } else if (!isEmptyOptional(value)) {
    graph.addOutput(std::string(name), value);
  }
}

}  // namespace willow::importer
