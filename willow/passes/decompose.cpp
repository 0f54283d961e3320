#include "willow/passes/decompose.hpp"

namespace willow::passes {
using namespace ir;
namespace {

/// What goes before x, or after it, along one axis.
Value* border(Rewriter& rewriter, const Node& pad, Value* x, int64_t axis, bool after) {
  const Dim &size = x->shape()[axis], &width = pad[after ? key::after : key::before][axis];
  Dims shape = x->shape(), starts(x->rank());
  shape[axis] = width;
  switch (pad[key::padMode]) {
    case PadMode::Constant: return rewriter.expand(rewriter.reshape(pad.input(1), {}), shape);
    case PadMode::Edge: return rewriter.expand(rewriter.slice(x, axis, after ? size - 1 : 0, 1), shape);
    case PadMode::Wrap: return rewriter.slice(x, axis, after ? 0 : size - width, width);
    case PadMode::Reflect: break;
  }
  Ints strides(x->rank(), 1);
  strides[axis] = -1;
  starts[axis] = after ? size - 2 : width;
  return rewriter.add(op::Slice, {x}, {key::starts(starts), key::strides(strides), key::shape(shape)});
}

}  // namespace

Value* normalized(Rewriter& rewriter, Value* x, Value* mean, Value* factor, Value* bias) {
  return rewriter.add(op::Add, {rewriter.add(op::Mul, {rewriter.add(op::Sub, {x, mean}), factor}), bias});
}

bool decomposeBatchNorm(Rewriter& rewriter, Node& norm) {
  if (!norm.is(op::BatchNorm)) return false;
  Value* x = norm.input(0);
  const auto perChannel = [&](size_t index) { return rewriter.perChannel(norm.input(index), x->rank()); };
  Value* variance = rewriter.add(op::Add, {perChannel(4), rewriter.scalar(x->element(), norm[key::epsilon])});
  Value* deviation = rewriter.add(op::Sqrt, {variance});
  Value* factor = rewriter.add(op::Div, {perChannel(1), deviation});
  Value* mean = perChannel(3);
  return rewriter.replace(normalized(rewriter, x, mean, factor, perChannel(2)));
}

bool padsWithinSize(Symbols& symbols, const Node& pad) {
  for (int axis = 0; axis < pad.input(0)->rank(); ++axis) {
    for (const Dim& width : {pad[key::before][axis], pad[key::after][axis]}) {
      if (width != 0 && !symbols.lessOrEqual(width + 1, pad.input(0)->shape()[axis])) return false;
    }
  }
  return true;
}

bool padWithConcats(Rewriter& rewriter, Node& pad) {
  if (!pad.is(op::Pad)) return false;
  // A border that is as wide as the tensor goes round more than once, which no slice does.
  if (pad[key::padMode] != PadMode::Constant && !padsWithinSize(rewriter.symbols(), pad)) return false;
  Value* x = pad.input(0);
  for (int64_t axis = x->rank() - 1; axis >= 0; --axis) {
    std::vector<Value*> parts{x};
    if (pad[key::before][axis] != 0) parts.insert(parts.begin(), border(rewriter, pad, x, axis, false));
    if (pad[key::after][axis] != 0) parts.push_back(border(rewriter, pad, x, axis, true));
    if (parts.size() > 1) x = rewriter.add(op::Concat, parts, {key::axis(axis)});
  }
  return rewriter.replace(x);
}

}  // namespace willow::passes
