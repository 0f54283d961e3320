// Sequences, optionals and maps, which exist only while importing.
//
// A container is a node whose operands are the tensors in it. The ops that read one take those operands, so the node
// ends up dead. An optional that holds something is that thing itself.
#pragma once

#include "willow/onnx/import/node_reader.hpp"

namespace willow::importer {

struct Sequence {
  /// One item, or a stack of them along axis 0, whose count may stay symbolic.
  struct Part {
    Value* value = nullptr;
    bool isStack = false;
  };

  /// Throws unless the value is a sequence.
  static Sequence of(const Value* value);
  /// The same, and throws if it has `earlier` items.
  static Sequence whole(const Value* value);
  /// Throws unless they are tensors of that element type.
  static Sequence from(DataType element, const Values& items);

  Value* addTo(ir::Editor& editor) const;
  Dim length() const;
  /// Ties the graph to the example's length.
  Values items(ir::Editor& editor) const;

  DataType element = DataType::UNDEFINED;
  std::vector<Part> parts;
  /// In the body of a loop, names the items that came before this turn, which cannot be read. Otherwise 0.
  int64_t earlier = 0;
};

/// Two lists of one length.
struct MapParts {
  /// Throws unless the value is a map.
  static MapParts of(const Value* value);
  Value* addTo(ir::Editor& editor) const;

  Value* keys;
  Value* values;
};

Value* emptyOptional(ir::Editor& editor);
bool isEmptyOptional(const Value* value);
bool isSequence(const Value* value);
bool isMap(const Value* value);
inline bool isContainer(const Value* value) { return isSequence(value) || isEmptyOptional(value) || isMap(value); }
/// Returns the value, and throws if it is a container.
Value* requireTensor(Value* value);
/// Whether any input of the node's op may be a container.
bool takesContainers(const SourceNode& node);

/// What a container holds, or else the value itself.
Values tensorsIn(Value* value);
/// The value with `replace(tensor)` for each of `tensorsIn`.
Value* withTensors(ir::Editor& editor, Value* value, const std::function<Value*(Value*)>& replace);
/// Whether two values differ in nothing but their tensors.
bool haveOneForm(const Value* a, const Value* b);

}  // namespace willow::importer
