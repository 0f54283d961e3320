// Adding nodes to a graph in few words.
#pragma once

#include "willow/ir/graph.hpp"
#include "willow/ir/ops.hpp"

namespace willow::ir {

/// Adds nodes at one place in a graph, all with one origin.
class Editor {
 public:
  /// Nodes go before `position`, or last if that is null.
  explicit Editor(Graph& graph, Origin origin = {}, const Node* position = nullptr)
      : graph_(graph), origin_(std::move(origin)), position_(position) {}

  Graph& graph() const { return graph_; }
  Symbols& symbols() const { return graph_.symbols(); }

  Node& addNode(const Op& op, std::vector<Value*> inputs, Attributes attributes = {});
  /// The same, for an op with one result.
  Value* add(const Op& op, std::vector<Value*> inputs, Attributes attributes = {});

  Value* constant(RecipePtr recipe);
  Value* constant(Tensor tensor);
  /// A constant with no axes.
  Value* scalar(DataType type, double value);
  /// One value, repeated.
  Value* filled(DataType type, double value, Dims shape);

  // These return x itself where there is nothing to do.
  Value* cast(Value* x, DataType type);
  Value* reshape(Value* x, Dims shape);
  Value* transpose(Value* x, Ints permutation);
  Value* expand(Value* x, Dims shape);
  /// `count` elements from `start` along one axis.
  Value* slice(Value* x, int64_t axis, const Dim& start, const Dim& count);
  /// Swaps the last two axes.
  Value* transposeMatrix(Value* x);
  /// Reshapes x[C] to broadcast along axis 1 of a tensor of that rank.
  Value* perChannel(Value* x, int rank);

 private:
  Graph& graph_;
  Origin origin_;
  const Node* position_;
};

/// 0, 1, …, rank − 1.
Ints identityPermutation(int64_t rank);
Ints inversePermutation(const Ints& permutation);

/// `values[permutation[i]]` for each i.
template <class Values>
Values permuted(const Values& values, const Ints& permutation) {
  Values result;
  for (const int64_t axis : permutation) result.push_back(values[axis]);
  return result;
}

}  // namespace willow::ir
