// The ops that make, rearrange or route elements without computing on them.
#include <fmt/ranges.h>

#include <algorithm>

#include "willow/ir/bit_cast.hpp"
#include "willow/ir/editor.hpp"
#include "willow/ir/shape_rules.hpp"
#include "willow/support/fail.hpp"

namespace willow::ir {
namespace {

const Dims& shapeAttribute(const Operands& in) {
  requireNonNegative(in, in.attributes[key::shape], "a size");
  return in.attributes[key::shape];
}

void requireOneForEachAxis(const Operands& in, std::initializer_list<size_t> counts) {
  for (const size_t count : counts) {
    if (count != in[0].rank()) fail("it is given amounts for {} axes, but {}", count, in.describe(0));
  }
}

std::vector<Type> constant(const Operands& in) {
  const RecipePtr& recipe = in.attributes[key::recipe];
  return {{recipe->type(), toDims(recipe->shape())}};
}

std::vector<Type> sizes(const Operands& in) {
  const Dims& shape = shapeAttribute(in);
  if (product(shape) != std::ssize(in.attributes[key::values])) fail("the values do not fill the shape");
  return {{in.attributes[key::type], shape}};
}

std::vector<Type> iota(const Operands& in) { return {{DataType::INT64, shapeAttribute(in)}}; }

std::vector<Type> reshape(const Operands& in) {
  const Dims& shape = shapeAttribute(in);
  if (!in.symbols.equal(in[0].size(), product(shape))) {
    fail("{}, which cannot take the shape [{}]", in.describe(0), fmt::join(examples(shape), ","));
  }
  return {{in[0].element, shape}};
}

std::vector<Type> transpose(const Operands& in) {
  const Ints& permutation = in.attributes[key::permutation];
  if (!std::ranges::is_permutation(permutation, identityPermutation(in[0].rank()))) {
    fail("[{}] is not an order of the axes, since {}", fmt::join(permutation, ","), in.describe(0));
  }
  return {{in[0].element, permuted(in[0].shape, permutation)}};
}

std::vector<Type> slice(const Operands& in) {
  const Dims &starts = in.attributes[key::starts], &shape = shapeAttribute(in);
  const Ints& strides = in.attributes[key::strides];
  requireOneForEachAxis(in, {starts.size(), strides.size(), shape.size()});
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    // An empty slice reads nothing, wherever it starts.
    if (shape[axis].example() == 0 && in.symbols.equal(shape[axis], 0)) continue;
    const Dim last = starts[axis] + (shape[axis] - 1) * strides[axis];
    const Dim &lowest = strides[axis] > 0 ? starts[axis] : last, &highest = strides[axis] > 0 ? last : starts[axis];
    if (!in.symbols.lessOrEqual(0, lowest) || !in.symbols.lessOrEqual(highest + 1, in[0].dim(axis))) {
      fail("the slice leaves axis {}, since {}", axis, in.describe(0));
    }
  }
  return {{in[0].element, shape}};
}

std::vector<Type> expand(const Operands& in) {
  requireBroadcastsTo(in, 0, shapeAttribute(in));
  return {{in[0].element, in.attributes[key::shape]}};
}

std::vector<Type> concat(const Operands& in) {
  const int64_t joined = checkedAxis(in, in.attributes[key::axis]);
  Dims shape = in[0].shape;
  for (size_t i = 1; i < in.size(); ++i) {
    bool fits = in[i].rank() == in[0].rank();
    for (int axis = 0; fits && axis < in[0].rank(); ++axis) {
      fits = axis == joined || in.symbols.equal(shape[axis], in[i].dim(axis));
    }
    if (!fits)
      fail("the operands may differ only along axis {}, but {} and {}", joined, in.describe(0), in.describe(i));
    shape[joined] = shape[joined] + in[i].dim(joined);
  }
  return {{sameElementType(in), shape}};
}

std::vector<Type> pad(const Operands& in) {
  const Dims &before = in.attributes[key::before], &after = in.attributes[key::after];
  requireOneForEachAxis(in, {before.size(), after.size()});
  requireNonNegative(in, before, "padding");
  requireNonNegative(in, after, "padding");
  if (in[1].size() != 1) fail("the fill must be one value, but {}", in.describe(1));
  Dims shape = in[0].shape;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    const Dim added = before[axis] + after[axis];
    const bool repeatsElements = in.attributes[key::padMode] != PadMode::Constant && added != 0;
    if (repeatsElements && !in.symbols.lessOrEqual(1, shape[axis]) && !in.symbols.equal(added, 0)) {
      fail("axis {} has no elements to pad with, since {}", axis, in.describe(0));
    }
    shape[axis] = shape[axis] + added;
  }
  return {{sameElementType(in), shape}};
}

