#include "willow/ir/type.hpp"

#include <bit>

#include "willow/support/extents.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::ir {

std::string Type::toString() const { return fmt::format("{}{}", element, ir::toString(shape)); }

std::string Type::describe() const { return willow::describe(element, examples(shape)); }

int64_t symbolValue(const Tensor& tensor, int64_t index) {
  if (!isFloat(tensor.type())) return elementAs<int64_t>(tensor.type(), tensor.data(), index);
  return std::bit_cast<int64_t>(elementAs<double>(tensor.type(), tensor.data(), index));
}

}  // namespace willow::ir
