// Between a ModelNode and ONNX's messages.
#include "willow/onnx/builder/protos.hpp"
#include "willow/onnx/import/custom.hpp"
#include "willow/onnx/import/tensor_proto.hpp"
#include "willow/onnx/model/content.hpp"

namespace willow::editing {
namespace {

using onnx::AttributeProto;

AttributeProto attributeOf(const std::string& name, const AttributeData& data) {
  AttributeProto proto;
  const auto write = [&]<class T>(const T& value) {
    if constexpr (std::is_same_v<T, OpaqueAttribute>) {
      if (!proto.ParseFromString(value.message)) fail("the attribute '{}' is not an AttributeProto", name);
    } else if constexpr (std::is_same_v<T, Tensor>) {
      proto.set_type(AttributeProto::TENSOR);
      *proto.mutable_t() = protoOf("", value);
    } else if constexpr (std::is_same_v<T, double>) {
      proto = authoring::makeAttribute({name, static_cast<float>(value)});
    } else if constexpr (std::is_same_v<T, std::vector<double>>) {
      proto = authoring::makeAttribute({name, std::vector<float>(value.begin(), value.end())});
    } else {
      proto = authoring::makeAttribute({name, value});
    }
  };
  std::visit(write, data);
  proto.set_name(name);
  return proto;
}

}  // namespace

ModelNode describeNode(const onnx::NodeProto& proto) {
  ModelNode node{.op = proto.op_type(),
                 .inputs = {proto.input().begin(), proto.input().end()},
                 .outputs = {proto.output().begin(), proto.output().end()},
                 .name = proto.name(),
                 .domain = authoring::isDefaultDomain(proto.domain()) ? "" : proto.domain()};
  for (const AttributeProto& attribute : proto.attribute()) {
    const SharedBytes message = SharedBytes::of(attribute.SerializeAsString());
    node.attributes[attribute.name()] = importer::dataOf(importer::parseAttribute(message));
  }
  std::ranges::copy_if(authoring::namesRead(proto), std::back_inserter(node.captures),
                       [&](const std::string& name) { return std::ranges::count(node.inputs, name) == 0; });
  return node;
}

onnx::NodeProto protoOf(const ModelNode& node) {
  onnx::NodeProto proto;
  proto.set_op_type(node.op);
  if (!node.name.empty()) proto.set_name(node.name);
  if (!node.domain.empty()) proto.set_domain(node.domain);
  proto.mutable_input()->Add(node.inputs.begin(), node.inputs.end());
  proto.mutable_output()->Add(node.outputs.begin(), node.outputs.end());
  for (const auto& [name, data] : node.attributes) *proto.add_attribute() = attributeOf(name, data);
  return proto;
}

onnx::TensorProto protoOf(const std::string& name, const Tensor& tensor) {
  onnx::TensorProto proto;
  proto.ParseFromString(importer::serializeTensorProto({name, tensor}));
  return proto;
}

}  // namespace willow::editing
