#include "willow/ir/dim.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace willow::ir {
namespace {

/// How many nested minima and maxima a proof looks into. Each one doubles its cost.
constexpr int kProofDepth = 4;

std::strong_ordering compareAtoms(const Atom& x, const Atom& y) {
  if (const auto order = std::tie(x.kind, x.symbol) <=> std::tie(y.kind, y.symbol); order != 0) return order;
  if (const auto order = compareForms(x.a, y.a); order != 0) return order;
  return compareForms(x.b, y.b);
}

bool atomBefore(const Atom& x, const Atom& y) { return compareAtoms(x, y) < 0; }

/// By degree first, which makes it an order that long division can rely on.
std::strong_ordering compareProducts(const Term& x, const Term& y) {
  if (const auto order = x.atoms.size() <=> y.atoms.size(); order != 0) return order;
  return std::lexicographical_compare_three_way(x.atoms.begin(), x.atoms.end(), y.atoms.begin(), y.atoms.end(),
                                                compareAtoms);
}

/// The offset counts as a term without atoms.
template <class Visit>
void forEachTerm(const Dim& dim, const Visit& visit) {
  for (const Term& term : dim.terms()) visit(term);
  if (dim.offset() != 0) visit(Term{dim.offset(), {}});
}

template <class AtomValue>
int64_t valueOf(const Dim& dim, const AtomValue& atomValue) {
  int64_t sum = dim.offset();
  for (const Term& term : dim.terms()) {
    int64_t value = term.coefficient;
    for (const Atom& atom : term.atoms) value = checkedMultiply(value, atomValue(atom));
    sum = checkedAdd(sum, value);
  }
  return sum;
}

}  // namespace

/// Builds canonical forms.
struct DimAlgebra {
  static Dim sum(std::vector<Term> terms) {
    std::ranges::sort(terms, [](const Term& x, const Term& y) { return compareProducts(x, y) < 0; });
    Dim result;
    Term* alike = nullptr;
    for (Term& term : terms) {
      if (term.atoms.empty()) {
        result.constant_ = checkedAdd(result.constant_, std::exchange(term.coefficient, 0));
      } else if (alike && compareProducts(*alike, term) == 0) {
        alike->coefficient = checkedAdd(alike->coefficient, std::exchange(term.coefficient, 0));
      } else {
        alike = &term;
      }
    }
    std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
    if (!terms.empty()) result.terms_ = std::make_shared<const std::vector<Term>>(std::move(terms));
    return result;
  }
};

namespace {

Dim fromAtom(Atom::Kind kind, const Dim& a, const Dim& b, bool nonNegative) {
  return DimAlgebra::sum({{1, {{kind, 0, a, b, applyAtom(kind, a.example(), b.example()), nonNegative}}}});
}

bool provesNonNegative(const Dim& dim, int depth) {
  const auto plainlyNonNegative = [](const Term& term) {
    return term.coefficient > 0 && std::ranges::all_of(term.atoms, &Atom::nonNegative);
  };
  if (dim.offset() >= 0 && std::ranges::all_of(dim.terms(), plainlyNonNegative)) return true;
  if (depth == 0) return false;
  for (const Term& term : dim.terms()) {
    const Atom& atom = term.atoms.front();
    if (term.atoms.size() > 1 || (atom.kind != Atom::Kind::Min && atom.kind != Atom::Kind::Max)) continue;
    const Dim rest = dim - DimAlgebra::sum({term});
    const auto holdsWith = [&](const Dim& choice) {
      return provesNonNegative(rest + choice * term.coefficient, depth - 1);
    };
    const bool takesLarger = (atom.kind == Atom::Kind::Max) == (term.coefficient > 0);
    return takesLarger ? holdsWith(atom.a) || holdsWith(atom.b) : holdsWith(atom.a) && holdsWith(atom.b);
  }
  return false;
}

/// The polynomial a / b, if there is no remainder.
std::optional<Dim> exactQuotient(Dim a, const Dim& b) {
  const Term& divisor = b.terms().back();
  Dim quotient;
  while (!a.isConstant()) {
    const Term& leading = a.terms().back();
    if (leading.coefficient % divisor.coefficient != 0) return std::nullopt;
    if (!std::ranges::includes(leading.atoms, divisor.atoms, atomBefore)) return std::nullopt;
    Term term{leading.coefficient / divisor.coefficient, {}};
    std::ranges::set_difference(leading.atoms, divisor.atoms, std::back_inserter(term.atoms), atomBefore);
    const Dim step = DimAlgebra::sum({term});
    quotient = quotient + step;
    a = a - step * b;
  }
  return a == 0 ? std::optional(quotient) : std::nullopt;
}

Dim floorDivByPositive(const Dim& a, int64_t divisor) {
  // Multiples of the divisor leave the quotient, and what stays in it has no factor in common with the divisor.
  const int64_t wholeOffset = applyAtom(Atom::Kind::FloorDiv, a.offset(), divisor);
  std::vector<Term> whole{{wholeOffset, {}}};
  std::vector<Term> rest;
  int64_t factor = divisor;
  for (const Term& term : a.terms()) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, term.atoms});
    } else {
      rest.push_back(term);
      factor = std::gcd(factor, term.coefficient);
    }
  }
  if (rest.empty()) return DimAlgebra::sum(whole);
  for (Term& term : rest) term.coefficient /= factor;
  const int64_t restOffset = (a.offset() - wholeOffset * divisor) / factor;
  divisor /= factor;

  // ⌊(⌊x / b⌋ + r) / c⌋ = ⌊(x + r·b) / (b·c)⌋, so a chain of strided layers stays one quotient.
  const Atom& inner = rest.front().atoms.front();
  const bool alone = rest.size() == 1 && rest.front().coefficient == 1 && rest.front().atoms.size() == 1;
  if (alone && inner.kind == Atom::Kind::FloorDiv && inner.b.isConstant()) {
    return DimAlgebra::sum(whole) + floorDiv(inner.a + inner.b * restOffset, inner.b * divisor);
  }
  const Dim dividend = DimAlgebra::sum(rest) + restOffset;
  return DimAlgebra::sum(whole) + fromAtom(Atom::Kind::FloorDiv, dividend, divisor, dividend.provablyNonNegative());
}

