// A user's own ops: from a node to a Custom op, and from that back to the user's kernel.
#pragma once

#include "willow/extension.hpp"
#include "willow/onnx/import/node_reader.hpp"
#include "willow/reference/custom.hpp"

namespace willow::importer {

/// The last with those names, or null.
const CustomOp* findCustomOp(std::span<const CustomOp> ops, std::string_view domain, std::string_view name);

/// An input that is left out is null.
Values lowerCustomOp(ir::Editor& editor, const CustomOp& custom, const SourceNode& node, const Values& inputs);

/// An attribute as users see it. A tensor in it is copied.
AttributeData dataOf(const SourceAttribute& attribute);

/// While it lives, this thread's Custom ops run those kernels.
class CustomKernels final : public reference::CustomEvaluator {
 public:
  explicit CustomKernels(std::span<const CustomOp> ops) : ops_(ops) {}
  void evaluate(const reference::Call& call) const override;

 private:
  std::span<const CustomOp> ops_;
};

}  // namespace willow::importer
