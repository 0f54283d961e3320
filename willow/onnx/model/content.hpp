// What a Model holds: ONNX's messages, and who makes and reads each tensor.
#pragma once

#include <onnx/onnx_pb.h>

#include <list>
#include <unordered_map>
#include <unordered_set>

#include "willow/model.hpp"

namespace willow {

class Model::Content {
 public:
  using Position = std::list<onnx::NodeProto>::iterator;

  /// The model's nodes must be in an order in which they can run.
  explicit Content(onnx::ModelProto model);
  onnx::ModelProto assemble() const;

  /// Throws if a tensor would be defined twice.
  void insert(Position before, onnx::NodeProto node);
  /// Returns what it read.
  std::set<std::string> erase(Position node);
  /// Removes what only makes those tensors, unless they are needed, and so on backwards.
  void prune(std::set<std::string> tensors);
  bool isNeeded(const std::string& tensor) const;
  std::string newName(const std::string& hint);

  /// All but the nodes and the initializers.
  onnx::ModelProto header;
  std::list<onnx::NodeProto> nodes;
  std::map<std::string, onnx::TensorProto> initializers;
  std::unordered_map<std::string, Position> producers;
  std::unordered_map<std::string, std::vector<Position>> readers;
  std::unordered_set<std::string> outputs;

 private:
  void noteNames(const onnx::GraphProto& graph);
  void noteNames(const onnx::NodeProto& node);

  /// Of tensors and nodes, also in subgraphs.
  std::unordered_set<std::string> names_;
  int64_t suffix_ = 1;
};

namespace editing {

ModelNode describeNode(const onnx::NodeProto& proto);
onnx::NodeProto protoOf(const ModelNode& node);
onnx::TensorProto protoOf(const std::string& name, const Tensor& tensor);

}  // namespace editing
}  // namespace willow
