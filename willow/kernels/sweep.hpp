// The unit of work inside the matrix kernel.
#pragma once

#include "willow/kernels/matmul.hpp"

namespace willow::kernels {

/// Some rows, times some depth steps of one panel.
struct Sweep {
  LeftRows left;
  const float* panel;
  /// The floats from one depth step of the panel to the next.
  int64_t panelStride;
  int64_t columns;
  /// What the sums start from: the bias or, deeper in, the sums so far. Null data stands for zeros.
  Plane start;
  Plane output;
  Plane residual;
  float low, high;
  /// Each depth step asks for one cache line of the weights that the next sweep will read.
  const char* upcoming;
  int64_t upcomingStep;
};

/// The sweep that takes a block from the bias to the sink in one go.
inline Sweep wholeSweep(const LeftRows& left, Range rows, const float* panel, int64_t panelStride, Range columns,
                        const Sink& sink) {
  const Plane bias{const_cast<float*>(sink.bias ? sink.bias + columns.begin : nullptr)};
  return {left.part(rows),
          panel,
          panelStride,
          columns.size(),
          bias,
          sink.output().at(rows.begin, columns.begin),
          sink.residual().at(rows.begin, columns.begin),
          sink.epilogue->low,
          sink.epilogue->high};
}

inline Sweep wholeSweep(const Packing& packing, const LeftRows& left, Range rows, const float* packed, int64_t panel,
                        const Sink& sink) {
  return wholeSweep(left, rows, packed + packing.offsetOf(panel), packing.strideOf(panel), packing.columnsOf(panel),
                    sink);
}

void sweepPlainly(Isa isa, Sweep& sweep);

// For a panel of codes. `panel` is its start.

/// That many steps of the widest panel stay in the level-1 cache once they are expanded.
inline constexpr int64_t kExpandedSteps = 96;

/// Takes a sweep of one row through the whole depth, decoding in registers.
void sweepCodes(const Packing& packing, const Sweep& sweep);
/// Writes those depth steps as a plain panel. The first is a multiple of Codes::kGranule.
void expandCodes(const Packing& packing, const float* panel, int64_t width, Range steps, float* plain);

}  // namespace willow::kernels
