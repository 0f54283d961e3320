// Symbolic dimensions: integer expressions over symbols, kept in a canonical form.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "willow/support/extents.hpp"

namespace willow::ir {

struct Term;

/// A polynomial with integer coefficients. Its unknowns are atoms: symbols, and the quotients, minima and maxima that
/// do not simplify. Equal polynomials have equal forms, so `a == b` proves that two sizes agree on every run, while
/// `a != b` proves nothing. To decide what cannot be proved, ask `Symbols`. Arithmetic throws on overflow.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor): a number is a dimension
  /// Only `Symbols` and the loader make symbols. A size is never negative, but an input's value may be.
  static Dim symbol(int id, int64_t example, bool nonNegative);

  bool isConstant() const { return !terms_; }
  std::optional<int64_t> constant() const { return terms_ ? std::nullopt : std::optional(constant_); }
  /// The value at the symbols' examples. It may steer tuning; anything else that depends on it needs a guard.
  int64_t example() const;
  /// The value where symbol i is `symbols[i]`.
  int64_t evaluate(std::span<const int64_t> symbols) const;
  /// True only if that holds for all values of the symbols.
  bool provablyNonNegative() const;

  /// The value is `offset()` plus the sum of `terms()`.
  int64_t offset() const { return constant_; }
  std::span<const Term> terms() const;

  std::string toString() const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a) { return a * -1; }
  friend Dim operator-(const Dim& a, const Dim& b) { return a + -b; }
  friend bool operator==(const Dim& a, const Dim& b) { return compareForms(a, b) == 0; }
  /// An order on forms, for sorting and for maps. It says nothing about which value is larger.
  friend std::strong_ordering compareForms(const Dim& a, const Dim& b);

 private:
  friend struct DimAlgebra;

  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Atom {
  enum class Kind : uint8_t { Symbol, FloorDiv, Min, Max };

  Kind kind = Kind::Symbol;
  int symbol = 0;
  /// The operands of the other kinds.
  Dim a, b;
  int64_t example = 0;
  bool nonNegative = false;
};

/// The value of an atom that is not a symbol, given those of its operands.
int64_t applyAtom(Atom::Kind kind, int64_t a, int64_t b);

/// `coefficient` times the product of `atoms`.
struct Term {
  int64_t coefficient = 1;
  std::vector<Atom> atoms;
};

struct FormOrder {
  bool operator()(const Dim& a, const Dim& b) const { return compareForms(a, b) < 0; }
};

/// Rounds towards minus infinity. Where the divisor is zero the result is arbitrary, but evaluating it is safe.
Dim floorDiv(const Dim& a, const Dim& b);
Dim ceilDiv(const Dim& a, const Dim& b);
Dim minOf(const Dim& a, const Dim& b);
Dim maxOf(const Dim& a, const Dim& b);

/// The highest `levels[i]` among the symbols i that the dimension has, or 0.
int levelOf(const Dim& dim, std::span<const int> levels);

using Dims = std::vector<Dim>;

Dim product(std::span<const Dim> dims);
Dims toDims(std::span<const int64_t> sizes);
/// Absent unless all are constant.
std::optional<std::vector<int64_t>> constants(std::span<const Dim> dims);
std::vector<int64_t> examples(std::span<const Dim> dims);
Extents exampleExtents(const Dims& dims);
std::vector<int64_t> evaluate(std::span<const Dim> dims, std::span<const int64_t> symbols);
/// As in "[1,3,s0,2*s1]".
std::string toString(std::span<const Dim> dims);

}  // namespace willow::ir
