// A strided window on elements that someone else owns.
#pragma once

#include "willow/support/extents.hpp"
#include "willow/tensor.hpp"

namespace willow {

/// Element (i, j, …) lies at `data + i·strides[0] + j·strides[1] + …`. Strides count elements, and may be zero or
/// negative.
struct View {
  DataType type = DataType::UNDEFINED;
  Extents shape;
  Extents strides;
  void* data = nullptr;

  static View of(const Tensor& tensor) {
    return {tensor.type(), Extents(tensor.shape().begin(), tensor.shape().end()), rowMajorStrides(tensor.shape()),
            tensor.data()};
  }

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const { return elementCount(spanOf(shape)); }
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

}  // namespace willow
