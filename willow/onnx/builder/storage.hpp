// Between a model's message and its files, with external data.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>

#include "willow/support/files.hpp"

namespace willow::authoring {

inline constexpr int64_t kFirstIrWithUnlistedInitializers = 4;

/// Parses a path or bytes, and reads external data in.
onnx::ModelProto loadModel(const std::string& modelOrPath);

/// The same for a model whose external data files are at hand, by location.
onnx::ModelProto parseWithData(std::string_view bytes, std::map<std::string, SharedBytes> external);

/// Replaces a tensor's bytes with a reference to them in an external file, and returns the offset at which they end.
size_t referTo(onnx::TensorProto& tensor, const std::filesystem::path& location, size_t offset);

/// Throws past ONNX's limit of 2 GiB.
std::string serialize(const onnx::ModelProto& model);
/// Past that limit, moves the main graph's weights to an external file, and returns its content. Else that is empty.
std::string takeExcess(onnx::ModelProto& model, const std::filesystem::path& location);

}  // namespace willow::authoring
