#include "willow/ir/forest_ops.hpp"

#include "willow/support/fail.hpp"

namespace willow::ir {
namespace {

std::vector<Type> forest(const Operands& in) {
  const DataType real = in[0].element;
  if (in[0].rank() != 2 || (real != DataType::FLOAT && real != DataType::DOUBLE) ||
      !in.symbols.lessOrEqual(1, in[0].dim(1))) {
    fail("it takes rows of float32 or float64 features, but {}", in.describe(0));
  }
  const Dim nodes = in[2].size(), votes = in[6].size();
  const Type tables[] = {{DataType::INT32, {nodes, 4}},     {real, {nodes}},
                         {DataType::INT32, {in[3].size()}}, {DataType::INT32, {in[4].size()}},
                         {DataType::INT32, {votes}},        {real, {votes}}};
  for (size_t i = 1; i < in.size(); ++i) {
    if (in[i] != tables[i - 1]) fail("a table must be {}, but {}", tables[i - 1].describe(), in.describe(i));
  }
  return {{real, {in[0].dim(0), product(in.attributes[key::shape])}}};
}

}  // namespace

const Op op::Forest{"Forest", OpKind::Other, 7, 7, {key::shape.name, key::reduction.name}, forest};

std::vector<const Op*> forestOps() { return {&op::Forest}; }

}  // namespace willow::ir
