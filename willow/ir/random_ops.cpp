#include "willow/ir/random_ops.hpp"

#include "willow/ir/shape_rules.hpp"
#include "willow/support/fail.hpp"

namespace willow::ir {
namespace {

void requireSeed(const Operands& in) {
  if (in[0] != Type{DataType::INT64, {}}) fail("a seed is an int64 scalar, but {}", in.describe(0));
}

std::vector<Type> freshSeed(const Operands& in) {
  requireSeed(in);
  return {in[0]};
}

std::vector<Type> draw(const Operands& in) {
  requireSeed(in);
  requireNonNegative(in, in.attributes[key::shape], "a size");
  return {{in.attributes[key::type], in.attributes[key::shape]}};
}

}  // namespace

const Op op::FreshSeed{"FreshSeed", OpKind::Other, 1, 1, {}, freshSeed};
const Op op::Random{"Random", OpKind::Other, 1, 1, {"shape", "type", "distribution"}, draw};

std::vector<const Op*> randomOps() { return {&op::FreshSeed, &op::Random}; }

}  // namespace willow::ir
