// The checks that several ops' shape rules share, a target's own ops among them.
#pragma once

#include "willow/ir/op.hpp"

namespace willow::ir {

/// The element type of all operands from `first` up to `end`. Throws if they differ.
DataType sameElementType(const Operands& in, size_t first = 0, size_t end = kAnyNumber);
/// The same for all operands, and throws unless it is a floating-point type.
DataType sameFloatType(const Operands& in);

void requireRankAtLeast(const Operands& in, size_t index, int rank);
/// Returns `axis`, having checked that the first operand has it.
int64_t checkedAxis(const Operands& in, int64_t axis);
/// Throws if one of `amounts` is negative. `what` names them.
void requireNonNegative(const Operands& in, const Dims& amounts, std::string_view what);
/// Throws unless the operand broadcasts to exactly `shape`.
void requireBroadcastsTo(const Operands& in, size_t index, const Dims& shape);

/// How many whole windows fit along each spatial axis, by the attributes strides, dilations, before and after.
Dims windowCounts(const Operands& in, const Dims& spatial, const Dims& window);

/// The definitions of one family of core ops.
std::vector<const Op*> elementwiseOps();
std::vector<const Op*> movementOps();
std::vector<const Op*> layerOps();
/// Throws past the limit on the numbers that describe a window.
void requireModerate(const Ints& steps);

}  // namespace willow::ir