std::vector<Type> gather(const Operands& in) {
  const int64_t axis = checkedAxis(in, in.attributes[key::axis]);
  if (in[1].element != DataType::INT32 && in[1].element != DataType::INT64) {
    fail("indices must be int32 or int64, but {}", in.describe(1));
  }
  Dims shape = in[0].shape;
  shape.insert(shape.erase(shape.begin() + axis), in[1].shape.begin(), in[1].shape.end());
  return {{in[0].element, shape}};
}

void requireCondition(const Operands& in, const Type& type) {
  if (type.element != DataType::BOOL || !in.symbols.equal(type.size(), 1)) {
    fail("the condition must be one bool, but is {}", type.describe());
  }
}

bool agree(const Operands& in, const Type& a, const Type& b) {
  const auto equal = [&](const Dim& x, const Dim& y) { return in.symbols.equal(x, y); };
  return a.element == b.element && std::ranges::equal(a.shape, b.shape, equal);
}

/// Of a subgraph that takes all the operands after the condition.
std::vector<Type> resultsOf(const Operands& in, const Graph& graph) {
  requireCondition(in, in[0]);
  const auto matches = [&](const Value* a, const Value* b) { return agree(in, a->type(), b->type()); };
  if (!std::ranges::equal(graph.inputs(), in.values.subspan(1), matches)) fail("a subgraph does not take its operands");
  std::vector<Type> types;
  for (const GraphOutput& output : graph.outputs()) types.push_back(output.value->type());
  return types;
}

std::vector<Type> branch(const Operands& in) {
  std::vector<Type> results = resultsOf(in, *in.attributes[key::thenBranch]);
  const auto matches = [&](const Type& a, const Type& b) { return agree(in, a, b); };
  if (!std::ranges::equal(results, resultsOf(in, *in.attributes[key::elseBranch]), matches)) {
    fail("branches whose results differ in type or shape are not supported");
  }
  return results;
}

std::vector<Type> loop(const Operands& in) {
  const std::vector<Type> next = resultsOf(in, *in.attributes[key::body]);
  if (next.size() < 2 || next.size() > in.size()) fail("the body must give a condition and the carried values");
  requireCondition(in, next[0]);
  std::vector<Type> results;
  for (size_t i = 1; i < next.size(); ++i) {
    if (!agree(in, in[i], next[i])) {
      fail("a carried value that changes its type or shape is not supported: {}, and then {}", in.describe(i),
           next[i].describe());
    }
    results.push_back(in[i]);
  }
  return results;
}

std::vector<Type> bitCast(const Operands& in) {
  const DataType type = in.attributes[key::type];
  if (bitsOf(type) != bitsOf(in[0].element)) fail("{} has another width than the input: {}", type, in.describe(0));
  return {{type, in[0].shape}};
}

}  // namespace

const Op op::Constant{"Constant", OpKind::Other, 0, 0, {"recipe"}, constant};
const Op op::Sizes{"Sizes", OpKind::Other, 0, 0, {"values", "shape", "type"}, sizes};
const Op op::Iota{"Iota", OpKind::Other, 0, 0, {"shape"}, iota};
const Op op::BitCast{"BitCast", OpKind::Other, 1, 1, {"type"}, bitCast};
const Op op::Reshape{"Reshape", OpKind::Movement, 1, 1, {"shape"}, reshape};
const Op op::Transpose{"Transpose", OpKind::Movement, 1, 1, {"permutation"}, transpose};
const Op op::Slice{"Slice", OpKind::Movement, 1, 1, {"starts", "strides", "shape"}, slice};
const Op op::Expand{"Expand", OpKind::Movement, 1, 1, {"shape"}, expand};
const Op op::Concat{"Concat", OpKind::Movement, 1, kAnyNumber, {"axis"}, concat};
const Op op::Pad{"Pad", OpKind::Movement, 2, 2, {"before", "after", "padMode"}, pad};
const Op op::Gather{"Gather", OpKind::Movement, 2, 2, {"axis"}, gather};
const Op op::If{"If", OpKind::Other, 1, kAnyNumber, {"then", "else"}, branch};
const Op op::Loop{"Loop", OpKind::Other, 2, kAnyNumber, {"body"}, loop};

std::vector<const Op*> movementOps() {
  using namespace op;
  return {&Constant, &Sizes,  &Iota, &BitCast, &Reshape, &Transpose, &Slice,
          &Expand,   &Concat, &Pad,  &Gather,  &If,      &Loop};
}

}  // namespace willow::ir
