// Graphs for tests, written in ONNX's text syntax.
#pragma once

#include <string>
#include <string_view>

#include "willow/onnx/import/importer.hpp"
#include "willow/onnx/import/text_model.hpp"

namespace willow::test {

/// `text` is a whole model, or only a graph, which is then taken at opset 21.
inline importer::ModelFiles filesFromText(std::string_view text) {
  const bool hasHeader = text.substr(text.find_first_not_of(" \n")).starts_with('<');
  const std::string header = hasHeader ? "" : R"(<ir_version: 10, opset_import: ["" : 21]> )";
  return {SharedBytes::of(importer::modelFromText(header + std::string(text))), {}};
}

/// `shapes` is needed only for inputs with open sizes, and `values` only for those that decide a shape.
inline ir::Graph importText(std::string_view text, std::map<std::string, Shape> shapes = {}, NamedTensors values = {}) {
  const importer::ModelFiles files = filesFromText(text);
  for (const TensorSpec& input : importer::readInterface(files.model).inputs) {
    if (input.shape && std::ranges::count(*input.shape, -1) == 0) shapes.emplace(input.name, *input.shape);
  }
  return importer::import(files, {std::move(shapes), std::move(values)}, {}).graph;
}

}  // namespace willow::test
