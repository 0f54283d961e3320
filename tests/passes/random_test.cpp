// Random graphs of the ops that the passes move, merge and fold, which meet in orders that no one thought of.
#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <random>

#include "passes/checks.hpp"
#include "willow/ir/editor.hpp"
#include "willow/ir/printer.hpp"

namespace willow::test {
using namespace ir;
namespace {

/// It computes in double, so regrouping changes next to nothing.
class RandomGraph {
 public:
  explicit RandomGraph(int seed) : random_(seed) {
    constexpr int kNodes = 12;
    const Dim batch = seed % 2 == 0 ? 2 : graph_.symbols().add({.example = 1});
    values_ = {graph_.addInput("x", {kType, {batch, 2, 3, 2}})};
    for (int i = 0; i < kNodes; ++i) values_.push_back(step(below(4) == 0 ? anyValue() : values_.back()));
    graph_.addOutput("y", values_.back());
    if (below(2) == 0) graph_.addOutput("z", anyValue());
  }

  Graph take() { return std::move(graph_); }

 private:
  static constexpr DataType kType = DataType::DOUBLE;

  int64_t below(int64_t count) { return static_cast<int64_t>(random_() % count); }
  Value* anyValue() { return values_[below(std::ssize(values_))]; }

  Value* constant(const Dims& shape) {
    Tensor tensor(kType, examples(shape));
    for (double& element : tensor.values<double>()) element = static_cast<double>(below(7) - 2) / 2;
    return editor_.constant(tensor);
  }

  /// An earlier value that broadcasts to x, or a constant that does.
  Value* partnerOf(const Value* x) {
    const auto fits = [](const Dim& size, const Dim& full) { return size == 1 || size == full; };
    const Dims& full = x->shape();
    Value* other = anyValue();
    if (other->rank() <= x->rank() && std::equal(other->shape().rbegin(), other->shape().rend(), full.rbegin(), fits)) {
      return other;
    }
    Dims shape(full.begin() + below(x->rank() + 1), full.end());
    for (Dim& size : shape) size = size.isConstant() && below(2) == 0 ? size : 1;
    return constant(shape);
  }

  Dims regrouped(Dims shape) {
    const auto axis = shape.begin() + below(std::ssize(shape));
    if (below(3) == 0) {
      std::ranges::rotate(shape, axis);
    } else if (axis != shape.begin() && below(2) == 0) {
      axis[-1] = axis[-1] * *axis;
      shape.erase(axis);
    } else if (shape.size() < 6) {
      shape.insert(axis, 1);
    }
    return shape;
  }

  Value* moved(Value* x, int64_t axis) {
    const Dim& size = x->shape()[axis];
    Dims amounts(x->rank()), shape = x->shape();
    Ints permutation = identityPermutation(x->rank());
    switch (below(8)) {
      case 0: return editor_.add(op::Concat, {x, editor_.expand(partnerOf(x), shape)}, {key::axis(axis)});
      case 1: return size.example() > 1 && size.isConstant() ? editor_.slice(x, axis, below(2), size - 1) : x;
      case 2:
        amounts[axis] = 1;
        return editor_.add(op::Pad, {x, editor_.scalar(kType, static_cast<double>(below(2)))},
                           {key::before(amounts), key::after(Dims(x->rank())), key::padMode(PadMode::Constant)});
      case 3: shape[axis] = size == 1 ? 2 : size; return editor_.expand(x, shape);
      case 4:
      case 5: return editor_.reshape(x, regrouped(shape));
      default: std::ranges::shuffle(permutation, random_); return editor_.transpose(x, permutation);
    }
  }

  Value* layer(Value* x) {
    const Dim filters = 1 + below(3);
    if (x->rank() == 4 && x->shape()[1].isConstant()) {
      const Attributes attributes{key::strides({1, 1}), key::dilations({1, 1}), key::before({1, 0}), key::after({0, 0}),
                                  key::groups(1)};
      return editor_.add(op::Conv, {x, constant({filters, x->shape()[1], 2, 1}), constant({filters})}, attributes);
    }
    if (x->rank() < 2 || !x->shape().back().isConstant()) return x;
    return editor_.add(op::MatMul, {x, constant({x->shape().back(), filters})});
  }

  Value* step(Value* x) {
    const Op* binary[] = {&op::Add, &op::Add, &op::Sub, &op::Mul, &op::Min, &op::Max};
    const int64_t axis = below(x->rank());
    switch (below(10)) {
      case 0: return editor_.add(below(2) == 0 ? op::Relu : op::Neg, {x});
      case 1: return editor_.add(op::Reduce, {x}, {key::axes({axis}), key::reduction(Reduction::Sum)});
      case 2: return layer(x);
      case 3:
      case 4:
      case 5: {
        std::vector<Value*> inputs{x, partnerOf(x)};
        std::ranges::shuffle(inputs, random_);
        return editor_.add(*binary[below(std::ssize(binary))], inputs);
      }
      default: return moved(x, axis);
    }
  }

  std::mt19937 random_;
  Graph graph_;
  Editor editor_{graph_};
  std::vector<Value*> values_;
};

}  // namespace

BOOST_AUTO_TEST_CASE(randomGraphsKeepTheirResults) {
  constexpr int kGraphs = 2000;
  for (int seed = 0; seed < kGraphs; ++seed) {
    const Graph original = RandomGraph(seed).take();
    BOOST_TEST_INFO_SCOPE("seed " << seed << ": " << toString(original));
    Graph graph = RandomGraph(seed).take();
    checkOptimizing(original, graph);
  }
}

}  // namespace willow::test
