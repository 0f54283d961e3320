#include "willow/passes/decompose.hpp"

#include "willow/ir/scatter_ops.hpp"
#include "willow/reference/sampling.hpp"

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

Value* reduced(Rewriter& rewriter, Value* x, Ints axes, Reduction reduction) {
  return rewriter.add(op::Reduce, {x}, {key::axes(std::move(axes)), key::reduction(reduction)});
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

int64_t firstNormalizedAxis(const Node& norm) { return norm.is(op::InstanceNorm) ? 2 : norm[key::axis]; }

bool finishNorm(Rewriter& rewriter, const Node& norm, Value* standardized) {
  const auto operand = [&](size_t index) {
    return norm.is(op::InstanceNorm) ? rewriter.perChannel(norm.input(index), standardized->rank()) : norm.input(index);
  };
  Value* scaled = rewriter.add(op::Mul, {standardized, operand(1)});
  return rewriter.replace(rewriter.add(op::Add, {scaled, operand(2)}));
}

bool decomposeNorm(Rewriter& rewriter, Node& norm) {
  if (!norm.is(op::InstanceNorm) && !norm.is(op::LayerNorm)) return false;
  Value* x = norm.input(0);
  Ints axes = identityPermutation(x->rank());
  axes.erase(axes.begin(), axes.begin() + firstNormalizedAxis(norm));
  Value* centred = rewriter.add(op::Sub, {x, reduced(rewriter, x, axes, Reduction::Mean)});
  Value* variance = reduced(rewriter, rewriter.add(op::Mul, {centred, centred}), axes, Reduction::Mean);
  Value* deviation =
      rewriter.add(op::Sqrt, {rewriter.add(op::Add, {variance, rewriter.scalar(x->element(), norm[key::epsilon])})});
  return finishNorm(rewriter, norm, rewriter.add(op::Mul, {centred, rewriter.add(op::Reciprocal, {deviation})}));
}

bool decomposeSoftmax(Rewriter& rewriter, Node& softmax) {
  if (!softmax.is(op::Softmax) && !softmax.is(op::LogSoftmax)) return false;
  Value* x = softmax.input(0);
  const int64_t axis = softmax[key::axis];
  Value* shifted = rewriter.add(op::Sub, {x, reduced(rewriter, x, {axis}, Reduction::Max)});
  Value* powers = rewriter.add(op::Exp, {shifted});
  Value* sum = reduced(rewriter, powers, {axis}, Reduction::Sum);
  return rewriter.replace(softmax.is(op::Softmax) ? rewriter.add(op::Div, {powers, sum})
                                                  : rewriter.add(op::Sub, {shifted, rewriter.add(op::Log, {sum})}));
}

bool flattenGatherAlong(Rewriter& rewriter, Node& gather) {
  if (!gather.is(op::GatherAlong)) return false;
  Value *x = gather.input(0), *indices = gather.input(1), *offsets = rewriter.scalar(DataType::INT64, 0);
  for (int axis = 0; axis < x->rank(); ++axis) {
    const bool isIndexed = axis == gather[key::axis];
    Dims shape(isIndexed ? 1 : x->rank() - axis, 1);
    shape[0] = (isIndexed ? x : indices)->shape()[axis];
    Value* along = rewriter.add(op::Iota, {}, {key::shape(shape)});
    // Looking indices up among an axis's positions checks them, and counts the negative ones from the end.
    if (isIndexed) along = rewriter.add(op::Gather, {along, indices}, {key::axis(0)});
    Value* size =
        rewriter.add(op::Sizes, {}, {key::values({x->shape()[axis]}), key::shape({}), key::type(DataType::INT64)});
    offsets = rewriter.add(op::Add, {rewriter.add(op::Mul, {offsets, size}), along});
  }
  return rewriter.replace(rewriter.add(op::Gather, {rewriter.reshape(x, {x->type().size()}), offsets}, {key::axis(0)}));
}

bool resizeByGathers(Rewriter& rewriter, Node& resize) {
  if (!resize.is(op::Resize)) return false;
  Value* x = resize.input(0);
  const View from{x->element(), exampleExtents(x->shape())}, to{x->element(), exampleExtents(resize.output()->shape())};
  // The last axis moves single elements, so it goes while there are the fewest.
  const bool grows = to.size() > from.size();
  for (int turn = 0; turn < x->rank(); ++turn) {
    const int axis = grows ? x->rank() - 1 - turn : turn;
    Ints low, high;
    std::vector<float> shares;
    for (const auto [element, fraction] : reference::resizeSamples({resize.attributes(), {&from, 1}, {&to, 1}}, axis)) {
      low.push_back(element);
      high.push_back(fraction == 0 ? element : element + 1);
      shares.push_back(static_cast<float>(fraction));
    }
    if (low == high && low == identityPermutation(from.shape[axis])) continue;
    const auto gathered = [&](const Ints& indices) {
      return rewriter.add(op::Gather, {x, rewriter.constant(Tensor::of({to.shape[axis]}, indices))}, {key::axis(axis)});
    };
    Value* result = gathered(low);
    if (low != high) {
      Shape along(x->rank() - axis, 1);
      along[0] = to.shape[axis];
      Value* share = rewriter.constant(Tensor::of(along, shares));
      Value* rest = rewriter.add(op::Sub, {rewriter.scalar(DataType::FLOAT, 1), share});
      // A share of zero adds nothing, even of an infinity.
      Value* zero = rewriter.scalar(DataType::FLOAT, 0);
      Value* added = rewriter.add(op::Mul, {gathered(high), share});
      added = rewriter.add(op::Where, {rewriter.add(op::Equal, {share, zero}), zero, added});
      result = rewriter.add(op::Add, {rewriter.add(op::Mul, {result, rest}), added});
    }
    x = result;
  }
  return rewriter.replace(x);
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
