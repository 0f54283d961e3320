// The common mistakes that ONNX's inference lets through, or does not survive.
#pragma once

#include "willow/onnx/builder/inference.hpp"

namespace willow::authoring {

/// Runs before inference, on a node that conforms to its schema. Sizes that are not known pass.
void checkInputs(const onnx::NodeProto& node, int opset, const Reads& reads);

/// Runs after inference, on the type of the first output.
void checkResult(const onnx::NodeProto& node, const Reads& reads, const onnx::TypeProto& result);

}  // namespace willow::authoring
