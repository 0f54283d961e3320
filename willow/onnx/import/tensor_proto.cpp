#include "willow/onnx/import/tensor_proto.hpp"

#include <onnx/onnx_pb.h>

#include "willow/onnx/import/stored_tensor.hpp"
#include "willow/support/fail.hpp"

namespace willow::importer {

NamedTensor parseTensorProto(std::string_view bytes) {
  const StoredTensor stored = StoredTensor::dense({bytes, nullptr}, {});
  return {std::string(stored.name()), stored.decode({})};
}

std::string serializeTensorProto(const NamedTensor& named) {
  const Tensor& tensor = named.tensor;
  onnx::TensorProto proto;
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  proto.set_data_type(static_cast<int>(tensor.type()));
  proto.set_name(named.name);
  if (tensor.type() == DataType::STRING) {
    for (const std::string& text : tensor.strings()) proto.add_string_data(text);
  } else {
    proto.set_raw_data(tensor.data(), tensor.bytes());
  }
  std::string bytes;
  if (!proto.SerializeToString(&bytes)) fail("{} is too large for a TensorProto", tensor.describe());
  return bytes;
}

}  // namespace willow::importer
