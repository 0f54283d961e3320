// Tensors as a model stores them: found when it is parsed, and decoded only when they are needed.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "willow/engine.hpp"
#include "willow/ir/recipe.hpp"
#include "willow/support/files.hpp"

namespace willow::importer {

/// The content of external data files, by the location that the model gives.
using ExternalFiles = std::map<std::string, SharedBytes>;

/// A TensorProto or a SparseTensorProto.
class StoredTensor {
 public:
  /// `scope` tells this tensor apart from others of its name in the same model.
  static StoredTensor dense(SharedBytes message, const Hash& scope);
  static StoredTensor sparse(const SharedBytes& message, const Hash& scope);

  std::string_view name() const { return name_; }
  /// An element type that ONNX does not define is left undefined.
  TensorSpec spec() const;
  /// The external files that hold its elements.
  std::vector<std::string_view> locations() const;

  /// Checks the data's length. Large tensors stay where they lie, if that is aligned for their type.
  ir::RecipePtr recipe(const ExternalFiles& files) const;
  /// A tensor with elements of its own.
  Tensor decode(const ExternalFiles& files) const;

 private:
  struct External {
    std::string_view location;
    int64_t offset = 0;
    std::optional<int64_t> length;
  };

  SharedBytes elements(const ExternalFiles& files) const;
  SharedBytes externalElements(const ExternalFiles& files) const;
  SharedBytes listedElements() const;
  Tensor listedStrings() const;
  Tensor scatter(const ExternalFiles& files) const;

  SharedBytes message_;
  Hash scope_;
  std::string_view name_;
  int64_t type_ = 0;
  Shape shape_;
  std::optional<std::string_view> raw_;
  std::optional<External> external_;
  /// Of a sparse tensor: its values, then their indices.
  std::vector<StoredTensor> parts_;
};

}  // namespace willow::importer
