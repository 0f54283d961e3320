// What other families take from the reductions.
#pragma once

#include "willow/onnx/import/node_reader.hpp"

namespace willow::importer {

/// Where along the axis the extreme first or last occurs. The axis stays. NaN counts as the extreme, as in NumPy.
Value* positionOfExtreme(NodeReader& node, Value* x, int64_t axis, ir::Reduction extreme, bool last);

}  // namespace willow::importer
