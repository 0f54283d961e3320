#include "willow/ir/recipe.hpp"

#include <algorithm>

#include "willow/ir/attributes.hpp"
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

std::shared_ptr<Recipe> Recipe::make(DataType type, Shape shape, const Hash& key) {
  auto recipe = std::make_shared<Recipe>();
  recipe->type_ = type;
  recipe->shape_ = std::move(shape);
  recipe->key_ = key;
  return recipe;
}

RecipePtr Recipe::weight(Tensor tensor, const Hash& key) {
  const std::shared_ptr<Recipe> recipe = make(tensor.type(), tensor.shape(), key);
  recipe->value_ = std::move(tensor);
  return recipe;
}

RecipePtr Recipe::lazy(DataType type, Shape shape, const Hash& key, std::function<Tensor()> decode) {
  if (byteCount(type, shape) <= kKeptBytes) return weight(decode(), key);
  const std::shared_ptr<Recipe> recipe = make(type, std::move(shape), key);
  recipe->step_ = [decode = std::move(decode)](std::span<const Tensor>) { return decode(); };
  return recipe;
}

RecipePtr Recipe::variable(std::string name, RecipePtr initial) {
  const std::shared_ptr<Recipe> recipe = make(initial->type(), initial->shape(), Hash::of("variable").then(name));
  recipe->operands_ = {std::move(initial)};
  recipe->step_ = [](std::span<const Tensor> operands) { return operands[0]; };
  recipe->name_ = std::move(name);
  recipe->variable_ = true;
  return recipe;
}

RecipePtr Recipe::derived(DataType type, Shape shape, Derivation derivation, std::vector<RecipePtr> operands,
                          Step step) {
  Hash key = derivation.attributes->hash().then(derivation.kernel).then(describe(type, shape));
  for (const RecipePtr& operand : operands) key = key.then(operand->key());
  const std::shared_ptr<Recipe> recipe = make(type, std::move(shape), key);
  recipe->variable_ = std::ranges::any_of(operands, &Recipe::isVariable);
  recipe->operands_ = std::move(operands);
  recipe->derivation_ = std::move(derivation);
  recipe->step_ = std::move(step);

  const auto isAtHand = [](const RecipePtr& operand) { return !operand->step_; };
  const bool isKept = byteCount(type, recipe->shape_) <= kKeptBytes && std::ranges::all_of(recipe->operands_, isAtHand);
  return isKept ? weight(recipe->evaluate(), key) : recipe;
}

Tensor Recipe::evaluate() const {
  Values values;
  Tensor result = evaluate(values);
  for (const auto& [read, value] : values) read->pinned_ = true;
  return result;
}

Tensor Recipe::evaluateToStore() const {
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
