// The attributes that Conv, ConvTranspose and the pools share.
#pragma once

#include "willow/onnx/import/node_reader.hpp"

namespace willow::importer {

enum class AutoPad : uint8_t { Explicit, Valid, SameUpper, SameLower };

AutoPad autoPadOf(const NodeReader& node);
/// A list of `count` numbers, which are `least` if it is left out, and never less.
Ints perAxis(const NodeReader& node, std::string_view name, size_t count, int64_t least);
/// The spatial sizes of a convolution's weights, checked against the input and `kernel_shape`.
Dims windowOf(const NodeReader& node, const Value* x, const Value* weights);

}  // namespace willow::importer
