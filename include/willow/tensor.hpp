// Dense tensors in host memory: what an engine takes and returns.
#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "willow/datatype.hpp"
#include "willow/names.hpp"

namespace willow {

/// Elements in row-major order, with their type and shape. Copies share the elements.
class Tensor {
 public:
  Tensor() = default;
  /// Allocates elements, and leaves them unset.
  Tensor(DataType type, Shape shape);

  /// Uses the caller's memory, which must stay valid while the tensor is in use; `owner`, if given, is kept that long.
  /// An engine never writes to a tensor that it is fed.
  static Tensor borrow(DataType type, Shape shape, const void* data, std::shared_ptr<const void> owner = nullptr);

  /// Copies `values`, which must be as many as the shape holds.
  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& values) {
    Tensor tensor(dataTypeOf<T>, std::move(shape));
    tensor.expect(dataTypeOf<T>, static_cast<int64_t>(values.size()));
    std::copy(values.begin(), values.end(), static_cast<T*>(tensor.data()));
    return tensor;
  }

  /// Takes as many strings as the shape holds. They may be any bytes, though the ops on text expect UTF-8.
  /// This is the one way to make a tensor of strings that an engine takes, and its elements never change.
  static Tensor ofStrings(Shape shape, std::vector<std::string> strings);

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  /// The number of elements.
  int64_t size() const;
  int64_t bytes() const;
  void* data() const { return data_; }

  /// The elements. Throws unless T is the element type.
  template <class T>
  std::span<T> values() const {
    expect(dataTypeOf<std::remove_const_t<T>>, size());
    return {static_cast<T*>(data_), static_cast<size_t>(size())};
  }

  /// The elements of a tensor of strings, whose `data` holds only a 64-bit handle for each. Throws for any other.
  std::span<const std::string> strings() const;

  /// The same elements under another shape of the same size.
  Tensor reshaped(Shape shape) const;
  /// A tensor with elements of its own.
  Tensor clone() const;
  /// Type and shape, as in "float32[1,3,224,224]".
  std::string describe() const;

 private:
  void expect(DataType type, int64_t count) const;

  DataType type_ = DataType::UNDEFINED;
  Shape shape_;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<const std::vector<std::string>> strings_;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// Tensors by name, in the order in which they were added.
class NamedTensors {
 public:
  NamedTensors() = default;
  NamedTensors(std::initializer_list<NamedTensor> tensors);

  /// Adds a tensor, or replaces the one of that name.
  void set(std::string_view name, Tensor tensor);
  /// Null if there is none of that name.
  const Tensor* find(std::string_view name) const;
  /// Throws if there is none of that name.
  const Tensor& at(std::string_view name) const;

  void reserve(size_t count) { tensors_.reserve(count); }
  size_t size() const { return tensors_.size(); }
  const NamedTensor& operator[](size_t index) const { return tensors_[index]; }
  auto begin() const { return tensors_.begin(); }
  auto end() const { return tensors_.end(); }

 private:
  std::vector<NamedTensor> tensors_;
};

}  // namespace willow
