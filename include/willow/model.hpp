// An ONNX model as a graph, to look at, change and optimise.
#pragma once

#include "willow/engine.hpp"

namespace willow {

/// A node of the main graph, as ONNX has it.
struct ModelNode {
  std::string op;
  /// An empty name leaves out an optional one.
  std::vector<std::string> inputs, outputs;
  AttributeMap attributes;
  std::string name, domain;
  /// What its subgraphs read besides its inputs. `Model::replace` ignores this.
  std::vector<std::string> captures;
};

/// Copies share the model, and one thread at a time may use it.
class Model {
 public:
  /// Reads external data too.
  static Model load(const std::filesystem::path& path);
  static Model parse(std::string_view bytes);

  /// The file appears whole or not at all. Past 2 GiB, the weights go to `path` with ".data" added.
  /// Nobody gets to read them who cannot read the file `original`.
  void save(const std::filesystem::path& path, const std::filesystem::path& original = {}) const;
  std::string serialize() const;
  /// A line for each node, as in `y = Conv(x, w) {group=1}  // name`.
  std::string toString() const;

  /// The version of a domain that it imports, or 0.
  int64_t opset(const std::string& domain = "") const;
  void setOpset(const std::string& domain, int64_t version);

  /// Each comes after those that it reads from.
  std::vector<ModelNode> nodes() const;
  /// Absent for an input or an initializer.
  std::optional<ModelNode> producer(const std::string& tensor) const;
  std::vector<ModelNode> readers(const std::string& tensor) const;
  bool isOutput(const std::string& tensor) const;
  /// The value of an initializer, or the `value` of a Constant node.
  std::optional<Tensor> constant(const std::string& tensor) const;

  /// A name like `hint` that nothing has, or will get from this call again.
  std::string newName(const std::string& hint);
  /// Adds an initializer under such a name, which it returns.
  std::string addConstant(const std::string& hint, const Tensor& value);
  /// Puts nodes where the one with the outputs of `old` is. They must give those of its outputs that are needed, and
  /// read only what comes before them. Whatever the old node alone kept alive is removed.
  void replace(const ModelNode& old, const std::vector<ModelNode>& nodes);

  class Content;
  explicit Model(std::shared_ptr<Content> content) : content_(std::move(content)) {}
  Content& content() const { return *content_; }

 private:
  std::shared_ptr<Content> content_;
};

struct OptimizeOptions {
  /// Some of `rewriteNames()`. Empty means all. Constants are folded, and dead nodes removed, in any case.
  std::vector<std::string> rewrites;
  /// The inputs that take one shape alone from now on.
  std::map<std::string, Shape> shapes;
};

/// Applies Willow's rewrites, and gives a model in the same opset that takes the same feeds. A rewrite is kept where it
/// saves nodes. All else stays as it was, and so do subgraphs, functions and quantisation.
Model optimize(const Model& model, const OptimizeOptions& options = {});

/// The passes of docs/passes.md whose results standard ONNX can express.
std::vector<std::string> rewriteNames();

}  // namespace willow
