// Matrix products.
#include <cmath>

#include "willow/onnx/import/lowerings.hpp"

namespace willow::importer {
namespace {

Value* matMul(NodeReader& node) { return matrixProduct(node, node.input(0), node.input(1)); }

Value* scaledBy(NodeReader& node, Value* x, std::string_view name) {
  const double factor = node.real(name);
  if (factor == 1) return x;
  Value* scalar =
      isFloat(x->element()) ? node.like(x, factor) : node.cast(node.scalar(DataType::DOUBLE, factor), x->element());
  return node.add(op::Mul, {x, scalar});
}

Value* gemm(NodeReader& node) {
  const auto matrix = [&](size_t index, std::string_view transposed) {
    Value* x = node.input(index);
    if (x->rank() != 2) fail("it takes matrices, but {}", describe(x));
    if (!node.flag(transposed)) return x;
    Value* result = node.transposeMatrix(x);
    result->name = x->name + ".T";
    return result;
  };
  // Fractions of integers are summed in float64, and then truncated.
  const auto isWhole = [&](std::string_view name) { return node.real(name) == std::trunc(node.real(name)); };
  const DataType type = node.input()->element();
  const DataType working = isFloat(type) || (isWhole("alpha") && isWhole("beta")) ? type : DataType::DOUBLE;
  Value* product = node.add(op::MatMul, {matrix(0, "transA"), matrix(1, "transB")});
  Value* sum = scaledBy(node, node.cast(product, working), "alpha");
  if (Value* addend = node.optionalInput(2); addend && node.real("beta") != 0) {
    node.requireBroadcastsTo(addend, sum->shape());
    sum = node.add(op::Add, {sum, scaledBy(node, node.cast(addend, working), "beta")});
  }
  return node.cast(sum, type);
}

constexpr Lowering kLowerings[] = {{"Gemm", gemm}, {"MatMul", matMul}};

}  // namespace

Value* matrixProduct(NodeReader& node, Value* a, Value* b, const ir::Op& product, Values others) {
  others.insert(others.begin(), {a->rank() == 1 ? node.reshape(a, {1, a->shape()[0]}) : a,
                                 b->rank() == 1 ? node.reshape(b, {b->shape()[0], 1}) : b});
  Value* result = node.add(product, others);
  Ints dropped;
  if (a->rank() == 1) dropped.push_back(result->rank() - 2);
  if (b->rank() == 1) dropped.push_back(result->rank() - 1);
  return node.reshape(result, withoutAxes(result->shape(), dropped));
}

std::span<const Lowering> matrixLowerings() { return kLowerings; }

}  // namespace willow::importer
