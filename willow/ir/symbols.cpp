#include "willow/ir/symbols.hpp"

#include <algorithm>
#include <limits>

#include "willow/support/fail.hpp"

namespace willow::ir {

bool Guard::holds(int64_t value) const {
  switch (test) {
    case Test::Zero: return value == 0;
    case Test::NonZero: return value != 0;
    case Test::NonNegative: return value >= 0;
    case Test::Lowest: return value == std::numeric_limits<int64_t>::min();
  }
  return false;
}

std::vector<int64_t> examplesOf(const std::vector<Symbol>& symbols) {
  std::vector<int64_t> values(symbols.size());
  std::ranges::transform(symbols, values.begin(), &Symbol::example);
  return values;
}

Dim Symbols::add(const Symbol& symbol) {
  auto found = std::ranges::find_if(symbols_, [&](const Symbol& known) {
    return known.source == symbol.source && known.input == symbol.input && known.index == symbol.index;
  });
  if (found == symbols_.end()) found = symbols_.insert(found, symbol);
  const auto id = static_cast<int>(found - symbols_.begin());
  return Dim::symbol(id, found->example, symbol.source == Symbol::Source::InputSize);
}

bool Symbols::equal(const Dim& a, const Dim& b) {
  const bool answer = a.example() == b.example();
  if (a.isConstant() && b.isConstant()) return answer;
  const Dim difference = compareForms(a, b) < 0 ? a - b : b - a;
  const bool provablyApart = (difference - 1).provablyNonNegative() || (-1 - difference).provablyNonNegative();
  if (!provablyApart) record(answer ? Guard::Test::Zero : Guard::Test::NonZero, difference);
  return answer;
}

bool Symbols::lessOrEqual(const Dim& a, const Dim& b) {
  const bool answer = a.example() <= b.example();
  if (a.isConstant() && b.isConstant()) return answer;
  const Dim margin = answer ? b - a : a - b - 1;
  if (!margin.provablyNonNegative()) record(Guard::Test::NonNegative, margin);
  return answer;
}

int64_t Symbols::specialize(const Dim& dim) {
  const int64_t value = dim.example();
  const bool isLowest = value == std::numeric_limits<int64_t>::min();
  record(isLowest ? Guard::Test::Lowest : Guard::Test::Zero, isLowest ? dim : dim - value);
  return value;
}

Dims Symbols::broadcast(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    const Dim& other = shorter[axis];
    Dim& size = result[axis + result.size() - shorter.size()];
    if (other == 1 || other == size) continue;
    if (size == 1) {
      size = other;
    } else if (size.example() == other.example()) {
      equal(size, other);
      // Either would do. A fixed choice makes more of the later comparisons provable.
      if (other.isConstant() || (!size.isConstant() && compareForms(other, size) < 0)) size = other;
    } else if (size.example() == 1) {
      specialize(size);
      size = other;
    } else if (!equal(other, 1)) {
      fail("the shapes {} and {} do not broadcast", toString(toDims(examples(a))), toString(toDims(examples(b))));
    }
  }
  return result;
}

void Symbols::record(Guard::Test test, const Dim& dim) {
  const Guard guard{test, dim};
  if (!dim.isConstant() && std::ranges::find(guards_, guard) == guards_.end()) guards_.push_back(guard);
}

}  // namespace willow::ir
