// The type of a value in a graph.
#pragma once

#include <string>

#include "willow/datatype.hpp"
#include "willow/ir/dim.hpp"
#include "willow/tensor.hpp"

namespace willow::ir {

/// A tensor of known rank.
struct Type {
  DataType element = DataType::UNDEFINED;
  Dims shape;

  static Type of(const Tensor& tensor) { return {tensor.type(), toDims(tensor.shape())}; }

  int rank() const { return static_cast<int>(shape.size()); }
  /// The size of an axis. Negative axes count from the end.
  const Dim& dim(int64_t axis) const { return shape.at(axis < 0 ? axis + rank() : axis); }
  Dim size() const { return product(shape); }

  /// As in "float32[1,3,s0,s1]".
  std::string toString() const;
  /// With the examples in place of symbols, which is how users know a tensor.
  std::string describe() const;
  bool operator==(const Type&) const = default;
};

/// What an InputElement symbol holds for an element: an integer's or bool's value, or the bits of a float as a double.
int64_t symbolValue(const Tensor& tensor, int64_t index);

}  // namespace willow::ir
