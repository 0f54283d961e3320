// A graph under construction: its ONNX message, and what is known of each tensor in it.
#pragma once

#include <filesystem>
#include <memory>
#include <unordered_map>

#include "willow/onnx/builder/inference.hpp"
#include "willow/onnx/builder/names.hpp"

namespace willow::authoring {

/// What all the graphs of one model share.
struct Model {
  /// Throws if another is fixed, or this one cannot hold the nodes so far.
  void checkOpset(int wanted) const;

  /// Everything but the main graph. Empty unless the model was loaded.
  onnx::ModelProto header;
  /// How many of the main graph's nodes were loaded.
  int loadedNodes = 0;
  std::optional<int> opset;
  /// Whether nodes were added before the opset was fixed. Those are valid in every opset but the oldest.
  bool hasPortableNodes = false;
  UniqueNames tensorNames;
  UniqueNames nodeNames;
  /// The initializers that each external data file holds, in order.
  std::map<std::filesystem::path, std::vector<TensorId>> externalFiles;
};

struct Value {
  Facts facts;
  bool isInitializer = false;
  /// The nodes of the op that makes it, the last of which is `endNode - 1`. None for an input or an initializer.
  int firstNode = 0;
  int endNode = 0;
};

class Graph {
 public:
  /// The main graph of a new model, or of a loaded one.
  Graph();
  explicit Graph(onnx::ModelProto loaded);
  explicit Graph(Graph* parent);

  Model& model() const { return *model_; }
  const Graph* parent() const { return parent_; }
  const onnx::GraphProto& proto() const { return proto_; }
  /// With the initializers.
  const std::vector<TensorId>& inputs() const { return inputs_; }
  const std::vector<TensorId>& outputs() const { return outputs_; }
  void setName(const std::string& name) { proto_.set_name(name); }

  /// Looks in the enclosing graphs too. `find` gives null where `at` throws.
  const Value* find(const TensorId& id) const;
  const Value& at(const TensorId& id) const;
  /// Throws unless this is a tensor of known type and rank.
  TensorInfo infoOf(const TensorId& id) const;

  void pushScope(const std::string& name) { scopes_.push_back(scoped(name) + "/"); }
  void popScope();
  std::string scoped(const std::string& name) const { return scopes_.empty() ? name : scopes_.back() + name; }

  TensorId addInput(onnx::TypeProto type, const std::string& name);
  TensorId addInitializer(onnx::TensorProto tensor, const std::string& name);
  void addOutput(const TensorId& id);

  /// Checks a node, names its outputs `<stem>:<firstIndex>` and on, and adds it. Without an opset it must be portable,
  /// and it is checked in the model's. If this throws, nothing has changed.
  std::vector<TensorId> addNode(onnx::NodeProto node, std::optional<int> opset, const std::string& stem,
                                const std::string& name, int firstIndex = 0);
  /// Runs `build`, which adds the nodes of one op and returns its outputs. If it throws, the nodes are removed again.
  std::vector<TensorId> addCompound(const std::function<std::vector<TensorId>()>& build);

  /// Throws unless a node of this graph can run `subgraph`.
  void checkCanRun(const Graph& subgraph) const;
  /// The nodes of the op in this graph that makes all of `outputs`.
  std::vector<onnx::NodeProto*> nodesOf(const std::set<TensorId>& outputs);

 private:
  TensorId define(const std::string& id, Value value);
  Reads readsOf(const onnx::NodeProto& node) const;
  void defineOutputs(int index, std::vector<Facts> facts);
  std::vector<Facts> inferLoaded(const onnx::NodeProto& node) const;

  std::shared_ptr<Model> model_;
  Graph* parent_ = nullptr;
  onnx::GraphProto proto_;
  std::unordered_map<TensorId, Value> values_;
  std::vector<TensorId> inputs_;
  std::vector<TensorId> outputs_;
  /// Each entry is a whole prefix.
  std::vector<std::string> scopes_;
};

/// How an error names a call: "node 'conv1' (Conv, opset 17)".
std::string describeCall(const std::string& opType, std::optional<int> opset, const std::string& name);

}  // namespace willow::authoring
