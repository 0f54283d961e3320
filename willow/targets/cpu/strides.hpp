// The algebra of strided views with symbolic sizes: what makes Transpose, Slice, Expand and most Reshapes free.
#pragma once

#include <optional>

#include "willow/runtime/program.hpp"

namespace willow::cpu {

using runtime::Operand;

/// Axes from the outermost in memory to the innermost.
using AxisOrder = ir::Ints;

ir::Dims denseStrides(const ir::Dims& shape, const AxisOrder& order);
Operand rowMajorIn(Operand::Space space, size_t buffer, const ir::Type& type);
/// By the examples' strides. Axes of size 1, and broadcast ones, come first.
AxisOrder orderOf(const Operand& view);
/// The last axis in `order` that is not provably of size 1.
std::optional<int64_t> innermostOf(const ir::Dims& shape, const AxisOrder& order);

bool hasUnitStride(const Operand& view, int64_t axis);
/// The one stride that steps through those axes in row-major order, if there is one.
std::optional<ir::Dim> mergedStride(const Operand& view, std::span<const int64_t> axes);
bool isBroadcast(const Operand& view);
/// Whether the two provably name the same elements.
bool sameView(const Operand& a, const Operand& b);

Operand transposed(const Operand& view, const ir::Ints& permutation);
Operand broadcast(const Operand& view, const ir::Dims& shape);
Operand sliced(const Operand& view, const ir::Dims& starts, const ir::Ints& strides, const ir::Dims& shape);
/// Absent where it would take a copy.
std::optional<Operand> reshaped(const Operand& view, const ir::Dims& shape);
/// The order for a reshaped copy that keeps the most of the view's own.
AxisOrder orderAfterReshape(const Operand& view, const ir::Dims& shape);

}  // namespace willow::cpu
