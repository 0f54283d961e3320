// The values of many dimensions at one set of symbols.
#pragma once

#include <array>

#include "willow/ir/dim.hpp"

namespace willow::runtime {

/// A loaded program's equal dimensions share their terms, and its operands repeat a few of them. So this remembers
/// recent ones by address, and the dimensions must outlive it.
class DimValues {
 public:
  explicit DimValues(std::span<const int64_t> symbols) : symbols_(symbols) {}

  std::span<const int64_t> symbols() const { return symbols_; }
  int64_t operator()(const ir::Dim& dim) {
    return dim.isConstant() ? dim.offset() : checkedAdd(dim.offset(), sumOf(dim.terms()));
  }

 private:
  int64_t sumOf(std::span<const ir::Term> terms) {
    const size_t slot = reinterpret_cast<uintptr_t>(terms.data()) * 0x9e3779b97f4a7c15 >> (64 - kSlotBits);
    if (known_[slot].terms == terms.data()) return known_[slot].sum;
    int64_t sum = 0;
    for (const ir::Term& term : terms) {
      int64_t value = term.coefficient;
      for (const ir::Atom& atom : term.atoms) {
        value = checkedMultiply(value, atom.kind == ir::Atom::Kind::Symbol
                                           ? symbols_[atom.symbol]
                                           : applyAtom(atom.kind, (*this)(atom.a), (*this)(atom.b)));
      }
      sum = checkedAdd(sum, value);
    }
    known_[slot] = {terms.data(), sum};
    return sum;
  }

  struct Known {
    const ir::Term* terms = nullptr;
    int64_t sum = 0;
  };
  static constexpr int kSlotBits = 6;

  std::span<const int64_t> symbols_;
  std::array<Known, 1 << kSlotBits> known_;
};

}  // namespace willow::runtime
