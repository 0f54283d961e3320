#include "willow/onnx/builder/protos.hpp"

#include <algorithm>

#include "willow/support/fail.hpp"

namespace willow::authoring {
namespace {

using onnx::AttributeProto;

// Far above any real Split or Loop, and low enough that a mistaken count fails before it exhausts memory.
constexpr int64_t kMostOutputs = 1 << 20;

onnx::SparseTensorProto sparseTensorOf(const ConstVoidData& value) {
  const onnx::TensorProto dense = tensorOf(value);
  const size_t width = bitsOf(value.info.dataType()) / 8;
  if (width == 0 || value.info.rank() == 0) fail("{} cannot be stored as a sparse tensor", value.info.describe());

  std::string elements;
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < value.info.nelms(); ++i) {
    const std::string_view element = std::string_view(dense.raw_data()).substr(i * width, width);
    if (element.find_first_not_of('\0') == std::string_view::npos) continue;
    elements += element;
    positions.push_back(i);
  }
  const Shape count = {std::ssize(positions)};
  onnx::SparseTensorProto sparse;
  *sparse.mutable_values() = tensorOf({elements.data(), {value.info.dataType(), count}});
  *sparse.mutable_indices() = tensorOf({positions.data(), {DataType::INT64, count}});
  *sparse.mutable_dims() = dense.dims();
  return sparse;
}

// Stores a value in an attribute, and returns the attribute's type: UNDEFINED where there is no value.
struct AttributeWriter {
  using Type = AttributeProto::AttributeType;

  Type operator()(std::monostate) const { return AttributeProto::UNDEFINED; }
  Type operator()(int64_t value) const {
    proto.set_i(value);
    return AttributeProto::INT;
  }
  Type operator()(float value) const {
    proto.set_f(value);
    return AttributeProto::FLOAT;
  }
  Type operator()(const std::string& value) const {
    proto.set_s(value);
    return AttributeProto::STRING;
  }
  Type operator()(const std::vector<int64_t>& values) const {
    proto.mutable_ints()->Add(values.begin(), values.end());
    return AttributeProto::INTS;
  }
  Type operator()(const std::vector<float>& values) const {
    proto.mutable_floats()->Add(values.begin(), values.end());
    return AttributeProto::FLOATS;
  }
  Type operator()(const std::vector<std::string>& values) const {
    for (const std::string& value : values) proto.add_strings(value);
    return AttributeProto::STRINGS;
  }
  Type operator()(const ConstVoidData& value) const {
    if (value.info.dataType() == DataType::UNDEFINED) return AttributeProto::UNDEFINED;
    if (proto.name() == "sparse_value") {
      *proto.mutable_sparse_tensor() = sparseTensorOf(value);
      return AttributeProto::SPARSE_TENSOR;
    }
    *proto.mutable_t() = tensorOf(value);
    return AttributeProto::TENSOR;
  }
  Type operator()(const Builder* subgraph) const {
    if (!subgraph) return AttributeProto::UNDEFINED;
    *proto.mutable_g() = subgraphOf(*subgraph);
    return AttributeProto::GRAPH;
  }
  Type operator()(const TensorInfo& info) const {
    *proto.mutable_tp() = typeOf(info);
    return AttributeProto::TYPE_PROTO;
  }

  AttributeProto& proto;
  const SubgraphOf& subgraphOf;
};

std::set<std::string> namesFromOutside(const onnx::GraphProto& graph) {
  std::set<std::string> names;
  for (const auto& output : graph.output()) names.insert(output.name());
  for (const auto& node : graph.node()) names.merge(namesRead(node));

  for (const auto& input : graph.input()) names.erase(input.name());
  for (const auto& initializer : graph.initializer()) names.erase(initializer.name());
  for (const auto& sparse : graph.sparse_initializer()) names.erase(sparse.values().name());
  for (const auto& node : graph.node()) {
    for (const std::string& output : node.output()) names.erase(output);
  }
  return names;
}

}  // namespace

onnx::TypeProto typeOf(const TensorInfo& info) {
  if (info.dataType() == DataType::UNDEFINED) fail("the TensorInfo has no element type");
  onnx::TypeProto type;
  type.mutable_tensor_type()->set_elem_type(static_cast<int>(info.dataType()));
  onnx::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
  for (const int64_t size : info.shape()) {
    auto* dim = shape.add_dim();
    if (size >= 0) dim->set_dim_value(size);
  }
  return type;
}

onnx::TypeProto typeOf(const onnx::TensorProto& tensor) {
  return typeOf(TensorInfo(dataTypeFromOnnx(tensor.data_type()), Shape(tensor.dims().begin(), tensor.dims().end())));
}

