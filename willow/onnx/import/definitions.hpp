// What a node's op means: a user's own, a function of the model, a lowering, or the body that ONNX defines it by.
#pragma once

#include <map>
#include <tuple>

#include "willow/extension.hpp"
#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/schema.hpp"

namespace willow::importer {

/// What the nodes of a graph are read under: the model's opsets, or a function's and the attributes of its call.
struct Environment {
  Opsets opsets;
  SourceAttributes arguments;

  /// The one for the body of `function`, where `call` is a resolved node of this one.
  Environment enter(const SourceFunction& function, const SourceNode& call) const;
  /// The node with the arguments in place of its attribute references, and without those that have no argument.
  SourceNode resolve(SourceNode node) const;
  /// For errors: "node 'a' (Conv, opset 17)".
  std::string describe(const SourceNode& node) const;
};

struct Definition {
  const SourceFunction* function = nullptr;
  /// Null for a function of the model, and for an op that ONNX does not know.
  const Schema* schema = nullptr;
  const Lowering* lowering = nullptr;
  /// 0 if the domain is not imported.
  int64_t opset = 0;
  /// Takes the place of all else.
  const CustomOp* custom = nullptr;
};

// The ops that need more than a lowering.
inline bool isIf(const SourceNode& node) { return node.op == "If" && node.domain.empty(); }
inline bool isLoop(const SourceNode& node) { return (node.op == "Loop" || node.op == "Scan") && node.domain.empty(); }
inline bool isSequenceMap(const SourceNode& node) { return node.op == "SequenceMap" && node.domain.empty(); }

class Definitions {
 public:
  /// Throws if the model's opset is too new.
  explicit Definitions(const SourceModel& model, std::span<const CustomOp> customOps = {});

  Definition of(const SourceNode& node, const Environment& environment);

  /// Throws one error that lists every op that cannot be imported, among these nodes and all that they hold or call.
  void requireSupported(const std::vector<const SourceNode*>& nodes, const Environment& environment);

 private:
  std::span<const CustomOp> customOps_;
  std::map<std::string_view, const Lowering*> lowerings_;
  /// By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const SourceFunction*> functions_;
  /// By domain, op and opset.
  std::map<std::tuple<std::string, std::string, int64_t>, std::optional<Schema>> schemas_;
};

}  // namespace willow::importer
