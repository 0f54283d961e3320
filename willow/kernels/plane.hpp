// Strided operands and regions, as kernels take them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "willow/datatype.hpp"

namespace willow::kernels {

/// The indices from `begin` up to, but not including, `end`.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// A stack of matrices in someone else's memory. Strides count elements. A channels-last picture has a row for each
/// pixel and a column for each channel.
struct Plane {
  void* data = nullptr;
  int64_t rowStride = 0;
  int64_t columnStride = 1;
  int64_t imageStride = 0;
  DataType type = DataType::FLOAT;
  int elementBytes = sizeof(float);

  /// The same matrices, starting that many elements on.
  Plane shifted(int64_t elements) const {
    Plane plane = *this;
    plane.data = static_cast<std::byte*>(data) + elements * elementBytes;
    return plane;
  }
  Plane at(int64_t row, int64_t column, int64_t image = 0) const {
    return shifted(image * imageStride + row * rowStride + column * columnStride);
  }
  float* floats(int64_t row = 0) const { return static_cast<float*>(data) + row * rowStride; }
};

}  // namespace willow::kernels
