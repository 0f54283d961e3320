// Which ops take the floats of at most 8 bits and the integers of fewer, and how.
#pragma once

#include "willow/onnx/import/lowerings.hpp"

namespace willow::importer {

/// Throws if one of the values is narrow, and the node's op does not take such types.
void checkNarrowTypes(const SourceNode& node, const Values& values);

/// As float32, which holds every narrow value.
Value* decodedIfNarrow(NodeReader& node, Value* x);
/// The way back, for float32 that was decoded from the original.
Value* encodedLike(NodeReader& node, Value* x, const Value* original);

/// Applies the lowering to the node's inputs, decoded if the op only moves or inspects their elements.
Values lowerWithNarrowTypes(const Lowering& lowering, NodeReader& node, Values inputs);

}  // namespace willow::importer
