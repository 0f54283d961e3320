// Checking one node against its op's schema, and inferring what it makes.
#pragma once

#include <map>

#include "willow/onnx/builder/protos.hpp"

namespace willow::authoring {

inline constexpr int kFirstOpsetWithIntegerConstants = 9;

/// What is known of a tensor before any run.
struct Facts {
  onnx::TypeProto type;
  /// Its elements, if it is an initializer or a Constant. They belong to the graph.
  const onnx::TensorProto* constant = nullptr;
  /// Its elements as far as they are known, if it is a short list of integers that is computed from shapes.
  std::optional<onnx::TensorShapeProto> sizes;
};

/// The facts on every tensor that a node reads, and no others, so that a node costs the same in a model of any size.
using Reads = std::map<std::string, const Facts*>;

/// Gives each attribute the type that the schema wants and drops empty optional lists. Throws unless the op exists in
/// the opset and takes these attributes and these numbers of inputs and outputs.
void conformToSchema(onnx::NodeProto& node, int opset);

/// The facts on each output, or none where something that the node reads is untyped. Throws on a shape or type error.
/// The node's subgraphs gain the types that are inferred for them.
std::vector<Facts> inferOutputs(onnx::NodeProto& node, int opset, const Reads& reads);

}  // namespace willow::authoring
