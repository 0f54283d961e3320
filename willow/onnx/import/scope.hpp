// Importing the nodes of one source graph: the main one, a branch of an If, or the body of a loop or a function.
#pragma once

#include <functional>
#include <unordered_map>

#include "willow/onnx/import/definitions.hpp"

namespace willow::importer {

/// What all scopes of one import share.
struct ImportState {
  const ExternalFiles& files;
  Definitions definitions;
  reference::GuardedContents contents;
  /// Every subgraph that was begun, since `contents` knows values by their address.
  std::vector<ir::GraphPtr> subgraphs;
  int64_t nodeCount = 0;
};

/// The tensors that a source graph can name, and their values.
class Scope {
 public:
  Scope(ImportState& state, ir::Graph& target, const SourceGraph& source, Environment environment);
  /// From now on its initializers are variables, whose recipes are added to the list.
  void makeVariables(std::vector<ir::RecipePtr>& list) { variables_ = &list; }

  /// Gives a tensor its value, in place of any initializer. Null stands for an input that a call leaves out.
  void bind(std::string_view name, Value* value) { values_[name] = value; }
  /// An initializer becomes a constant when it is first asked for. Throws if the name has no value yet, or is no
  /// tensor's.
  Value* valueOf(std::string_view name);

  /// The same, but it may be a container.
  Value* lookUp(std::string_view name);

  /// Adds the core ops for a node whose inputs have values, and binds its outputs.
  void import(const SourceNode& unresolved);

 private:
  friend class LoopImporter;
  using Bindings = std::vector<std::pair<std::string_view, Value*>>;

  Scope nested(ir::Graph& target, const SourceGraph& source, Environment environment) const;
  Values importAll();
  ir::Origin originOf(const SourceNode& node) const;
  Values apply(const SourceNode& node, const ir::Origin& origin);
  Values lower(const std::function<Values(NodeReader&)>& lowering, CheckedNode node, const ir::Origin& origin);
  Values call(const SourceFunction& function, const SourceNode& node, const Values& inputs, const ir::Origin& origin,
              bool isOnnxBody);

  // In control_flow.cpp.
  Bindings capturedBy(const SourceNode& node);
  ir::GraphPtr newSubgraph();
  /// Appends the captured values that a subgraph takes as inputs.
  static void addOperands(Values& operands, const Bindings& captures);
  /// Gives a subgraph those inputs, and returns what the captured names stand for within it.
  Bindings passInto(ir::Graph& graph, Bindings captures);
  Values importSubgraph(ir::Graph& target, const SourceGraph& source, const Values& arguments, const Bindings& captures,
                        const ir::Origin& origin);
  Values importIf(const SourceNode& node, Value* condition, const ir::Origin& origin);
  Values inlineBranch(const SourceNode& node, Value* condition, const ir::Origin& origin);
  Values keepBranches(const SourceNode& node, Value* condition, const ir::Origin& origin);
  Values importBranch(ir::Graph& target, const SourceNode& node, bool isThen, const Bindings& captures,
                      const ir::Origin& origin);
  Values importSequenceMap(const SourceNode& node, NodeReader& reader, const ir::Origin& origin);

  // In loops.cpp.
  Values importLoop(const SourceNode& node, NodeReader& reader, const ir::Origin& origin);

  ImportState& state_;
  std::vector<ir::RecipePtr>* variables_ = nullptr;
  ir::Graph& target_;
  const SourceGraph& source_;
  Environment environment_;
  std::unordered_map<std::string_view, Value*> values_;
  std::unordered_map<std::string_view, const StoredTensor*> initializers_;
  /// Of the node that this scope is part of. Its nodes inherit the placement, and in a function the name too.
  ir::Origin parent_;
  /// The functions that this scope lies within.
  std::vector<const SourceFunction*> callers_;
  /// Whether the nodes are ONNX's own definition of an op, rather than the model's.
  bool inOnnxBody_ = false;
};

}  // namespace willow::importer
