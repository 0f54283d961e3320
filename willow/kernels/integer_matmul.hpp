// The product of 8-bit matrices with zero points. Sums have 32 bits, and nothing saturates on the way.
#pragma once

#include "willow/kernels/sink.hpp"

namespace willow::kernels {

/// How the right operand lies once packed: in panels of columns, as 32-bit words. A panel has a row of words for each
/// four steps of depth, whose bytes are signed; then a row of the columns' sums, less their zero points; then a row of
/// those zero points.
struct IntegerPacking {
  /// How many rows of the left operand are staged together: a few tiles, which stay in the level-2 cache.
  static constexpr int64_t kStagedRows = 48;
  static constexpr int64_t kStepsPerWord = 4;
  static constexpr int64_t kTrailingRows = 2;

  Isa isa;
  int64_t depth;

  static constexpr int64_t panelColumns(Isa isa) { return lanesOf(isa) * registersFor(lanesOf(isa)) / 8; }
  int64_t depthWords() const { return ceilDiv(depth, kStepsPerWord); }
  int64_t panelWords() const { return (depthWords() + kTrailingRows) * panelColumns(isa); }
  int64_t scratchWords() const { return kStagedRows * depthWords() + lanesOf(isa); }
};

/// Packs one panel: the first `columns` columns of `b`. `zeros` is a row of the same type.
void packIntegers(const IntegerPacking& packing, const Plane& b, const Plane& zeros, int64_t columns, int32_t* panel);

/// Multiplies `rows` rows of `a`, whose columns have unit stride, by `columns` packed columns. `zero` points at one
/// element of a's type. The sink's output is int32 or float32, and only its program applies.
void multiplyIntegers(const IntegerPacking& packing, const Plane& a, const void* zero, const int32_t* panels,
                      int64_t rows, int64_t columns, const Sink& sink, int32_t* scratch);

}  // namespace willow::kernels