Dim extreme(Atom::Kind kind, const Dim& a, const Dim& b) {
  if (a.isConstant() && b.isConstant()) return applyAtom(kind, a.offset(), b.offset());
  const bool wantsMax = kind == Atom::Kind::Max;
  if ((a - b).provablyNonNegative()) return wantsMax ? a : b;
  if ((b - a).provablyNonNegative()) return wantsMax ? b : a;
  const bool nonNegative = wantsMax ? a.provablyNonNegative() || b.provablyNonNegative()
                                    : a.provablyNonNegative() && b.provablyNonNegative();
  return compareForms(a, b) < 0 ? fromAtom(kind, a, b, nonNegative) : fromAtom(kind, b, a, nonNegative);
}

std::string atomToString(const Atom& atom) {
  if (atom.kind == Atom::Kind::Symbol) return fmt::format("s{}", atom.symbol);
  const char* function = atom.kind == Atom::Kind::FloorDiv ? "div" : atom.kind == Atom::Kind::Min ? "min" : "max";
  return fmt::format("{}({},{})", function, atom.a.toString(), atom.b.toString());
}

}  // namespace

int64_t applyAtom(Atom::Kind kind, int64_t a, int64_t b) {
  if (kind == Atom::Kind::Min) return std::min(a, b);
  if (kind == Atom::Kind::Max) return std::max(a, b);
  if (b == 0 || b == -1) return checkedMultiply(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Dim Dim::symbol(int id, int64_t example, bool nonNegative) {
  return DimAlgebra::sum({{1, {{Atom::Kind::Symbol, id, 0, 0, example, nonNegative}}}});
}

std::span<const Term> Dim::terms() const { return terms_ ? std::span(*terms_) : std::span<const Term>(); }

int64_t Dim::example() const {
  return valueOf(*this, [](const Atom& atom) { return atom.example; });
}

int64_t Dim::evaluate(std::span<const int64_t> symbols) const {
  return valueOf(*this, [&](const Atom& atom) {
    if (atom.kind == Atom::Kind::Symbol) return symbols[atom.symbol];
    return applyAtom(atom.kind, atom.a.evaluate(symbols), atom.b.evaluate(symbols));
  });
}

bool Dim::provablyNonNegative() const { return provesNonNegative(*this, kProofDepth); }

std::string Dim::toString() const {
  std::string text;
  for (const Term& term : terms()) {
    if (term.coefficient > 0 && !text.empty()) text += '+';
    if (term.coefficient != 1) text += term.coefficient == -1 ? "-" : fmt::format("{}*", term.coefficient);
    for (const Atom& atom : term.atoms) text += (&atom == term.atoms.data() ? "" : "*") + atomToString(atom);
  }
  if (text.empty()) return std::to_string(constant_);
  return constant_ == 0 ? text : fmt::format("{}{:+}", text, constant_);
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.isConstant() || b.isConstant()) {
    Dim sum = a.isConstant() ? b : a;
    sum.constant_ = checkedAdd(a.constant_, b.constant_);
    return sum;
  }
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size() + 2);
  for (const Dim* dim : {&a, &b}) forEachTerm(*dim, [&](const Term& term) { terms.push_back(term); });
  return DimAlgebra::sum(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.isConstant() && b.isConstant()) return checkedMultiply(a.constant_, b.constant_);
  if (a == 1 || b == 1) return a == 1 ? b : a;
  std::vector<Term> terms;
  forEachTerm(a, [&](const Term& x) {
    forEachTerm(b, [&](const Term& y) {
      Term& term = terms.emplace_back(Term{checkedMultiply(x.coefficient, y.coefficient), {}});
      term.atoms.reserve(x.atoms.size() + y.atoms.size());
      std::ranges::merge(x.atoms, y.atoms, std::back_inserter(term.atoms), atomBefore);
    });
  });
  return DimAlgebra::sum(std::move(terms));
}

