// Constants that are computed only when, and in the form that, they are finally needed.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "willow/support/hash.hpp"
#include "willow/tensor.hpp"

namespace willow::ir {

class Recipe;
using RecipePtr = std::shared_ptr<const Recipe>;

/// An immutable tensor: given outright, or derived from other recipes. A pass that folds, merges or packs a weight
/// only adds a step, so a weight with two readers is never damaged, and its bytes are touched once, at the end.
class Recipe {
 public:
  using Step = std::function<Tensor(std::span<const Tensor> operands)>;

  /// A tensor that is known by its content.
  static RecipePtr literal(Tensor tensor);
  /// A tensor that is known by `key`, which no other content in the same model may have. Spares hashing a weight.
  static RecipePtr weight(Tensor tensor, const Hash& key);
  /// `step(operands)`, which must give that type and shape. `stepKey` must cover all else that it depends on.
  static RecipePtr derived(DataType type, Shape shape, const Hash& stepKey, std::vector<RecipePtr> operands, Step step);

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  /// Within one model, recipes with equal keys have equal values, also across variants and processes.
  const Hash& key() const { return key_; }

  /// Runs the steps. Only small results are kept, so evaluate a large recipe once.
  Tensor evaluate() const;

 private:
  using Values = std::map<const Recipe*, Tensor>;
  const Tensor& evaluate(Values& values) const;

  DataType type_ = DataType::UNDEFINED;
  Shape shape_;
  Hash key_;
  Tensor value_;
  std::vector<RecipePtr> operands_;
  Step step_;
};

}  // namespace willow::ir
