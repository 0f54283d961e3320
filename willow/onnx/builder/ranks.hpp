// The ranks that ONNX's inference leaves unknown, mostly where an operand is not constant. Its checker still demands a
// rank of every output of a model.
#pragma once

#include "willow/onnx/builder/inference.hpp"

namespace willow::authoring {

/// Gives a shape to an output of `node` that has none, if its rank follows from the shapes of the inputs.
void supplyRank(const onnx::NodeProto& node, const Reads& reads, onnx::TypeProto& output);

}  // namespace willow::authoring
