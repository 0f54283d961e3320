// The interface of an array that a session reads or fills.
#pragma once

#include <cstddef>

#include "willow/datatype.hpp"
#include "willow/names.hpp"

namespace willow {

/// Dense elements in row-major order.
class IArray {
 public:
  virtual ~IArray() = default;

  virtual void* data() = 0;
  virtual DataType dataType() const = 0;
  virtual Shape shape() const = 0;
  virtual size_t rank() const = 0;
  virtual size_t dim(size_t axis) const = 0;
  /// The number of elements.
  virtual size_t nelms() const = 0;
};

}  // namespace willow
