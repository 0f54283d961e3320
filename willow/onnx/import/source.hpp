// A model as its file has it, in plain structs. Names and weights are views of the bytes that were parsed.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "willow/onnx/import/stored_tensor.hpp"

namespace willow::importer {

struct SourceGraph;

using Names = std::vector<std::string_view>;
/// The version of each imported domain. ONNX's own is "".
using Opsets = std::map<std::string_view, int64_t>;

struct SourceAttribute {
  std::string_view name;
  /// An AttributeProto.AttributeType.
  int64_t type = 0;
  /// Empty for the types that no supported op takes.
  std::variant<std::monostate, int64_t, double, std::string_view, std::vector<int64_t>, std::vector<double>,
               std::shared_ptr<const StoredTensor>, std::shared_ptr<const SourceGraph>, Names>
      value;
  /// In a function's body, the attribute of the call that this one stands for.
  std::string_view reference;
  std::string_view message;

  /// Null unless it holds one.
  const SourceGraph* graph() const;
};

using SourceAttributes = std::vector<SourceAttribute>;
/// Null if there is none of that name.
const SourceAttribute* findAttribute(const SourceAttributes& attributes, std::string_view name);

struct SourceNode {
  std::string_view name;
  std::string_view op;
  std::string_view domain;
  std::string_view overload;
  /// An empty name leaves out an optional input or output.
  Names inputs;
  Names outputs;
  SourceAttributes attributes;
  std::map<std::string_view, std::string_view> metadata;

  /// Its name, or its op and first output if it has none.
  std::string label() const;
  /// The op, after its domain if that is not ONNX's.
  std::string qualifiedOp() const;
};

/// A size that a model declares. It is open where `value` is negative.
struct DeclaredSize {
  int64_t value = -1;
  std::string_view name;
};

/// An input or output of a graph.
struct Declaration {
  std::string_view name;
  /// These are as in TensorSpec. The type is undefined where containers are nested deeper than that can say.
  DataType type = DataType::UNDEFINED;
  std::optional<std::vector<DeclaredSize>> shape;
  Form form = Form::Tensor;
  bool isOptional = false;
  DataType keyType = DataType::UNDEFINED;
};

TensorSpec specOf(const Declaration& declaration);

struct SourceGraph {
  std::vector<SourceNode> nodes;
  std::vector<StoredTensor> initializers;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::string_view name, description;
};

std::set<std::string_view> initializerNames(const SourceGraph& graph);

struct SourceFunction {
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  SourceGraph body;
  SourceAttributes defaults;
  Opsets opsets;
  SharedBytes bytes;
};

struct SourceModel {
  SourceGraph graph;
  Opsets opsets;
  std::vector<SourceFunction> functions;
  /// The external files that any tensor refers to.
  std::vector<std::string_view> locations;
  /// As in ModelSummary.
  std::map<std::string, std::string> about, metadata;
};

/// These throw if the bytes are not that message.
SourceModel parseModel(const SharedBytes& bytes);
SourceFunction parseFunction(const SharedBytes& bytes);
SourceAttribute parseAttribute(const SharedBytes& bytes);

}  // namespace willow::importer
