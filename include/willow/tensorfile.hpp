// Tensors in files: NumPy's .npy and .npz, and ONNX's .pb (a TensorProto).
#pragma once

#include <filesystem>

#include "willow/tensor.hpp"

namespace willow {

/// Reads the .npy or .pb that the extension names. The name is the TensorProto's, and empty for .npy.
NamedTensor readTensor(const std::filesystem::path& path);
/// The same, or all the arrays of an .npz, in its order.
NamedTensors readTensors(const std::filesystem::path& path);

/// Writes the .npy or .pb that the extension names. The file appears whole or not at all.
void writeTensor(const std::filesystem::path& path, const NamedTensor& tensor);
/// Writes any content in that way.
void writeFile(const std::filesystem::path& path, std::string_view content);

}  // namespace willow
