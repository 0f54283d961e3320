// A pattern, ready for use: the bytes that it spans, its contiguous runs, and copying through it.
#pragma once

#include "willow/device_sim/codelets.hpp"

namespace willow::sim {

struct Access {
  Access(DataType type, Extents sizes, Extents strides);
  explicit Access(const PatternT& pattern);
  static Access dense(DataType type, const Extents& sizes);

  /// Calls `body(byte)` with the start of each run.
  template <class Body>
  void forEachRun(const Body& body, int64_t byte = 0, size_t axis = 0) const {
    if (axis == runAxes) return body(byte);
    for (int64_t i = 0; i < shape.sizes[axis]; ++i) forEachRun(body, byte + i * strides[axis] * elementBytes, axis + 1);
  }

  int64_t bytes() const { return runs * runBytes; }
  bool isDense() const { return runs <= 1; }

  OperandShape shape;
  Extents strides;
  int elementBytes;
  /// It lies from `lowByte` up to `endByte`, both counted from its first element.
  int64_t lowByte = 0;
  int64_t endByte = 0;
  /// The axes before this one step from run to run.
  size_t runAxes;
  int64_t runs = 1;
  int64_t runBytes;
};

/// The two have the same element size, and `from` broadcasts to `to`.
void copy(const Access& from, const std::byte* source, const Access& to, std::byte* target);

}  // namespace willow::sim
