// A tensor's element type and shape, without its elements.
#pragma once

#include <iosfwd>
#include <string>

#include "willow/datatype.hpp"
#include "willow/names.hpp"

namespace willow {

/// An empty shape is a scalar's. -1 stands for a size that is not fixed.
class TensorInfo {
 public:
  TensorInfo() = default;
  TensorInfo(DataType type, Shape shape);
  /// Takes ONNX's name for the type ("FLOAT") or NumPy's ("float32").
  TensorInfo(const std::string& type, Shape shape);

  DataType dataType() const { return type_; }
  /// ONNX's name for the type.
  std::string data_type() const { return std::string(onnxName(type_)); }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  /// Throws if there is no such axis.
  int64_t dim(int axis) const;
  /// Whether every size is fixed.
  bool isFixed() const;
  /// The numbers of elements and of bytes. These throw unless every size is fixed.
  int64_t nelms() const;
  int64_t nbytes() const;
  /// As in "float32[?,3,224,224]".
  std::string describe() const;

  bool operator==(const TensorInfo&) const = default;

 private:
  DataType type_ = DataType::UNDEFINED;
  Shape shape_;
};

std::ostream& operator<<(std::ostream& stream, const TensorInfo& info);

}  // namespace willow