std::strong_ordering compareForms(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_ || a.terms_ == b.terms_) return a.constant_ <=> b.constant_;
  const auto compareTerms = [](const Term& x, const Term& y) {
    return x.coefficient != y.coefficient ? x.coefficient <=> y.coefficient : compareProducts(x, y);
  };
  const std::span<const Term> left = a.terms(), right = b.terms();
  return std::lexicographical_compare_three_way(left.begin(), left.end(), right.begin(), right.end(), compareTerms);
}

Dim floorDiv(const Dim& a, const Dim& b) {
  if (b.isConstant()) {
    if (a.isConstant() || b == 0) return applyAtom(Atom::Kind::FloorDiv, a.offset(), b.offset());
    return b.offset() > 0 ? floorDivByPositive(a, b.offset()) : floorDiv(-a, -b);
  }
  if (const std::optional<Dim> quotient = exactQuotient(a, b)) return *quotient;
  return fromAtom(Atom::Kind::FloorDiv, a, b, a.provablyNonNegative() && b.provablyNonNegative());
}

Dim ceilDiv(const Dim& a, const Dim& b) {
  return b.isConstant() && b.offset() > 0 ? floorDiv(a + (b - 1), b) : -floorDiv(-a, b);
}

Dim minOf(const Dim& a, const Dim& b) { return extreme(Atom::Kind::Min, a, b); }
Dim maxOf(const Dim& a, const Dim& b) { return extreme(Atom::Kind::Max, a, b); }

int levelOf(const Dim& dim, std::span<const int> levels) {
  int level = 0;
  for (const Term& term : dim.terms()) {
    for (const Atom& atom : term.atoms) {
      level =
          std::max(level, atom.kind == Atom::Kind::Symbol ? levels[atom.symbol]
                                                          : std::max(levelOf(atom.a, levels), levelOf(atom.b, levels)));
    }
  }
  return level;
}

Dim product(std::span<const Dim> dims) { return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies()); }

Dims toDims(std::span<const int64_t> sizes) { return {sizes.begin(), sizes.end()}; }

std::optional<std::vector<int64_t>> constants(std::span<const Dim> dims) {
  return std::ranges::all_of(dims, &Dim::isConstant) ? std::optional(examples(dims)) : std::nullopt;
}

std::vector<int64_t> examples(std::span<const Dim> dims) {
  std::vector<int64_t> values(dims.size());
  std::ranges::transform(dims, values.begin(), &Dim::example);
  return values;
}

Extents exampleExtents(const Dims& dims) {
  const std::vector<int64_t> sizes = examples(dims);
  return {sizes.begin(), sizes.end()};
}

std::vector<int64_t> evaluate(std::span<const Dim> dims, std::span<const int64_t> symbols) {
  std::vector<int64_t> values(dims.size());
  std::ranges::transform(dims, values.begin(), [&](const Dim& dim) { return dim.evaluate(symbols); });
  return values;
}

std::string toString(std::span<const Dim> dims) {
  std::vector<std::string> texts(dims.size());
  std::ranges::transform(dims, texts.begin(), &Dim::toString);
  return fmt::format("[{}]", fmt::join(texts, ","));
}

}  // namespace willow::ir
