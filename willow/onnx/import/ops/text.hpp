// What the lowerings of other families need for strings.
#pragma once

#include "willow/onnx/import/node_reader.hpp"

namespace willow::importer {

/// Returns a constant of the model, having checked its type and added any strings to the active table.
ir::RecipePtr admitted(ir::RecipePtr recipe);

/// A constant with one axis.
Value* stringList(NodeReader& node, const Names& texts);
/// A constant with no axes.
Value* stringScalar(NodeReader& node, std::string_view text);

/// Converts between computable types and strings, as ONNX's Cast does.
Value* castAny(NodeReader& node, Value* x, DataType type);

/// For each element of x, the position in keys[n] of the last that equals it, or −1.
Value* positionsAmong(NodeReader& node, Value* x, Value* keys);

}  // namespace willow::importer
