// Tensors in files: NumPy's .npy, and ONNX's .pb (a TensorProto).
#pragma once

#include <filesystem>

#include "willow/tensor.hpp"

namespace willow {

/// Reads the format that the extension names. The name is the TensorProto's, and empty for .npy.
NamedTensor readTensor(const std::filesystem::path& path);
/// Writes the format that the extension names. The file appears whole or not at all.
void writeTensor(const std::filesystem::path& path, const NamedTensor& tensor);

}  // namespace willow
