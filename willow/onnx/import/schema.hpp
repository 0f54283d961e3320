// What ONNX says of each version of an op: what a node may look like, defaults, and the body that defines it.
#pragma once

#include <optional>
#include <span>

#include "willow/ir/graph.hpp"
#include "willow/onnx/import/source.hpp"

namespace onnx {
class OpSchema;
}

namespace willow::importer {

/// The oldest version of ONNX's own domain whose ops are understood.
inline constexpr int64_t kOldestOpset = 6;

/// Absent for a domain that ONNX does not define.
std::optional<int64_t> newestOpset(std::string_view domain);

class Schema {
 public:
  /// Absent if the op does not exist at that opset.
  static std::optional<Schema> find(std::string_view domain, std::string_view op, int64_t opset);

  /// The opset that brought this version of the op.
  int64_t sinceVersion() const;
  const SourceAttributes& defaults() const { return defaults_; }

  /// Throws unless the node has the inputs, outputs and attributes that this version takes.
  void check(const SourceNode& node) const;
  /// Throws unless this version takes those element types. An input that is left out is null.
  void checkTypes(std::span<ir::Value* const> inputs) const;

  bool hasBody() const;
  /// The op's definition for this node, where an input that is left out has no element type. Throws if there is none.
  SourceFunction body(const SourceNode& node, std::span<const ir::Type> inputs) const;

 private:
  Schema(const onnx::OpSchema& schema, int64_t opset);

  const onnx::OpSchema* schema_;
  int opset_;
  SourceAttributes defaults_;
  std::vector<SharedBytes> defaultsBytes_;
};

}  // namespace willow::importer