onnx::TensorProto tensorOf(const ConstVoidData& value) {
  const TensorInfo& info = value.info;
  if (info.dataType() == DataType::UNDEFINED || info.dataType() == DataType::STRING)
    fail("elements of type {} cannot be given as bytes", info.dataType());
  if (!value.data && info.nelms() > 0) fail("the data of a {} tensor is a null pointer", info.describe());
  onnx::TensorProto tensor;
  tensor.set_data_type(static_cast<int>(info.dataType()));
  tensor.mutable_dims()->Add(info.shape().begin(), info.shape().end());
  const auto* bytes = static_cast<const char*>(value.data);
  tensor.mutable_raw_data()->assign(bytes, bytes + info.nbytes());
  return tensor;
}

bool isTyped(const onnx::TypeProto& type) {
  if (type.has_tensor_type()) return type.tensor_type().elem_type() != onnx::TensorProto::UNDEFINED;
  return type.value_case() != onnx::TypeProto::VALUE_NOT_SET;
}

std::optional<TensorInfo> infoOf(const onnx::TypeProto& type) {
  if (!isTyped(type) || !type.tensor_type().has_shape()) return std::nullopt;
  Shape shape;
  for (const auto& dim : type.tensor_type().shape().dim()) {
    shape.push_back(dim.has_dim_value() ? std::max<int64_t>(dim.dim_value(), -1) : -1);
  }
  return TensorInfo(dataTypeFromOnnx(type.tensor_type().elem_type()), std::move(shape));
}

bool canBe(const onnx::TypeProto& type, const TensorInfo& info) {
  if (!isTyped(type)) return true;
  if (type.tensor_type().elem_type() != static_cast<int>(info.dataType())) return false;
  const auto known = infoOf(type);
  const auto agree = [](int64_t a, int64_t b) { return a < 0 || b < 0 || a == b; };
  return !known || std::ranges::equal(known->shape(), info.shape(), agree);
}

std::string describe(const onnx::TypeProto& type) {
  if (!isTyped(type)) return "of unknown type";
  if (const auto info = infoOf(type)) return info->describe();
  if (type.has_tensor_type())
    return fmt::format("{} of unknown rank", dataTypeFromOnnx(type.tensor_type().elem_type()));
  return type.has_sequence_type() ? "a sequence" : "not a tensor";
}

AttributeProto makeAttribute(const NodeAttribute& attribute, const SubgraphOf& subgraphOf) {
  AttributeProto proto;
  proto.set_name(attribute.name);
  proto.set_type(std::visit(AttributeWriter{proto, subgraphOf}, attribute.value));
  return proto;
}

onnx::NodeProto makeNode(const std::string& opType, const std::vector<TensorId>& inputs, int64_t outputCount,
                         const std::vector<NodeAttribute>& attributes, const SubgraphOf& subgraphOf) {
  if (outputCount < 1 || outputCount > kMostOutputs) fail("a node cannot have {} outputs", outputCount);
  onnx::NodeProto node;
  node.set_op_type(opType);
  for (const TensorId& input : inputs) node.add_input(input);
  for (int64_t i = 0; i < outputCount; ++i) node.add_output();
  for (const NodeAttribute& attribute : attributes) {
    AttributeProto proto = makeAttribute(attribute, subgraphOf);
    if (proto.type() != AttributeProto::UNDEFINED) *node.add_attribute() = std::move(proto);
  }
  return node;
}

const AttributeProto* findAttribute(const onnx::NodeProto& node, std::string_view name) {
  for (const AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

int64_t intAttribute(const onnx::NodeProto& node, std::string_view name, int64_t otherwise) {
  const AttributeProto* attribute = findAttribute(node, name);
  return attribute ? attribute->i() : otherwise;
}

void setEntry(google::protobuf::RepeatedPtrField<onnx::StringStringEntryProto>& entries, const std::string& key,
              const std::string& value) {
  const auto found = std::ranges::find_if(entries, [&](const auto& entry) { return entry.key() == key; });
  onnx::StringStringEntryProto& entry = found == entries.end() ? *entries.Add() : *found;
  entry.set_key(key);
  entry.set_value(value);
}

std::set<std::string> namesRead(const onnx::NodeProto& node) {
  std::set<std::string> names(node.input().begin(), node.input().end());
  names.erase("");
  for (const AttributeProto& attribute : node.attribute()) {
    if (attribute.has_g()) names.merge(namesFromOutside(attribute.g()));
  }
  return names;
}

void forEachSubgraph(onnx::NodeProto& node, const std::function<void(onnx::GraphProto&)>& visit) {
  for (AttributeProto& attribute : *node.mutable_attribute()) {
    if (!attribute.has_g()) continue;
    visit(*attribute.mutable_g());
    for (onnx::NodeProto& inner : *attribute.mutable_g()->mutable_node()) forEachSubgraph(inner, visit);
  }
}

}  // namespace willow::authoring
