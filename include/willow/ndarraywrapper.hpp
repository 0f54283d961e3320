// An IArray on memory that the caller owns.
#pragma once

#include <initializer_list>
#include <ostream>

#include "willow/iarray.hpp"
#include "willow/tensorinfo.hpp"

namespace willow {

template <class T>
class NDArrayWrapper : public IArray {
  static_assert(dataTypeOf<T> != DataType::UNDEFINED, "T is not an element type of ONNX");

 public:
  NDArrayWrapper(T* data, Shape shape) : data_(data), info_(dataTypeOf<T>, std::move(shape)) {}
  NDArrayWrapper(T* data, std::initializer_list<int64_t> shape) : NDArrayWrapper(data, Shape(shape)) {}
  /// Takes the shape alone from `info`: the element type is always T.
  NDArrayWrapper(T* data, const TensorInfo& info) : NDArrayWrapper(data, info.shape()) {}

  void* data() override { return data_; }
  DataType dataType() const override { return info_.dataType(); }
  Shape shape() const override { return info_.shape(); }
  size_t rank() const override { return info_.rank(); }
  size_t dim(size_t axis) const override { return info_.dim(static_cast<int>(axis)); }
  size_t nelms() const override { return info_.nelms(); }

  /// The element at a row-major position.
  T& operator[](int64_t position) const { return data_[position]; }
  /// The element with one index for each axis.
  T& operator[](const std::vector<int64_t>& indices) const {
    int64_t position = 0;
    for (int axis = 0; axis < info_.rank(); ++axis) position = position * info_.dim(axis) + indices.at(axis);
    return data_[position];
  }

  /// Prints nested lists, as in "[[1, 2], [3, 4]]".
  friend std::ostream& operator<<(std::ostream& stream, const NDArrayWrapper& array) {
    array.print(stream, 0, 0);
    return stream;
  }

 private:
  void print(std::ostream& stream, int axis, int64_t position) const {
    if (axis == info_.rank()) {
      stream << +data_[position];  // The plus makes numbers of bytes.
      return;
    }
    stream << '[';
    for (int64_t i = 0; i < info_.dim(axis); ++i)
      print(stream << (i ? ", " : ""), axis + 1, position * info_.dim(axis) + i);
    stream << ']';
  }

  T* data_;
  TensorInfo info_;
};

}  // namespace willow
