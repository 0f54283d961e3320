// Finds the activations of the form x·gate(x), however their constants and products are arranged.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "willow/passes/matching.hpp"
#include "willow/passes/passes.hpp"
#include "willow/passes/rewriter.hpp"

namespace willow::passes {
using namespace ir;
namespace {

/// The longest known spelling, of the cubic in Gelu's tanh form, is five ops deep.
constexpr int kDeepestExpression = 6;

/// The coefficients of 1, x, x² and x³.
using Cubic = std::array<double, 4>;

std::optional<Cubic> multiplied(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

/// `value` as a polynomial in x, if sums and products of x and scalar constants make it one.
std::optional<Cubic> asCubic(const Value* value, const Value* x, int depth = kDeepestExpression) {
  if (value == x) return Cubic{0, 1};
  if (const std::optional<double> constant = value->scalar()) return Cubic{*constant};
  const Node* node = value->producer();
  if (!node || depth == 0 || !(node->is(op::Add) || node->is(op::Mul) || node->is(op::Div))) return std::nullopt;
  std::optional<Cubic> a = asCubic(node->input(0), x, depth - 1);
  const std::optional<Cubic> b = a ? asCubic(node->input(1), x, depth - 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (node->is(op::Mul)) return multiplied(*a, *b);
  if (node->is(op::Div)) return node->input(1)->scalar() ? multiplied(*a, {1 / (*b)[0]}) : std::nullopt;
  std::ranges::transform(*a, *b, a->begin(), std::plus());
  return a;
}

/// x·outer(function(inner(x))).
struct Gated {
  const Node* function;
  Cubic outer, inner;

  bool is(const Op& op, const Cubic& idealOuter, const Cubic& idealInner) const {
    const auto close = [&](double a, double b) { return approximates(a, b, function->output()->element()); };
    return function->is(op) && std::ranges::equal(outer, idealOuter, close) &&
           std::ranges::equal(inner, idealInner, close);
  }
};

std::optional<Gated> asGated(const Value* x, const Value* gate, double factor) {
  const Node* function = gate->producer();
  for (int depth = 0; function && depth < kDeepestExpression; ++depth) {
    if (function->inputs().size() != 2 || !function->input(1)->scalar()) break;
    function = function->input(0)->producer();
  }
  if (!function || function->op().kind != OpKind::Elementwise) return std::nullopt;
  const std::optional<Cubic> outer = asCubic(gate, function->output()), inner = asCubic(function->input(0), x);
  if (!outer || !inner) return std::nullopt;
  return Gated{function, *multiplied(*outer, {factor}), *inner};
}

const Op* activationFor(const Gated& gated) {
  constexpr double kTanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  if (gated.is(op::Erf, {0.5, 0.5}, {0, 1 / std::numbers::sqrt2})) return &op::Gelu;
  if (gated.is(op::Tanh, {0.5, 0.5}, {0, kTanhSlope, 0, kTanhSlope * 0.044715})) return &op::GeluTanh;
  if (gated.is(op::Sigmoid, {0, 1}, {0, 1})) return &op::Silu;
  if (!gated.function->is(op::Clip) || gated.function->input(1)->scalar() != 0) return nullptr;
  // The ramp rises to 1 in a HardSigmoid, and to 6 in a Relu6.
  const double top = gated.function->input(2)->scalar().value_or(0);
  return top > 0 && gated.is(op::Clip, {0, 1 / top}, {top / 2, top / 6}) ? &op::HardSwish : nullptr;
}

bool recognizeGate(Rewriter& rewriter, Node& node) {
  if ((!node.is(op::Mul) && !node.is(op::Div)) || !isFloat(node.output()->element())) return false;
  const Scaled whole = withoutScale(node.output());
  const Node* product = whole.value->producer(op::Mul);
  if (!product) return false;
  for (const auto& [factor, gate] : bothOrders(*product)) {
    // The factor is x, which may itself be a scaled value, or a multiple of x.
    for (const Scaled& x : {Scaled{factor}, withoutScale(factor)}) {
      const std::optional<Gated> gated = asGated(x.value, gate, whole.factor * x.factor);
      const Op* activation = gated ? activationFor(*gated) : nullptr;
      // A scalar of a higher rank adds axes.
      if (!activation || x.value->rank() != node.output()->rank()) continue;
      return rewriter.replace(rewriter.add(*activation, {x.value}));
    }
  }
  return false;
}

}  // namespace

bool recognizeActivations(Graph& graph) { return applyPatterns(graph, {recognizeGate}); }

}  // namespace willow::passes
