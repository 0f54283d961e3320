// The graph: nodes in an order in which they can run, and the values between them.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "willow/ir/op.hpp"
#include "willow/support/extents.hpp"

namespace willow::ir {

class Node;

/// A graph input, or one result of a node.
class Value {
 public:
  Value(Type type, Node* node) : type_(std::move(type)), node_(node) {}

  const Type& type() const { return type_; }
  DataType element() const { return type_.element; }
  const Dims& shape() const { return type_.shape; }
  int rank() const { return type_.rank(); }

  /// Null for a graph input.
  Node* producer() const { return node_; }
  /// Null unless the producer is that op.
  Node* producer(const Op& op) const;
  /// A node appears once for each operand that is this value.
  const std::vector<Node*>& users() const { return users_; }
  bool isGraphOutput() const { return outputCount_ > 0; }
  /// The one node that reads this value, if nothing else does and it is not a graph output. Otherwise null.
  Node* soleUser() const;

  /// Null unless the producer is a Constant.
  RecipePtr recipe() const;
  /// The number in a constant of one element, whatever its rank, unless that is variable.
  std::optional<double> scalar() const;

  /// The name in the source model, or empty.
  std::string name;

 private:
  friend class Graph;

  Type type_;
  Node* node_;
  std::vector<Node*> users_;
  /// Which operand of each user this is.
  SmallVector<int, 2> operands_;
  int outputCount_ = 0;
};

/// Where a node came from, and where its author placed it. Rewrites carry it to the nodes that they make.
struct Origin {
  /// The source nodes that this one stands for.
  std::vector<std::string> names;
  std::optional<int64_t> chip;
  std::optional<int64_t> pipelineStage;

  /// Adds the other's names, and its placement if this has none.
  void merge(const Origin& other);
  /// For errors: "node 'a'", or "nodes 'a', 'b'".
  std::string describe() const;
};

/// An op applied to values. Its op, attributes and result types never change: a rewrite makes a new node.
class Node {
 public:
  const Op& op() const { return *op_; }
  bool is(const Op& op) const { return op_ == &op; }
  const Attributes& attributes() const { return attributes_; }
  template <class T>
  decltype(auto) operator[](Key<T> key) const {
    return attributes_[key];
  }

  const std::vector<Value*>& inputs() const { return inputs_; }
  Value* input(size_t index) const { return inputs_.at(index); }
  size_t outputCount() const { return outputs_.size(); }
  Value* output(size_t index = 0) const { return outputs_.at(index).get(); }
  std::vector<Value*> outputs() const;
  /// Whether anything reads a result.
  bool isUsed() const;

  Origin origin;

 private:
  friend class Graph;

  const Op* op_ = nullptr;
  Attributes attributes_;
  std::vector<Value*> inputs_;
  /// Where this node is among the users of each input, so that no edit has to search a wide node or a popular value.
  SmallVector<int, 4> places_;
  std::vector<std::unique_ptr<Value>> outputs_;
  std::list<Node>::iterator position_;
};

struct GraphOutput {
  std::string name;
  Value* value;
};

class Graph {
 public:
  /// A subgraph shares the symbols of the graph that holds it.
  explicit Graph(std::shared_ptr<Symbols> symbols = std::make_shared<Symbols>()) : symbols_(std::move(symbols)) {}
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;

  Symbols& symbols() const { return *symbols_; }
  const std::shared_ptr<Symbols>& sharedSymbols() const { return symbols_; }

  Value* addInput(std::string name, Type type);
  void addOutput(std::string name, Value* value);
  std::vector<Value*> inputs() const;
  const std::vector<GraphOutput>& outputs() const { return outputs_; }

  /// Producers come before their users. Adding or erasing a node leaves the others where they are.
  std::list<Node>& nodes() { return nodes_; }
  const std::list<Node>& nodes() const { return nodes_; }

  /// Checks the node by its op's shape rule, and puts it before `position`, or last if that is null.
  Node& insert(const Node* position, const Op& op, std::vector<Value*> inputs, Attributes attributes, Origin origin);
  /// Points the users of `from`, graph outputs too, at `to`, which must have the same type on every run that the
  /// guards let through. `to` takes the name of `from` if it has none.
  void replaceUses(Value* from, Value* to);
  /// Removes a node whose results nothing reads.
  void erase(Node& node);
  /// Puts the nodes in another order, which must hold each once.
  void reorder(const std::vector<Node*>& order);

 private:
  static void link(Node& node, int operand, Value* value);

  std::shared_ptr<Symbols> symbols_;
  std::vector<std::unique_ptr<Value>> inputs_;
  std::list<Node> nodes_;
  std::vector<GraphOutput> outputs_;
};

/// The graphs in a node's attributes.
std::vector<Graph*> subgraphsOf(const Node& node);

}  // namespace willow::ir
