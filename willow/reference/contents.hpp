// The elements of small integer and bool values, as dimensions: shape arithmetic carried out at compile time.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "willow/ir/graph.hpp"

namespace willow::reference {

/// The most elements that are followed one by one. The longest real use is Pad's two amounts for each axis.
inline constexpr int64_t kMaxContents = 64;

/// Finds what holds on every run, and adds no guard. Answers are remembered by address, so erase no node while one of
/// these is in use. Adding nodes and replacing uses is fine.
class ProvenContents {
 public:
  /// The elements in row-major order, bools as 0 and 1. Absent unless the value holds integers or bools, has a constant
  /// shape of at most kMaxContents elements, and provably follows from constants and sizes.
  std::optional<ir::Dims> dimsOf(const ir::Value& value);

 private:
  std::unordered_map<const ir::Value*, std::optional<ir::Dims>> known_;
};

/// Finds whatever follows from constants, sizes and small graph inputs, at the price of guards. It stays symbolic as
/// far as it can, observes the integers that would differ from run to run, and ties the rest to the example. Answers
/// are remembered by address, as in ProvenContents.
class GuardedContents {
 public:
  struct FedInput {
    /// Among the main graph's inputs.
    int position = 0;
    Tensor values;
  };
  /// Gives the example of an input of the main graph, or throws.
  using ReadInput = std::function<FedInput(const ir::Value& input)>;

  /// Makes symbols of the elements of a value of the main graph, with that guess at their examples if there is one.
  using Observe = std::function<ir::Dims(const ir::Value& value, std::optional<int64_t> guess)>;

  GuardedContents(const ir::Graph& main, ReadInput readInput, Observe observe = nullptr)
      : main_(main), symbols_(main.symbols()), readInput_(std::move(readInput)), observe_(std::move(observe)) {}

  /// Says that the input of a subgraph stands for a value of the graph around it.
  void capture(const ir::Value& inner, const ir::Value& outer) { captured_[&inner] = &outer; }
  /// Says that the input of a loop's body differs from turn to turn.
  void carry(const ir::Value& inner) { carried_.insert(&inner); }

  /// Drops the answers so far, for a caller who takes back the guards that they rest on.
  void forget() { known_.clear(); }

  /// Whether no input's elements, and no loop, bear on the value.
  bool followsFromSizes(const ir::Value& value) const;
  /// Whether no carried value bears on it, and no input of more than kMaxContents elements.
  bool canFollow(const ir::Value& value) const { return obstacleBehind(value) == nullptr; }

  /// Observes a value that depends on data. Those below do so too, for the integers that a large input decides.
  ir::Dims observe(const ir::Value& value, std::optional<int64_t> guess);

  /// The elements of a value of integers or bools, in row-major order.
  ir::Dims dimsOf(const ir::Value& value);
  /// The same for any type, but absent unless the elements are whole and follow from the symbols without rounding.
  std::optional<ir::Dims> wholeNumbersOf(const ir::Value& value);
  /// The elements of any value, tied to the example.
  Tensor tensorOf(const ir::Value& value);

 private:
  std::vector<const ir::Value*> sourcesOf(const ir::Value& value) const;
  std::vector<const ir::Value*> allBehind(const ir::Value& value) const;
  bool isUncapturedInput(const ir::Value& value) const { return !value.producer() && !captured_.contains(&value); }
  const ir::Value* obstacleBehind(const ir::Value& value) const;
  bool isInMainGraph(const ir::Value& value) const;
  bool isWorthObserving(const ir::Value& value) const;
  void follow(const ir::Value& value);
  std::optional<ir::Dims> derive(const ir::Value& value);
  ir::Dims symbolsFor(const FedInput& input);
  Tensor specialize(const ir::Value& value);
  Tensor specializeStep(const ir::Value& value, std::span<const Tensor> sources);
  const ir::Dims* knownIntegers(const ir::Value& value) const;

  const ir::Graph& main_;
  ir::Symbols& symbols_;
  ReadInput readInput_;
  Observe observe_;
  std::unordered_map<const ir::Value*, const ir::Value*> captured_;
  std::unordered_set<const ir::Value*> carried_;
  std::unordered_map<const ir::Value*, std::optional<ir::Dims>> known_;
};

}  // namespace willow::reference
