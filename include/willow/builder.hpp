// Writing ONNX models from code, one op at a time.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "willow/builder.gen.hpp"
#include "willow/error.hpp"

namespace willow {

namespace authoring {
class Graph;
}

/// A model under construction, or one of its subgraphs. `aiOnnxOpset6()` and its successors give the ops.
/// A call that throws changes nothing. One thread at a time may use a model's builders.
class Builder : public AiOnnxOpsets {
 public:
  static std::unique_ptr<Builder> create();
  /// Continues a model, given as a path or as serialised bytes. Its external data is read in.
  static std::unique_ptr<Builder> createFromOnnxModel(const std::string& modelProtoOrFilename);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  // Ops

  AiGraphcoreOpset1 aiGraphcoreOpset1() { return AiGraphcoreOpset1(*this); }
  /// Adds an op of ONNX's default domain by its name: what every typed method calls. An empty id skips an optional
  /// input. Returns the outputs' ids.
  std::vector<TensorId> addNode(int opset, const std::string& opType, const std::vector<TensorId>& inputs,
                                int64_t outputCount, const std::vector<NodeAttribute>& attributes = {},
                                const std::string& name = {});
  /// Reshapes `args[0]` to a shape that is known now.
  template <class Opset>
  TensorId reshape_const(const Opset& opset, const std::vector<TensorId>& args, const Shape& shape,
                         const std::string& name = {}) {
    return reshapeTo(opset.getOpsetVersion(), args, shape, name);
  }
  TensorId reshapeTo(int opset, const std::vector<TensorId>& args, const Shape& shape, const std::string& name = {});
  /// Fixes the model's opset, as its first op otherwise does. Throws if it has another.
  void setOpset(int opset);
  /// The opset that the model is written in: 10 until one is fixed.
  int getOpset() const;

  // Inputs and outputs

  TensorId addInputTensor(const TensorInfo& info, const std::string& name = {});
  TensorId addInputTensor(const std::string& dataType, const Shape& shape, const std::string& name = {});
  /// Adds an initializer with a copy of the bytes.
  TensorId addInitializedInputTensor(const ConstVoidData& value, const std::string& name = {});
  void addOutputTensor(const TensorId& id);

  // Subgraphs

  /// A builder for a branch or a body, which lives as long as this one. An op copies the subgraph as it then stands.
  Builder& createSubgraphBuilder();
  /// Checks that an enclosing graph has the tensor. The subgraph reads it under the same id.
  void addInputTensorFromParentGraph(const TensorId& id);
  /// An input that takes its type from the op that runs this subgraph. What depends on it is checked at that op.
  TensorId addUntypedInputTensor(const std::string& name = {});
  void setGraphName(const std::string& name);

  // Names

  void pushNameScope(const std::string& name);
  void popNameScope();
  /// `name` behind the prefix that new ids get, as in "a/b/name".
  std::string getNameScope(const std::string& name = {}) const;

  // Queries

  /// Inputs and initializers, in the order in which they were added.
  std::vector<TensorId> getInputTensorIds() const;
  std::vector<TensorId> getOutputTensorIds() const;
  /// The outputs of every node.
  std::vector<TensorId> getValueTensorIds() const;
  /// The initializers.
  std::vector<TensorId> getTrainableTensorIds() const;
  /// Whether the id is that of a tensor whose type and rank are known.
  bool hasTensorInfo(const TensorId& id) const;
  /// -1 stands for a size that is not known. Throws if the rank is not.
  Shape getTensorShape(const TensorId& id) const;
  DataType getTensorDataType(const TensorId& id) const;
  bool isInitializer(const TensorId& id) const;

  // Attributes of the node that makes `outputs`. The getters throw if it has none of that name and kind.

  bool nodeHasAttribute(const std::string& name, const std::set<TensorId>& outputs) const;
  std::vector<std::string> getAllNodeAttributeNames(const std::set<TensorId>& outputs) const;
  int64_t getInt64NodeAttribute(const std::string& name, const std::set<TensorId>& outputs) const;
  bool getBoolNodeAttribute(const std::string& name, const std::set<TensorId>& outputs) const;
  float getFloatNodeAttribute(const std::string& name, const std::set<TensorId>& outputs) const;
  std::string getStringNodeAttribute(const std::string& name, const std::set<TensorId>& outputs) const;
  std::vector<int64_t> getInt64VectorNodeAttribute(const std::string& name, const std::set<TensorId>& outputs) const;
  std::vector<float> getFloatVectorNodeAttribute(const std::string& name, const std::set<TensorId>& outputs) const;
  std::vector<std::string> getStringVectorNodeAttribute(const std::string& name,
                                                        const std::set<TensorId>& outputs) const;

  // Placement of the op that makes a tensor, on a tile accelerator. It is stored as the nodes' metadata.

  void virtualGraph(const TensorId& id, int64_t chip);
  void virtualGraph(const std::set<TensorId>& outputs, int64_t chip);
  void pipelineStage(const TensorId& id, int64_t stage);
  void pipelineStage(const std::set<TensorId>& outputs, int64_t stage);
  /// The share of a tile's memory, above 0 and at most 1, that the op may use for its temporary values.
  void setAvailableMemoryProportion(const TensorId& id, float share);
  /// The type of the op's partial sums: "FLOAT" or "HALF", in either case.
  void setPartialsType(const TensorId& id, const std::string& type);

  // Saving

  /// The serialised model. It holds all its initializers, since bytes have no folder in which to find others.
  std::string getModelProto() const;
  void saveModelProto(const std::string& path) const;
  /// Writes initializers to a file of their own, after any that earlier calls put there. `saveModelProto` then refers
  /// to that file, which must lie in the model's folder or below it.
  void saveInitializersExternally(const std::vector<TensorId>& ids, const std::string& path);

 private:
  friend class AiGraphcoreOpset1;
  explicit Builder(std::unique_ptr<authoring::Graph> graph);

  std::unique_ptr<authoring::Graph> graph_;
  std::vector<std::unique_ptr<Builder>> subgraphs_;
};

}  // namespace willow
