#include "willow/ir/custom_op.hpp"

#include "willow/ir/shape_rules.hpp"

namespace willow::ir {
namespace {

std::vector<Type> declaredTypes(const Operands& in) {
  requireNonNegative(in, in.attributes[key::shape], "a size");
  std::vector<Type> types;
  auto next = in.attributes[key::shape].begin();
  for (const int64_t rank : in.attributes[key::ranks]) {
    types.push_back({dataTypeFromOnnx(in.attributes[key::types].at(types.size())), {next, next + rank}});
    next += rank;
  }
  return types;
}

}  // namespace

const Op op::Custom{"Custom", OpKind::Other, 1, kAnyNumber, {"types", "ranks", "shape"}, declaredTypes};

std::vector<const Op*> customOps() { return {&op::Custom}; }

}  // namespace willow::ir
