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

class Attributes;
class Recipe;
using RecipePtr = std::shared_ptr<const Recipe>;

/// A step as data, from which a target can make it again: a kernel's or a core op's name, and its attributes.
struct Derivation {
  std::string kernel;
  std::shared_ptr<const Attributes> attributes;
};

/// An immutable tensor: given outright, or derived from other recipes. A pass that folds, merges or packs a weight
/// only adds a step, so a weight with two readers is never damaged, and its bytes are touched once, at the end.
class Recipe {
 public:
  using Step = std::function<Tensor(std::span<const Tensor> operands)>;

  /// A tensor that is known by its content.
  static RecipePtr literal(Tensor tensor);
  /// A tensor that is known by `key`, which no other content in the same model may have. Spares hashing a weight.
  static RecipePtr weight(Tensor tensor, const Hash& key);
  /// The same for a tensor that takes work to decode.
  static RecipePtr lazy(DataType type, Shape shape, const Hash& key, std::function<Tensor()> decode);
  /// A weight that the user may replace after compiling.
  static RecipePtr variable(std::string name, RecipePtr initial);
  /// `step(operands)`, which must give that type and shape, and depend on nothing but them and the derivation.
  static RecipePtr derived(DataType type, Shape shape, Derivation derivation, std::vector<RecipePtr> operands,
                           Step step);

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  /// Within one model and target, recipes with equal keys have equal values, also across variants and processes.
  const Hash& key() const { return key_; }

  /// Whether it is a variable, or derives from one. No rewrite may then depend on its value.
  bool isVariable() const { return variable_; }
  /// Empty unless it is itself a variable.
  const std::string& variableName() const { return name_; }
  const Derivation& derivation() const { return derivation_; }
  const std::vector<RecipePtr>& operands() const { return operands_; }

  /// Runs the steps, for a value that compiling will depend on. Only small results are kept.
  Tensor evaluate() const;
  /// The same for a value that is only stored or taken as an example, and that follows when a variable changes.
  Tensor evaluateToStore() const;
  /// Whether `evaluate` has read this variable, which can therefore no longer change.
  bool isPinned() const { return pinned_; }

 private:
  using Values = std::map<const Recipe*, Tensor>;
  const Tensor& evaluate(Values& values) const;
  static std::shared_ptr<Recipe> make(DataType type, Shape shape, const Hash& key);

  DataType type_ = DataType::UNDEFINED;
  Shape shape_;
  Hash key_;
  Tensor value_;
  std::vector<RecipePtr> operands_;
  Step step_;
  Derivation derivation_;
  std::string name_;
  bool variable_ = false;
  mutable bool pinned_ = false;
};

}  // namespace willow::ir
