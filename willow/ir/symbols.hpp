// The symbols of one graph: where each gets its value, and the guards that compiling has put on them.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "willow/error.hpp"
#include "willow/ir/dim.hpp"

namespace willow::ir {

struct Symbol {
  enum class Source : uint8_t {
    /// The size of axis `index` of a graph input.
    InputSize,
    /// Element `index` of a graph input, as `symbolValue` reads it.
    InputElement,
    /// Element `index` of the graph's output `input`, which has no name. It is known only once a run has got that far.
    Observed,
    /// The room that a stream's state has to grow along axis `index`, and 0 outside a stream. Only strides have it.
    Capacity,
    /// Says which band of a picture some steps work on. The executor sets it.
    Band,
  };

  Source source = Source::InputSize;
  /// A position among the main graph's inputs.
  int input = 0;
  int64_t index = 0;
  int64_t example = 0;
};

/// A condition that a run's symbols must meet for the compiled graph to be right.
struct Guard {
  /// `Lowest` is for the one value that cannot be subtracted: the least int64, which is also the bits of -0.0.
  enum class Test : uint8_t { Zero, NonZero, NonNegative, Lowest };

  Test test = Test::Zero;
  Dim dim;

  bool holds(int64_t value) const;
  bool operator==(const Guard&) const = default;
};

std::vector<int64_t> examplesOf(const std::vector<Symbol>& symbols);

/// Each question is proved if it can be. If not, the examples answer it, and a guard records the answer.
class Symbols {
 public:
  /// The symbol with that source and position, which is made if it is new.
  Dim add(const Symbol& symbol);

  bool equal(const Dim& a, const Dim& b);
  bool lessOrEqual(const Dim& a, const Dim& b);
  /// Ties the graph to the example's value.
  int64_t specialize(const Dim& dim);

  /// The shape that two broadcast to, by NumPy's rule. Throws if they do not.
  Dims broadcast(const Dims& a, const Dims& b);

  /// Returns the guards, and forgets them.
  std::vector<Guard> takeGuards() { return std::exchange(guards_, {}); }

  const std::vector<Symbol>& all() const { return symbols_; }
  const std::vector<Guard>& guards() const { return guards_; }

 private:
  void record(Guard::Test test, const Dim& dim);

  std::vector<Symbol> symbols_;
  std::vector<Guard> guards_;
};

}  // namespace willow::ir
