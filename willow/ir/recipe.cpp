#include "willow/ir/recipe.hpp"

#include <algorithm>

#include "willow/support/extents.hpp"
#include "willow/support/fail.hpp"

namespace willow::ir {
namespace {

/// Shapes, scalars and vectors with a value for each channel lie below this. They are asked for again and again.
constexpr int64_t kKeptBytes = 16 << 10;

}  // namespace

RecipePtr Recipe::literal(Tensor tensor) {
  const Hash key = Hash::of(tensor.data(), tensor.bytes()).then(tensor.describe());
  return weight(std::move(tensor), key);
}

RecipePtr Recipe::weight(Tensor tensor, const Hash& key) {
  auto recipe = std::make_shared<Recipe>();
  recipe->type_ = tensor.type();
  recipe->shape_ = tensor.shape();
  recipe->key_ = key;
  recipe->value_ = std::move(tensor);
  return recipe;
}

RecipePtr Recipe::derived(DataType type, Shape shape, const Hash& stepKey, std::vector<RecipePtr> operands, Step step) {
  auto recipe = std::make_shared<Recipe>();
  recipe->type_ = type;
  recipe->shape_ = std::move(shape);
  recipe->key_ = stepKey.then(describe(type, recipe->shape_));
  for (const RecipePtr& operand : operands) recipe->key_ = recipe->key_.then(operand->key());
  recipe->operands_ = std::move(operands);
  recipe->step_ = std::move(step);

  const auto isAtHand = [](const RecipePtr& operand) { return !operand->step_; };
  if (byteCount(type, recipe->shape_) <= kKeptBytes && std::ranges::all_of(recipe->operands_, isAtHand)) {
    return weight(recipe->evaluate(), recipe->key_);
  }
  return recipe;
}

Tensor Recipe::evaluate() const {
  Values values;
  return evaluate(values);
}

const Tensor& Recipe::evaluate(Values& values) const {
  if (!step_) return value_;
  if (const auto found = values.find(this); found != values.end()) return found->second;
  std::vector<Tensor> operands;
  operands.reserve(operands_.size());
  for (const RecipePtr& operand : operands_) operands.push_back(operand->evaluate(values));
  Tensor result = step_(operands);
  if (result.type() != type_ || result.shape() != shape_) {
    fail("a recipe for {} gave {}", describe(type_, shape_), result.describe());
  }
  return values[this] = std::move(result);
}

}  // namespace willow::ir
