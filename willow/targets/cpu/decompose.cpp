// Norms in terms of statistics and elementwise chains, and Pad in terms of Concat.
#include <algorithm>

#include "willow/passes/rewriter.hpp"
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

/// (x − mean)·factor + bias. Folding the mean into the bias would cancel badly where it is far from zero.
Value* normalized(Rewriter& rewriter, Value* x, Value* mean, Value* factor, Value* bias) {
  return rewriter.add(core::Add, {rewriter.add(core::Mul, {rewriter.add(core::Sub, {x, mean}), factor}), bias});
}

bool decomposeBatchNorm(Rewriter& rewriter, Node& norm) {
  if (!norm.is(core::BatchNorm)) return false;
  Value* x = norm.input(0);
  const auto perChannel = [&](size_t index) { return rewriter.perChannel(norm.input(index), x->rank()); };
  Value* variance = rewriter.add(core::Add, {perChannel(4), rewriter.scalar(x->element(), norm[key::epsilon])});
  Value* deviation = rewriter.add(core::Sqrt, {variance});
  Value* factor = rewriter.add(core::Div, {perChannel(1), deviation});
  Value* mean = perChannel(3);
  return rewriter.replace(normalized(rewriter, x, mean, factor, perChannel(2)));
}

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

/// What goes before x, or after it, along one axis.
Value* border(Rewriter& rewriter, const Node& pad, Value* x, int64_t axis, bool after) {
  const Dim &size = x->shape()[axis], &width = pad[after ? key::after : key::before][axis];
  Dims shape = x->shape(), starts(x->rank());
  shape[axis] = width;
  switch (pad[key::padMode]) {
    case ir::PadMode::Constant: return rewriter.expand(rewriter.reshape(pad.input(1), {}), shape);
    case ir::PadMode::Edge: return rewriter.expand(rewriter.slice(x, axis, after ? size - 1 : 0, 1), shape);
    case ir::PadMode::Wrap: return rewriter.slice(x, axis, after ? 0 : size - width, width);
    case ir::PadMode::Reflect: break;
  }
  ir::Ints strides(x->rank(), 1);
  strides[axis] = -1;
  starts[axis] = after ? size - 2 : width;
  return rewriter.add(core::Slice, {x}, {key::starts(starts), key::strides(strides), key::shape(shape)});
}

bool padWithConcats(Rewriter& rewriter, Node& pad) {
  if (!pad.is(core::Pad)) return false;
  // A border that is as wide as the tensor goes round more than once, which no slice does.
  if (pad[key::padMode] != ir::PadMode::Constant && !padsWithinSize(rewriter.symbols(), pad)) return false;
  Value* x = pad.input(0);
  for (int64_t axis = x->rank() - 1; axis >= 0; --axis) {
    std::vector<Value*> parts{x};
    if (pad[key::before][axis] != 0) parts.insert(parts.begin(), border(rewriter, pad, x, axis, false));
    if (pad[key::after][axis] != 0) parts.push_back(border(rewriter, pad, x, axis, true));
    if (parts.size() > 1) x = rewriter.add(core::Concat, parts, {key::axis(axis)});
  }
  return rewriter.replace(x);
}

}  // namespace

bool padsWithinSize(ir::Symbols& symbols, const Node& pad) {
  for (int axis = 0; axis < pad.input(0)->rank(); ++axis) {
    for (const Dim& width : {pad[key::before][axis], pad[key::after][axis]}) {
      if (width != 0 && !symbols.lessOrEqual(width + 1, pad.input(0)->shape()[axis])) return false;
    }
  }
  return true;
}

void decompose(ir::Graph& graph) {
  passes::applyPatterns(graph, {decomposeBatchNorm, decomposeInstanceNorm, flattenLayerNorm});
}

void padByConcatenation(ir::Graph& graph) { passes::applyPatterns(graph, {padWithConcats}); }

}  // namespace willow::cpu
