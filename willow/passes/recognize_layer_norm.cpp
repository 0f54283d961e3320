// Finds LayerNorm as PyTorch, Keras and Flax spell it out.
//
// Statistics are followed through any reshapes. That is safe because only sizes that grow can disturb their order, and
// each is checked for its shape where it meets x again.
#include <algorithm>

#include "willow/passes/matching.hpp"
#include "willow/passes/passes.hpp"
#include "willow/passes/rewriter.hpp"

namespace willow::passes {
using namespace ir;
namespace {

/// The Reduce that makes `value` a mean, by itself or as a sum times one over the count. Null if there is none.
const Node* meanIn(Value* value) {
  const Scaled scaled = withoutScale(beforeReshapes(value));
  const Node* reduce = beforeReshapes(scaled.value)->producer(op::Reduce);
  if (!reduce) return nullptr;
  if ((*reduce)[key::reduction] == Reduction::Mean) return scaled.factor == 1 ? reduce : nullptr;
  const std::optional<int64_t> count = product(permuted(reduce->input(0)->shape(), (*reduce)[key::axes])).constant();
  const bool averages = count && approximates(scaled.factor * static_cast<double>(*count), 1, value->element());
  return (*reduce)[key::reduction] == Reduction::Sum && averages ? reduce : nullptr;
}

/// For x − mean(x), the mean's Reduce. Otherwise null.
const Node* centringIn(const Value* value) {
  const Node* difference = value->producer(op::Sub);
  const Node* mean = difference ? meanIn(difference->input(1)) : nullptr;
  return mean && mean->input(0) == difference->input(0) && linesUpWith(difference->input(1), *mean) ? mean : nullptr;
}

bool isSameMean(const Node* a, const Node* b) {
  return a && b && a->input(0) == b->input(0) && (*a)[key::axes] == (*b)[key::axes];
}

/// For y·y, y. Otherwise null.
Value* squaredIn(const Value* value) {
  const Node* square = value->producer(op::Mul);
  return square && square->input(0) == square->input(1) ? square->input(0) : nullptr;
}

/// For the variance of x, the Reduce of x's mean. Otherwise null.
const Node* varianceIn(Value* value) {
  value = beforeReshapes(value);
  // Only rounding makes a variance negative.
  if (const Node* relu = value->producer(op::Relu)) value = beforeReshapes(relu->input(0));
  const Node* difference = value->producer(op::Sub);
  const Node* meanSquare = meanIn(difference ? difference->input(0) : value);
  Value* base = meanSquare ? squaredIn(meanSquare->input(0)) : nullptr;
  if (!base) return nullptr;

  // mean((x − mean(x))²)
  const Node* mean = centringIn(base);
  if (difference) {
    // mean(x²) − mean(x)²
    Value* subtracted = squaredIn(beforeReshapes(difference->input(1)));
    mean = subtracted ? meanIn(subtracted) : nullptr;
    if (mean && mean->input(0) != base) return nullptr;
  }
  return mean && (*mean)[key::axes] == (*meanSquare)[key::axes] ? mean : nullptr;
}

/// What multiplies the centred x: scale / √(variance + epsilon).
struct Gain {
  const Node* mean;
  double epsilon;
  /// Null for 1.
  Value* scale = nullptr;
};

/// Matches (variance + epsilon) to the power `exponent`, which is ±½.
std::optional<Gain> deviationIn(Value* statistic, double exponent) {
  const Node* root = beforeReshapes(statistic)->producer();
  if (root && root->is(op::Reciprocal)) {
    root = beforeReshapes(root->input(0))->producer();
    exponent = -exponent;
  }
  if (!root || !(root->is(op::Sqrt) ? exponent == 0.5 : root->is(op::Pow) && root->input(1)->scalar() == exponent)) {
    return std::nullopt;
  }
  const Node* sum = beforeReshapes(root->input(0))->producer(op::Add);
  const std::optional<double> epsilon = sum ? sum->input(1)->scalar() : 0;
  const Node* mean = epsilon ? varianceIn(sum ? sum->input(0) : root->input(0)) : nullptr;
  return mean && linesUpWith(statistic, *mean) ? std::optional(Gain{mean, *epsilon}) : std::nullopt;
}

std::optional<Gain> gainIn(Value* value) {
  if (const std::optional<Gain> gain = deviationIn(value, -0.5)) return gain;
  const Node* product = value->producer(op::Mul);
  if (!product) return std::nullopt;
  for (const auto& [inverse, scale] : bothOrders(*product)) {
    if (const std::optional<Gain> gain = deviationIn(inverse, -0.5)) return Gain{gain->mean, gain->epsilon, scale};
  }
  return std::nullopt;
}

/// Replaces the matched node by the norm, with its scale and bias as ops of their own for `absorbAffine` to judge.
bool replaceByNorm(Rewriter& rewriter, const Gain& gain, Value* bias = nullptr) {
  Value* x = gain.mean->input(0);
  const Ints& axes = (*gain.mean)[key::axes];
  if (axes.empty() || !isFloat(x->element())) return false;
  // LayerNorm takes an axis and all after it.
  const Dims& reduced = gain.mean->output()->shape();
  if (product(std::span(reduced).subspan(axes.front())) != 1) return false;

  Value* y = rewriter.add(op::LayerNorm, {x, rewriter.scalar(x->element(), 1), rewriter.scalar(x->element(), 0)},
                          {key::axis(axes.front()), key::epsilon(gain.epsilon)});
  if (gain.scale) y = rewriter.add(op::Mul, {y, gain.scale});
  return rewriter.replace(bias ? rewriter.add(op::Add, {y, bias}) : y);
}

// (x − mean) / deviation, and scale·(x − mean) / deviation.
bool recognizeQuotient(Rewriter& rewriter, Node& node) {
  const std::optional<Gain> gain = node.is(op::Div) ? deviationIn(node.input(1), 0.5) : std::nullopt;
  if (!gain) return false;
  if (isSameMean(centringIn(node.input(0)), gain->mean)) return replaceByNorm(rewriter, *gain);
  const Node* product = node.input(0)->producer(op::Mul);
  if (!product) return false;
  for (const auto& [centred, scale] : bothOrders(*product)) {
    if (isSameMean(centringIn(centred), gain->mean)) return replaceByNorm(rewriter, {gain->mean, gain->epsilon, scale});
  }
  return false;
}

// (x − mean)·gain.
bool recognizeProduct(Rewriter& rewriter, Node& node) {
  if (!node.is(op::Mul)) return false;
  for (const auto& [centred, factor] : bothOrders(node)) {
    const Node* mean = centringIn(centred);
    const std::optional<Gain> gain = mean ? gainIn(factor) : std::nullopt;
    if (gain && isSameMean(mean, gain->mean)) return replaceByNorm(rewriter, *gain);
  }
  return false;
}

/// For a product that has `factor` as one operand, the other. Otherwise null.
Value* cofactorIn(const Value* value, const Value* factor) {
  const Node* product = value->producer(op::Mul);
  if (!product || (product->input(0) != factor && product->input(1) != factor)) return nullptr;
  return product->input(product->input(0) == factor ? 1 : 0);
}

// x·gain + (bias − mean·gain).
bool recognizeSum(Rewriter& rewriter, Node& node) {
  if (!node.is(op::Add)) return false;
  for (const auto& [scaled, offset] : bothOrders(node)) {
    const Node *product = scaled->producer(op::Mul), *difference = offset->producer(op::Sub);
    if (!product || !difference) continue;
    for (const auto& [x, factor] : bothOrders(*product)) {
      const std::optional<Gain> gain = gainIn(factor);
      Value* mean = cofactorIn(difference->input(1), factor);
      if (!gain || !mean || gain->mean->input(0) != x) continue;
      // A scale from the data may be infinite, which gives NaN in this spelling and infinity in a norm.
      if (gain->scale && !isConstant(gain->scale)) continue;
      if (!isSameMean(meanIn(mean), gain->mean) || !linesUpWith(mean, *gain->mean)) continue;
      return replaceByNorm(rewriter, *gain, difference->input(0));
    }
  }
  return false;
}

// layerNorm(x, 1, 0)·scale → layerNorm(x, scale, 0), and layerNorm(x, scale, 0) + bias → layerNorm(x, scale, bias).
bool absorbAffine(Rewriter& rewriter, Node& node) {
  if (!node.is(op::Mul) && !node.is(op::Add)) return false;
  for (const auto& [normalised, operand] : bothOrders(node)) {
    const Node* norm = soleProducer(normalised, op::LayerNorm);
    if (!norm || operand == normalised || norm->input(2)->scalar() != 0) continue;
    if (node.is(op::Mul) && norm->input(1)->scalar() != 1) continue;
    // Kernels expect the same scale and bias for every row.
    Dims row = normalised->shape();
    std::fill_n(row.begin(), (*norm)[key::axis], 1);
    if (!fitsInto(rewriter.symbols(), operand->shape(), row)) continue;
    std::vector<Value*> inputs = norm->inputs();
    inputs[node.is(op::Mul) ? 1 : 2] = operand;
    return rewriter.replace(withInputs(rewriter, *norm, inputs));
  }
  return false;
}

}  // namespace

bool recognizeLayerNorm(Graph& graph) {
  return applyPatterns(graph, {recognizeQuotient, recognizeProduct, recognizeSum, absorbAffine});
}

}  // namespace willow::passes
