// What the attention ops share. Heads are [batch, heads, length, depth].
#pragma once

#include "willow/onnx/import/node_reader.hpp"

namespace willow::importer {

/// Returns x, and throws unless it has that rank.
Value* withRank(Value* x, int rank);
/// From [batch, length, heads × depth].
Value* splitHeads(NodeReader& node, Value* x, const Dim& heads);
Value* joinHeads(NodeReader& node, Value* x);
/// x after `past`, which may be null.
Value* appended(NodeReader& node, Value* past, Value* x);
/// Scores of `hidden` where `visible` is false, and 0 elsewhere.
Value* penalty(NodeReader& node, Value* visible, DataType type, double hidden);

}  // namespace willow::importer
