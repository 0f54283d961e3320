// Einsum, as matrix products of pairs of operands, with transposes and sums around them.
#include <cctype>
#include <map>

#include "willow/onnx/import/lowerings.hpp"

namespace willow::importer {
namespace {

/// A letter's code, or for the axes under an ellipsis …, −2, −1.
using Labels = Ints;

struct Factor {
  Value* value;
  Labels labels;
};

bool holds(const Labels& labels, int64_t label) { return std::ranges::count(labels, label) > 0; }

Labels operator+(Labels a, const Labels& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Labels within(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int64_t label) { return !holds(others, label); });
  return labels;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int64_t label) { return holds(others, label); });
  return labels;
}

/// The labels of a term, whose ellipsis stands for that many axes.
Labels labelsOf(std::string_view term, int64_t elided) {
  Labels labels;
  const size_t ellipsis = term.find("...");
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      labels = labels + axesFrom(-elided, 0);
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(term[i]))) {
      labels.push_back(term[i]);
    } else {
      fail("the term '{}' may hold only letters and one ellipsis", term);
    }
  }
  return labels;
}

std::vector<Factor> factorsOf(NodeReader& node, std::string_view terms) {
  const Values inputs = node.inputs();
  if (std::ranges::count(terms, ',') + 1 != std::ssize(inputs)) {
    fail("'{}' does not have a term for each of {} inputs", terms, inputs.size());
  }
  std::vector<Factor> factors;
  for (Value* input : inputs) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(terms.size(), term.size() + 1));
    const Labels labels = labelsOf(term, input->rank() - std::ssize(labelsOf(term, 0)));
    if (std::ssize(labels) != input->rank()) fail("the term '{}' does not fit, since {}", term, describe(input));
    factors.push_back({node.widened(input), labels});
  }
  return factors;
}

/// Without a term, the result has the elided axes and then the letters that appear once, in order.
Labels resultLabels(const std::vector<Factor>& factors, std::optional<std::string_view> term) {
  Labels all;
  for (const Factor& factor : factors) all = all + factor.labels;
  std::ranges::sort(all);
  const int64_t elided = all.empty() ? 0 : std::max<int64_t>(-all.front(), 0);
  Labels labels = term ? labelsOf(*term, elided) : axesFrom(-elided, 0);
  for (const int64_t label : all) {
    if (!term && label > 0 && std::ranges::count(all, label) == 1) labels.push_back(label);
  }
  for (const int64_t label : labels) {
    if (!holds(all, label) || std::ranges::count(labels, label) > 1) {
      fail("the result's label '{}' must appear once there, and in an input", static_cast<char>(label));
    }
  }
  return labels;
}

class Contraction {
 public:
  Contraction(NodeReader& node, std::vector<Factor> factors, Labels result)
      : node_(node), factors_(std::move(factors)), result_(std::move(result)) {
    for (Factor& factor : factors_) {
      takeDiagonals(factor);
      for (size_t axis = 0; axis < factor.labels.size(); ++axis) {
        Dim& size = sizes_.try_emplace(factor.labels[axis], 1).first->second;
        size = node.symbols().broadcast({size}, {factor.value->shape()[axis]})[0];
      }
    }
    for (Factor& factor : factors_) dropBroadcastAxes(factor);
  }

  Value* result() {
    while (factors_.size() > 1) {
      const auto [i, j] = smallestPair();
      factors_[i] = multiplied(factors_[i], factors_[j], neededBeside(i, j));
      factors_.erase(factors_.begin() + j);
    }
    return arranged(summed(factors_[0], result_), result_);
  }

