// Reading whole models, and writing them.
#pragma once

#include "willow/onnx/builder/graph.hpp"
#include "willow/support/files.hpp"

namespace willow::authoring {

/// The opset of a model that has no op to fix one. It is also PopART's default.
inline constexpr int kDefaultOpset = 10;
inline constexpr int64_t kFirstIrWithUnlistedInitializers = 4;

/// Parses a path or bytes, and reads external data in.
onnx::ModelProto loadModel(const std::string& modelOrPath);

/// The same for a model whose external data files are at hand, by location.
onnx::ModelProto parseWithData(std::string_view bytes, std::map<std::string, SharedBytes> external);

/// Throws past ONNX's limit of 2 GiB.
std::string serialize(const onnx::ModelProto& model);
/// Past that limit, moves the main graph's weights to an external file, and returns its content. Else that is empty.
std::string takeExcess(onnx::ModelProto& model, const std::filesystem::path& location);

/// These take a main graph.
std::string serializeModel(const Graph& graph);
void saveModel(const Graph& graph, const std::filesystem::path& path);
void saveExternalData(Graph& graph, const std::vector<TensorId>& ids, const std::filesystem::path& path);

}  // namespace willow::authoring
