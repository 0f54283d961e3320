// Where a product's or a convolution's sums go, and what happens to them on the way.
#pragma once

#include <limits>

#include "willow/kernels/map.hpp"
#include "willow/support/extents.hpp"

namespace willow::kernels {

/// After the bias, in this order. The residual and the clamp are applied in registers, and the program on each block
/// that has just been stored.
struct Epilogue {
  bool addsResidual = false;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  /// Its inputs are the sink's planes, so input 0 is the value so far. May be empty.
  MapProgram program;
};

using Planes = SmallVector<Plane, kMaxMapInputs>;

struct Sink {
  const Epilogue* epilogue = nullptr;
  /// One value for each column, or null.
  const float* bias = nullptr;
  /// The output, then the residual if there is one, then the program's other inputs. The output and the residual hold
  /// floats with unit column stride, and may be the same memory.
  Planes planes;

  const Plane& output() const { return planes[0]; }
  /// Has null data and no strides if there is no residual.
  Plane residual() const { return epilogue->addsResidual ? planes[1] : Plane{nullptr, 0, 0}; }

  /// Moves the origin of every operand.
  void shift(int64_t row, int64_t column, int64_t image = 0) {
    if (bias) bias += column;
    for (Plane& plane : planes) plane = plane.at(row, column, image);
  }

  /// Runs the epilogue's program on a block of the output.
  void finish(Isa isa, Range rows, Range columns, int64_t image = 0) const {
    if (epilogue->program.empty()) return;
    Planes block;
    for (const Plane& plane : planes) block.push_back(plane.at(rows.begin, columns.begin, image));
    map(isa, epilogue->program, {block.data(), block.size()}, block[0], rows.size(), columns.size());
  }
};

}  // namespace willow::kernels
