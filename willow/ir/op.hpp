// What it takes to define an op.
#pragma once

#include <limits>
#include <string_view>
#include <vector>

#include "willow/ir/attributes.hpp"
#include "willow/ir/symbols.hpp"
#include "willow/ir/type.hpp"

namespace willow::ir {

class Value;

/// What a shape rule may look at.
struct Operands {
  std::span<Value* const> values;
  const Attributes& attributes;
  Symbols& symbols;

  size_t size() const { return values.size(); }
  const Type& operator[](size_t index) const;
  /// For errors: "'x' is float32[1,32,56,56]".
  std::string describe(size_t index) const;
};

/// Checks an op's operands and attributes, and gives the types of its results. Throws an Error that names the cause.
/// Nothing that passes it may make a kernel read or write out of bounds, indices in the data aside.
using ShapeRule = std::vector<Type> (*)(const Operands&);

enum class OpKind : uint8_t {
  /// Each result element depends on the operands' elements at that position, after broadcasting.
  Elementwise,
  /// Result elements are copies of operand elements, whatever their type.
  Movement,
  Other,
};

inline constexpr int kAnyNumber = std::numeric_limits<int>::max();

/// The one definition of an op. Ops are pure, and are compared by address.
struct Op {
  std::string_view name;
  OpKind kind = OpKind::Other;
  int minInputs = 0;
  int maxInputs = 0;
  /// All are required: a default is the importer's business.
  std::vector<std::string_view> attributes;
  ShapeRule shapeRule = nullptr;

  bool operator==(const Op& other) const { return this == &other; }
};

}  // namespace willow::ir
