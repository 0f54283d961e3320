// Between the Builder's public types and ONNX's messages.
#pragma once

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "willow/opset.hpp"

namespace willow::authoring {

inline bool isDefaultDomain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

onnx::TypeProto typeOf(const TensorInfo& info);
onnx::TypeProto typeOf(const onnx::TensorProto& tensor);
onnx::TensorProto tensorOf(const ConstVoidData& value);

/// False for a subgraph's untyped input, and for what depends on one.
bool isTyped(const onnx::TypeProto& type);
/// Absent unless this is a tensor's type, with a known rank.
std::optional<TensorInfo> infoOf(const onnx::TypeProto& type);
/// Whether nothing that is known of the two contradicts the other.
bool canBe(const onnx::TypeProto& type, const TensorInfo& info);
std::string describe(const onnx::TypeProto& type);

/// Gives the subgraph that a builder stands for.
using SubgraphOf = std::function<onnx::GraphProto(const Builder&)>;
/// Its type is UNDEFINED if it has no value.
onnx::AttributeProto makeAttribute(const NodeAttribute& attribute, const SubgraphOf& subgraphOf = {});
/// A node with unnamed outputs. Attributes that have no value are left out.
onnx::NodeProto makeNode(const std::string& opType, const std::vector<TensorId>& inputs, int64_t outputCount,
                         const std::vector<NodeAttribute>& attributes = {}, const SubgraphOf& subgraphOf = {});

/// Null if there is none of that name.
const onnx::AttributeProto* findAttribute(const onnx::NodeProto& node, std::string_view name);
int64_t intAttribute(const onnx::NodeProto& node, std::string_view name, int64_t otherwise);

/// For a node's metadata, or the description of a tensor's external data. It replaces any value that the key has.
void setEntry(google::protobuf::RepeatedPtrField<onnx::StringStringEntryProto>& entries, const std::string& key,
              const std::string& value);

/// As `std::erase_if`, for a repeated field.
template <class Message, class Predicate>
void eraseIf(google::protobuf::RepeatedPtrField<Message>& messages, const Predicate& predicate) {
  messages.erase(std::remove_if(messages.begin(), messages.end(), predicate), messages.end());
}

/// The tensors that a node reads: its inputs, and those that its subgraphs take from outside.
std::set<std::string> namesRead(const onnx::NodeProto& node);

/// Calls `visit` on each subgraph of a node, and on theirs.
void forEachSubgraph(onnx::NodeProto& node, const std::function<void(onnx::GraphProto&)>& visit);

}  // namespace willow::authoring
