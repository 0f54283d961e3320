#include "willow/support/extents.hpp"

#include <fmt/ranges.h>

#include "willow/support/fail.hpp"

namespace willow {

int64_t checkedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("the size {} + {} does not fit in 64 bits", a, b);
  return sum;
}

int64_t checkedMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("the size {} * {} does not fit in 64 bits", a, b);
  return product;
}

int64_t elementCount(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail("the shape [{}] has a negative size", fmt::join(shape, ","));
    count = checkedMultiply(count, size);
  }
  return count;
}

int64_t byteCount(DataType type, std::span<const int64_t> shape) {
  return checkedAdd(checkedMultiply(elementCount(shape), bitsOf(type)), 7) / 8;
}

Extents rowMajorStrides(std::span<const int64_t> shape) {
  Extents strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = checkedMultiply(stride, shape[axis]);
  }
  return strides;
}

std::string describe(DataType type, std::span<const int64_t> shape) {
  return fmt::format("{}[{}]", type, fmt::join(shape, ","));
}

}  // namespace willow
