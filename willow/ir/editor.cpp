#include "willow/ir/editor.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "willow/support/visit_type.hpp"

namespace willow::ir {

Node& Editor::addNode(const Op& op, std::vector<Value*> inputs, Attributes attributes) {
  return graph_.insert(position_, op, std::move(inputs), std::move(attributes), origin_);
}

Value* Editor::add(const Op& op, std::vector<Value*> inputs, Attributes attributes) {
  return addNode(op, std::move(inputs), std::move(attributes)).output();
}

Value* Editor::constant(RecipePtr recipe) { return add(op::Constant, {}, {key::recipe(std::move(recipe))}); }

Value* Editor::constant(Tensor tensor) { return constant(Recipe::literal(std::move(tensor))); }

Value* Editor::scalar(DataType type, double value) {
  const Tensor tensor(type, {});
  visitType(type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      if (!(value >= static_cast<double>(std::numeric_limits<T>::min()) &&
            value < std::ldexp(1.0, std::numeric_limits<T>::digits)))
        fail("{} cannot hold {}", type, value);
    }
    *static_cast<T*>(tensor.data()) = static_cast<T>(value);
  });
  return constant(tensor);
}

Value* Editor::filled(DataType type, double value, Dims shape) { return expand(scalar(type, value), std::move(shape)); }

Value* Editor::cast(Value* x, DataType type) {
  return x->element() == type ? x : add(op::Cast, {x}, {key::type(type)});
}

Value* Editor::reshape(Value* x, Dims shape) {
  return x->shape() == shape ? x : add(op::Reshape, {x}, {key::shape(std::move(shape))});
}

Value* Editor::transpose(Value* x, Ints permutation) {
  if (permutation == identityPermutation(x->rank())) return x;
  return add(op::Transpose, {x}, {key::permutation(std::move(permutation))});
}

Value* Editor::expand(Value* x, Dims shape) {
  return x->shape() == shape ? x : add(op::Expand, {x}, {key::shape(std::move(shape))});
}

Value* Editor::slice(Value* x, int64_t axis, const Dim& start, const Dim& count) {
  if (start == 0 && count == x->shape().at(axis)) return x;
  Dims starts(x->rank()), shape = x->shape();
  starts.at(axis) = start;
  shape.at(axis) = count;
  return add(op::Slice, {x}, {key::starts(starts), key::strides(Ints(x->rank(), 1)), key::shape(shape)});
}

Value* Editor::transposeMatrix(Value* x) {
  Ints permutation = identityPermutation(x->rank());
  std::swap(permutation.at(x->rank() - 2), permutation.back());
  return transpose(x, permutation);
}

Value* Editor::perChannel(Value* x, int rank) {
  Dims shape(rank - 1, 1);
  shape.at(0) = x->type().size();
  return reshape(x, shape);
}

Ints identityPermutation(int64_t rank) {
  Ints permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  return permutation;
}

Ints inversePermutation(const Ints& permutation) {
  Ints inverse(permutation.size());
  for (size_t i = 0; i < permutation.size(); ++i) inverse.at(permutation[i]) = static_cast<int64_t>(i);
  return inverse;
}

}  // namespace willow::ir