 private:
  Dims shapeOf(const Labels& labels) const {
    Dims shape;
    for (const int64_t label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  /// With the axes in that order, and size 1 for those that it lacks.
  Value* arranged(const Factor& factor, const Labels& labels) {
    Ints order;
    Dims shape;
    for (const int64_t label : labels) {
      const bool has = holds(factor.labels, label);
      if (has) order.push_back(std::ranges::find(factor.labels, label) - factor.labels.begin());
      shape.push_back(has ? sizes_.at(label) : 1);
    }
    return node_.reshape(node_.transpose(factor.value, order), shape);
  }

  /// A diagonal is every (n + 1)th element of two axes that are flattened into one.
  void takeDiagonals(Factor& factor) {
    auto& [value, labels] = factor;
    for (int64_t axis = 0; axis < std::ssize(labels);) {
      const int64_t twin = std::find(labels.begin() + axis + 1, labels.end(), labels[axis]) - labels.begin();
      if (twin == std::ssize(labels)) {
        ++axis;
        continue;
      }
      const Dim size = value->shape()[axis];
      if (!node_.symbols().equal(size, value->shape()[twin]))
        fail("a diagonal must be square, but {}", describe(value));
      const Ints others = without(axesFrom(0, value->rank()), {axis, twin});
      Dims shape = ir::permuted(value->shape(), others);
      shape.push_back(size * size);
      value = node_.reshape(node_.transpose(value, others + Ints{axis, twin}), shape);
      shape.back() = size;
      const Ints strides = Ints(others.size(), 1) + Ints{node_.symbols().specialize(size) + 1};
      value =
          node_.add(op::Slice, {value}, {key::starts(Dims(shape.size())), key::strides(strides), key::shape(shape)});
      labels = ir::permuted(labels, others + Ints{axis});
    }
  }

  void dropBroadcastAxes(Factor& factor) {
    Labels kept;
    for (size_t axis = 0; axis < factor.labels.size(); ++axis) {
      const int64_t label = factor.labels[axis];
      if (node_.symbols().equal(factor.value->shape()[axis], sizes_.at(label))) kept.push_back(label);
    }
    factor = {node_.reshape(factor.value, shapeOf(kept)), kept};
  }

  /// The labels that outlive the product of two factors.
  Labels neededBeside(int64_t i, int64_t j) const {
    Labels needed = result_;
    for (int64_t k = 0; k < std::ssize(factors_); ++k) {
      if (k != i && k != j) needed = needed + factors_[k].labels;
    }
    return needed;
  }

  /// The two factors whose product has the fewest elements.
  std::pair<int64_t, int64_t> smallestPair() const {
    std::map<double, std::pair<int64_t, int64_t>> bySize;
    for (int64_t j = 1; j < std::ssize(factors_); ++j) {
      for (int64_t i = 0; i < j; ++i) {
        const Labels &a = factors_[i].labels, &b = factors_[j].labels;
        double elements = 1;
        for (const Dim& size : shapeOf(within(a + without(b, a), neededBeside(i, j)))) {
          elements *= static_cast<double>(size.example());
        }
        bySize.try_emplace(elements, i, j);
      }
    }
    return bySize.begin()->second;
  }

  Factor summed(const Factor& factor, const Labels& needed) {
    Ints axes;
    for (int64_t axis = 0; axis < std::ssize(factor.labels); ++axis) {
      if (!holds(needed, factor.labels[axis])) axes.push_back(axis);
    }
    const Labels kept = within(factor.labels, needed);
    return {node_.reshape(node_.reduce(factor.value, axes, ir::Reduction::Sum), shapeOf(kept)), kept};
  }

  Factor multiplied(const Factor& left, const Factor& right, const Labels& needed) {
    const Factor a = summed(left, needed + right.labels), b = summed(right, needed + left.labels);
    const Labels shared = within(a.labels, b.labels), batch = within(shared, needed), depth = without(shared, needed);
    const Labels rows = without(a.labels, shared), columns = without(b.labels, shared);
    if (depth.empty()) {
      const Labels labels = a.labels + columns;
      return {node_.add(op::Mul, {arranged(a, labels), arranged(b, labels)}), labels};
    }
    const auto matrices = [&](const Factor& factor, const Labels& down, const Labels& across) {
      Dims shape = shapeOf(batch);
      shape.insert(shape.end(), {ir::product(shapeOf(down)), ir::product(shapeOf(across))});
      return node_.reshape(arranged(factor, batch + down + across), shape);
    };
    const Labels labels = batch + rows + columns;
    Value* product = node_.add(op::MatMul, {matrices(a, rows, depth), matrices(b, depth, columns)});
    return {node_.reshape(product, shapeOf(labels)), labels};
  }

  NodeReader& node_;
  std::vector<Factor> factors_;
  Labels result_;
  std::map<int64_t, Dim> sizes_;
};

Value* einsum(NodeReader& node) {
  std::string text(node.text("equation"));
  std::erase(text, ' ');
  const std::string_view equation = text;
  const size_t arrow = equation.find("->");
  const std::vector<Factor> factors = factorsOf(node, equation.substr(0, arrow));
  const Labels labels =
      resultLabels(factors, arrow == std::string_view::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)));
  return node.cast(Contraction(node, factors, labels).result(), node.input()->element());
}

constexpr Lowering kLowerings[] = {{"Einsum", einsum}};

}  // namespace

std::span<const Lowering> einsumLowerings() { return kLowerings; }

}  // namespace willow::importer
