// The pieces that the lowerings of quantised ops share.
#pragma once

#include "willow/ir/quantized_ops.hpp"
#include "willow/onnx/import/lowerings.hpp"

namespace willow::importer {

/// ONNX's Cast, to and from the narrow types too, by the node's `saturate` and `round_mode`.
Value* converted(NodeReader& node, Value* x, DataType type);

/// Repeats each entry of a scale or a zero point for its block along an axis of x. Throws unless it has one for each.
Value* spreadOverBlocks(NodeReader& node, Value* parameter, const Value* x, int64_t axis, int64_t block);

/// The node's input at that index, or else a zero of that type.
Value* zeroPoint(NodeReader& node, size_t index, DataType type);

/// ONNX's DynamicQuantizeLinear: the uint8 tensor, its scale and its zero point.
Values quantizedByRange(NodeReader& node, Value* x);

/// ONNX's MatMulInteger.
Value* integerProduct(NodeReader& node, Value* a, Value* b, Value* aZero, Value* bZero);

}  // namespace willow::importer
