// Making a whole model of a Builder's graph, in the form that its opset needs, and writing it.
#pragma once

#include "willow/onnx/builder/graph.hpp"

namespace willow::authoring {

/// The opset of a model that has no op to fix one. It is also PopART's default.
inline constexpr int kDefaultOpset = 10;

/// These take a main graph.
std::string serializeModel(const Graph& graph);
void saveModel(const Graph& graph, const std::filesystem::path& path);
void saveExternalData(Graph& graph, const std::vector<TensorId>& ids, const std::filesystem::path& path);

}  // namespace willow::authoring
