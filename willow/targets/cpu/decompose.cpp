// Norms in terms of statistics and elementwise chains.
#include <algorithm>

#include "willow/passes/decompose.hpp"
#include "willow/targets/cpu/lowering.hpp"
#include "willow/targets/cpu/ops.hpp"

namespace willow::cpu {
namespace {

namespace core = ir::op;
using ir::Dim;
using ir::Dims;
using ir::Node;
using ir::Value;
using passes::Rewriter;

bool decomposeInstanceNorm(Rewriter& rewriter, Node& norm) {
  if (!norm.is(core::InstanceNorm) || norm.output()->element() != DataType::FLOAT) return false;
  Value* x = norm.input(0);
  const Node& moments = rewriter.addNode(op::Moments, {x, norm.input(1)}, norm.attributes());
  return rewriter.replace(
      normalized(rewriter, x, moments.output(0), moments.output(1), rewriter.perChannel(norm.input(2), x->rank())));
}

/// The kernel takes one axis, with a scale and a bias that are vectors along it.
bool flattenLayerNorm(Rewriter& rewriter, Node& norm) {
  if (!norm.is(core::LayerNorm)) return false;
  Value *x = norm.input(0), *scale = norm.input(1), *bias = norm.input(2);
  const int64_t axis = norm[key::axis];
  const Dims trailing(x->shape().begin() + axis, x->shape().end()), row{product(trailing)};
  if (trailing.size() == 1 && scale->shape() == row && bias->shape() == row) return false;

  const auto variesWithLeadingAxes = [&](const Value* operand) {
    const int64_t leading = std::max<int64_t>(operand->rank() - std::ssize(trailing), 0);
    return product(std::span(operand->shape()).first(leading)) != 1;
  };
  const bool apart = variesWithLeadingAxes(scale) || variesWithLeadingAxes(bias);
  const auto asRow = [&](Value* operand, double neutral) {
    if (apart) return rewriter.filled(x->element(), neutral, row);
    const Dims own(operand->shape().end() - std::min<int64_t>(operand->rank(), std::ssize(trailing)),
                   operand->shape().end());
    return rewriter.reshape(rewriter.expand(rewriter.reshape(operand, own), trailing), row);
  };
  Dims flat(x->shape().begin(), x->shape().begin() + axis);
  flat.push_back(row[0]);
  Value* result =
      rewriter.add(core::LayerNorm, {rewriter.reshape(x, flat), asRow(scale, 1), asRow(bias, 0)}, norm.attributes());
  result = rewriter.reshape(result, x->shape());
  return rewriter.replace(apart ? rewriter.add(core::Add, {rewriter.add(core::Mul, {result, scale}), bias}) : result);
}

}  // namespace

void decompose(ir::Graph& graph) {
  passes::applyPatterns(graph, {passes::decomposeBatchNorm, decomposeInstanceNorm, flattenLayerNorm});
}

}  // namespace willow::cpu
