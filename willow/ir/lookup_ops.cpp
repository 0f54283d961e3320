#include "willow/ir/lookup_ops.hpp"

#include "willow/ir/shape_rules.hpp"
#include "willow/support/fail.hpp"

namespace willow::ir {
namespace {

std::vector<Type> findKeys(const Operands& in) {
  sameElementType(in);
  if (in[1].rank() != 1) fail("it takes a list of keys, but {}", in.describe(1));
  return {{DataType::INT64, in[0].shape}};
}

std::vector<Type> countGrams(const Operands& in) {
  if (isFloat(in[0].element) || in[0].rank() != 2) fail("it takes rows of tokens, but {}", in.describe(0));
  if (in[1].element != DataType::INT64 || in[1].rank() != 2 || in[1].dim(1) != int64_t{kTrieFields})
    fail("it takes a trie, but {}", in.describe(1));
  requireNonNegative(in, {in.attributes[key::columns], in.attributes[key::mostSkipped]}, "a count");
  return {{DataType::FLOAT, {in[0].dim(0), in.attributes[key::columns]}}};
}

}  // namespace

const Op op::Find{"Find", OpKind::Other, 2, 2, {}, findKeys};
const Op op::CountGrams{"CountGrams", OpKind::Other, 2, 2, {"columns", "mostSkipped"}, countGrams};

std::vector<const Op*> lookupOps() { return {&op::Find, &op::CountGrams}; }

}  // namespace willow::ir
