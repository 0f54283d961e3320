#include "willow/tensorinfo.hpp"

#include <algorithm>
#include <ostream>

#include "willow/support/extents.hpp"
#include "willow/support/fail.hpp"

namespace willow {

TensorInfo::TensorInfo(DataType type, Shape shape) : type_(type), shape_(std::move(shape)) {
  for (const int64_t size : shape_) {
    if (size < -1) fail("{} is not a size: give -1 for one that is not fixed", size);
  }
}

TensorInfo::TensorInfo(const std::string& type, Shape shape) : TensorInfo(parseDataType(type), std::move(shape)) {}

int64_t TensorInfo::dim(int axis) const {
  if (axis < 0 || axis >= rank()) fail("{} has no axis {}", describe(), axis);
  return shape_[axis];
}

bool TensorInfo::isFixed() const { return std::ranges::find(shape_, -1) == shape_.end(); }

int64_t TensorInfo::nelms() const {
  if (!isFixed()) fail("the size of {} is not fixed", describe());
  return elementCount(shape_);
}

int64_t TensorInfo::nbytes() const { return byteCount(type_, Shape{nelms()}); }

std::string TensorInfo::describe() const {
  std::string sizes;
  for (const int64_t size : shape_) sizes += (sizes.empty() ? "" : ",") + (size < 0 ? "?" : std::to_string(size));
  return fmt::format("{}[{}]", type_, sizes);
}

std::ostream& operator<<(std::ostream& stream, const TensorInfo& info) { return stream << info.describe(); }

}  // namespace willow
