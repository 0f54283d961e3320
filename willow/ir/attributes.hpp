// A node's attributes: a small dictionary with typed keys, so that comparing, printing and storing are written once.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "willow/ir/dim.hpp"
#include "willow/ir/recipe.hpp"

namespace willow::ir {

class Graph;

using Ints = std::vector<int64_t>;
using Floats = std::vector<double>;
using GraphPtr = std::shared_ptr<Graph>;
using AttributeValue = std::variant<int64_t, double, Ints, Floats, Dims, RecipePtr, GraphPtr>;

struct Attribute {
  std::string name;
  AttributeValue value;
};

/// Names an attribute and gives its C++ type. `key(value)` makes the attribute. Enums and bools are held as integers.
template <class T>
struct Key {
  static constexpr bool kHeldAsInteger = std::is_enum_v<T> || std::is_same_v<T, bool>;
  using Held = std::conditional_t<kHeldAsInteger, int64_t, T>;

  std::string_view name;

  Attribute operator()(T value) const { return {std::string(name), static_cast<Held>(std::move(value))}; }
};

class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> attributes);

  /// Throws if the attribute is absent.
  template <class T>
  decltype(auto) operator[](Key<T> key) const {
    if constexpr (Key<T>::kHeldAsInteger) {
      return static_cast<T>(std::get<int64_t>(at(key.name)));
    } else {
      return std::get<T>(at(key.name));
    }
  }
  bool has(std::string_view name) const;

  /// Adds the attribute, or replaces the one of its name.
  void set(Attribute attribute);
  /// A copy in which `changes` are set.
  [[nodiscard]] Attributes with(std::initializer_list<Attribute> changes) const;
  /// A copy in which every dimension is the constant that these symbols give it.
  [[nodiscard]] Attributes bound(std::span<const int64_t> symbols) const;

  /// Equal for attributes that mean the same. Graphs are told apart by their text.
  Hash hash() const;

  /// In the order of their names.
  auto begin() const { return attributes_.begin(); }
  auto end() const { return attributes_.end(); }
  size_t size() const { return attributes_.size(); }

 private:
  const AttributeValue& at(std::string_view name) const;

  std::vector<Attribute> attributes_;
};

}  // namespace willow::ir
