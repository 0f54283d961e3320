// The inputs and outputs of the main graph, where a container is the tensors that are its parts.
#pragma once

#include "willow/onnx/import/importer.hpp"
#include "willow/onnx/import/node_reader.hpp"

namespace willow::importer {

/// Makes the graph's inputs, with a symbol for each open size.
class InputMaker {
 public:
  InputMaker(ir::Graph& graph, const Examples& examples) : editor_(graph), examples_(examples) {}

  /// A container has the parts that the examples name.
  Value* add(const Declaration& input);
  /// The pixels for an input that takes pictures.
  Value* addPixels(const std::string& name, PixelFormat format);

 private:
  using Sizes = std::optional<std::vector<DeclaredSize>>;

  Dims shapeOf(const std::string& name, const Sizes& declared);
  Value* addInput(const std::string& name, DataType type, Dims shape);
  /// These are null where the examples have no such input.
  Value* addTensor(const std::string& name, DataType type, const Sizes& declared);
  Value* addSequence(const Declaration& input);
  Value* addMap(const Declaration& input);
  Dim dimFor(const DeclaredSize& size, int64_t axis, int64_t example);

  ir::Editor editor_;
  const Examples& examples_;
  int position_ = 0;
  std::map<std::pair<std::string_view, int64_t>, ir::Symbol> named_;
};

void addOutput(ir::Graph& graph, std::string_view name, Value* value);

}  // namespace willow::importer
