// A core op as one node of standard ONNX.
#pragma once

#include "willow/extension.hpp"
#include "willow/ir/graph.hpp"

namespace willow::editing {

struct Spelling {
  std::string op;
  /// Its inputs are these, and then the constants.
  std::vector<ir::Value*> operands;
  AttributeMap attributes;
  std::vector<Tensor> constants;
};

/// Absent where the opset has no such node, or runtimes are not sure to have it for that type.
std::optional<Spelling> spell(const ir::Node& node, int64_t opset);

}  // namespace willow::editing
