// One tensor as a serialised TensorProto, which is what ONNX's .pb files hold.
#pragma once

#include <string>
#include <string_view>

#include "willow/tensor.hpp"

namespace willow::importer {

/// Copies the elements. Throws if the bytes are no TensorProto, or its data is external or of the wrong length.
NamedTensor parseTensorProto(std::string_view bytes);
std::string serializeTensorProto(const NamedTensor& named);

}  // namespace willow::importer
