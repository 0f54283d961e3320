// The elementwise ops, and the signatures that say which element types each takes.
#include "willow/ir/ops.hpp"
#include "willow/ir/shape_rules.hpp"
#include "willow/support/fail.hpp"

namespace willow::ir {
namespace {

bool isNumber(DataType type) { return isFloat(type) || isInteger(type); }
bool isBool(DataType type) { return type == DataType::BOOL; }

void require(const Operands& in, size_t index, bool (*accepts)(DataType), std::string_view kind) {
  if (!accepts(in[index].element)) fail("it takes {}, but {}", kind, in.describe(index));
}

std::vector<Type> broadcastAll(const Operands& in, DataType element) {
  Dims shape = in[0].shape;
  for (size_t i = 1; i < in.size(); ++i) {
    shape = withPlace([&] { return fmt::format("{} and {}", in.describe(0), in.describe(i)); },
                      [&] { return in.symbols.broadcast(shape, in[i].shape); });
  }
  return {{element, shape}};
}

namespace signature {

std::vector<Type> floats(const Operands& in) { return broadcastAll(in, sameFloatType(in)); }

std::vector<Type> numbers(const Operands& in) {
  require(in, 0, isNumber, "numbers");
  return broadcastAll(in, sameElementType(in));
}

std::vector<Type> integers(const Operands& in) {
  require(in, 0, isInteger, "integers");
  return broadcastAll(in, sameElementType(in));
}

std::vector<Type> logic(const Operands& in) {
  require(in, 0, isBool, "bools");
  return broadcastAll(in, sameElementType(in));
}

std::vector<Type> power(const Operands& in) {
  require(in, 0, isNumber, "numbers");
  require(in, 1, isNumber, "numbers");
  return broadcastAll(in, in[0].element);
}

std::vector<Type> comparison(const Operands& in) {
  sameElementType(in);
  return broadcastAll(in, DataType::BOOL);
}

std::vector<Type> selection(const Operands& in) {
  require(in, 0, isBool, "a condition of bools");
  return broadcastAll(in, sameElementType(in, 1));
}

std::vector<Type> conversion(const Operands& in) {
  const DataType type = in.attributes[key::type];
  if (type == DataType::STRING || in[0].element == DataType::STRING)
    fail("it cannot give {}, since {}", type, in.describe(0));
  return broadcastAll(in, type);
}

}  // namespace signature
}  // namespace

#define WILLOW_DEFINE_OP(name, inputs, rule) \
  const Op op::name{#name, OpKind::Elementwise, inputs, inputs, {}, signature::rule};
WILLOW_ELEMENTWISE_OPS(WILLOW_DEFINE_OP)

const Op op::Cast{"Cast", OpKind::Elementwise, 1, 1, {"type"}, signature::conversion};

#define WILLOW_LIST_OP(name, inputs, rule) &op::name,
std::vector<const Op*> elementwiseOps() { return {WILLOW_ELEMENTWISE_OPS(WILLOW_LIST_OP) & op::Cast}; }

}  // namespace willow::ir
