// From an ONNX model to a graph of core ops.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "willow/engine.hpp"
#include "willow/ir/graph.hpp"
#include "willow/support/files.hpp"
#include "willow/support/string_table.hpp"

namespace willow::importer {

/// A serialised model, with the content of the files that it refers to.
struct ModelFiles {
  SharedBytes model;
  /// External data, by the location that the model gives.
  std::map<std::string, SharedBytes> external;
};

/// Reads a model, and the files that it refers to.
ModelFiles readModelFiles(const std::filesystem::path& path);

/// What a model says of itself, before any node is looked at.
struct Interface : ModelSummary {
  /// The initializers of the main graph.
  std::vector<TensorSpec> weights;
  /// For each name that the inputs give to an open size, the inputs and axes that bear it. They need not be equal.
  std::map<std::string, std::vector<std::pair<std::string, size_t>>> namedSizes;
};

/// Stays away from ONNX's schemas, and copies no weights. Throws if the bytes are not an ONNX model.
Interface readInterface(const SharedBytes& model);

/// The initializers of the main graph, by name. Nothing is decoded until it is evaluated.
std::map<std::string, ir::RecipePtr> readWeights(const ModelFiles& files);

/// The feed that a graph is imported for. Sizes that the model leaves open become symbols with these examples.
struct Examples {
  /// For every input, and for each optional input that is fed. These agree with the model's declarations.
  std::map<std::string, Shape> shapes;
  /// The values of inputs, where a real feed is at hand. They are read only where a shape or an attribute needs them.
  NamedTensors values;
  /// The inputs whose example shapes are their only ones.
  std::set<std::string> fixed;
  /// The Observed symbols that a run of this feed has got to, with the values that it saw as their examples.
  std::vector<ir::Symbol> observed;
};

/// The graph depends on an input's values, and `Examples::values` lacks them.
class NeedsValues : public Error {
 public:
  using Error::Error;
};

/// The examples' sizes do not suit the graph, though other sizes might.
class UnsuitableSizes : public Error {
 public:
  using Error::Error;
};

struct Imported {
  /// Its inputs are those of `Examples::shapes`, in the model's order, and it has no dead nodes.
  ir::Graph graph;
  /// Every tensor of the model's main graph.
  std::vector<TensorSpec> tensors;
  /// The recipes of the variable weights, also of those that only decided a shape.
  std::vector<ir::RecipePtr> variables;
  /// The strings whose handles its constants hold.
  StringTable strings;
};

/// Of the options, it reads `outputs`, `constantWeights`, the pictures and the custom ops. An error names the node, its
/// op and opset, and the cause. All unsupported ops are listed in one error, before any other is looked for.
Imported import(const ModelFiles& files, const Examples& examples, const CompileOptions& options);

}  // namespace willow::importer
