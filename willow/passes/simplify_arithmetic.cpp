// Identities and canonical forms of the elementwise ops.
#include <algorithm>
#include <cmath>
#include <limits>

#include "willow/passes/matching.hpp"
#include "willow/passes/simplify.hpp"

namespace willow::passes {
using namespace ir;
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool isOneOf(const Node& node, std::initializer_list<const Op*> ops) { return std::ranges::count(ops, &node.op()) > 0; }

/// Replaces a node by a value that lacks the axes which a dropped operand broadcast it to.
bool replaceBroadcast(Rewriter& rewriter, const Node& node, Value* value) {
  if (sameShape(rewriter.symbols(), value->shape(), node.output()->shape())) return rewriter.replace(value);
  return rewriter.replace(rewriter.expand(value, node.output()->shape()));
}

// op(expand(x), y) → op(x, y), expanded if it has to be.
bool dropExpand(Rewriter& rewriter, Node& node) {
  std::vector<Value*> inputs = node.inputs();
  for (Value*& input : inputs) {
    const Node* expand = input->producer(op::Expand);
    // Broadcasting a size that is 1 only by a guard might need another guard.
    if (expand && fitsInto(rewriter.symbols(), expand->input(0)->shape(), input->shape())) input = expand->input(0);
  }
  return inputs != node.inputs() && replaceBroadcast(rewriter, node, withInputs(rewriter, node, inputs));
}

// op(constant, x) → op(x, constant), so that other patterns look in one place.
bool moveConstantRight(Rewriter& rewriter, Node& node) {
  using namespace op;
  if (!isOneOf(node, {&Add, &Mul, &Min, &Max, &Equal, &And, &Or, &Xor, &BitAnd, &BitOr, &BitXor})) return false;
  if (!isConstant(node.input(0)) || isConstant(node.input(1))) return false;
  return rewriter.replace(withInputs(rewriter, node, {node.input(1), node.input(0)}));
}

bool isNeutral(const Node& node, double operand) {
  if (isOneOf(node, {&op::Mul, &op::Div, &op::Pow, &op::And})) return operand == 1;
  if (isOneOf(node, {&op::Or, &op::Xor})) return operand == 0;
  // Adding +0 or subtracting −0 would turn −0 into +0.
  if (node.is(op::Add)) return operand == 0 && (std::signbit(operand) || !isFloat(node.output()->element()));
  if (node.is(op::Sub)) return operand == 0 && !std::signbit(operand);
  return (node.is(op::Max) && operand == -kInfinity) || (node.is(op::Min) && operand == kInfinity);
}

/// Whether it and its reciprocal are both exact in every floating-point type.
bool isSmallPowerOfTwo(double value) {
  constexpr int kFloat16Range = 14;
  int exponent = 0;
  return std::abs(std::frexp(value, &exponent)) == 0.5 && std::abs(exponent - 1) <= kFloat16Range;
}

/// What `node` computes with less work, given that its second operand is `constant`. Null if nothing does.
Value* cheaperForm(Editor& editor, const Node& node, double constant) {
  Value* x = node.input(0);
  if (isNeutral(node, constant)) return x;
  if (node.is(op::Max) && constant == 0) return editor.add(op::Relu, {x});
  // Integer powers and quotients have their own rules for rounding and overflow.
  if (!isFloat(x->element())) return nullptr;
  if (node.is(op::Pow) && constant == 2) return editor.add(op::Mul, {x, x});
  if (node.is(op::Pow) && constant == 3) return editor.add(op::Mul, {editor.add(op::Mul, {x, x}), x});
  if (node.is(op::Pow) && constant == -1) return editor.add(op::Reciprocal, {x});
  if (node.is(op::Div) && isSmallPowerOfTwo(constant)) {
    return editor.add(op::Mul, {x, editor.scalar(x->element(), 1 / constant)});
  }
  return nullptr;
}

bool useScalarOperand(Rewriter& rewriter, Node& node) {
  if (node.inputs().size() != 2) return false;
  if (node.is(op::Div) && isFloat(node.output()->element()) && node.input(0)->scalar() == 1) {
    return replaceBroadcast(rewriter, node, rewriter.add(op::Reciprocal, {node.input(1)}));
  }
  const std::optional<double> constant = node.input(1)->scalar();
  Value* cheaper = constant ? cheaperForm(rewriter, node, *constant) : nullptr;
  return cheaper && replaceBroadcast(rewriter, node, cheaper);
}

// neg(neg(x)) → x, and relu(relu(x)) → relu(x).
bool dropRepeat(Rewriter& rewriter, Node& node) {
  const Node* first = node.input(0)->producer(node.op());
  if (!first) return false;
  if (isOneOf(node, {&op::Neg, &op::Not, &op::BitNot})) return rewriter.replace(first->input(0));
  return isOneOf(node, {&op::Relu, &op::Abs, &op::Ceil, &op::Floor, &op::Round}) && rewriter.replace(first->output());
}

/// The scalar that a Max or a Relu keeps its operand above.
std::optional<double> lowerLimit(const Node& node) {
  if (node.is(op::Relu)) return 0;
  return node.is(op::Max) ? node.input(1)->scalar() : std::nullopt;
}

// min(max(x, low), high) and max(min(x, high), low) → clip(x, low, high).
bool mergeLimits(Rewriter& rewriter, Node& node) {
  const Node* first = node.input(0)->producer();
  if (!first || (!node.is(op::Min) && !first->is(op::Min)) || !node.input(0)->soleUser()) return false;
  const Node &min = node.is(op::Min) ? node : *first, &max = node.is(op::Min) ? *first : node;
  const std::optional<double> low = lowerLimit(max), high = min.input(1)->scalar();
  // Where the limits cross, the one that is applied last wins.
  if (!low || !high || !(*low < *high)) return false;
  Value* lowValue = max.is(op::Relu) ? rewriter.scalar(node.output()->element(), 0) : max.input(1);
  return rewriter.replace(rewriter.add(op::Clip, {first->input(0), lowValue, min.input(1)}));
}

bool dropInfiniteLimit(Rewriter& rewriter, Node& node) {
  if (!node.is(op::Clip)) return false;
  Value *x = node.input(0), *low = node.input(1), *high = node.input(2);
  if (high->scalar() == kInfinity) return replaceBroadcast(rewriter, node, rewriter.add(op::Max, {x, low}));
  return low->scalar() == -kInfinity && replaceBroadcast(rewriter, node, rewriter.add(op::Min, {x, high}));
}

bool simplifyWhere(Rewriter& rewriter, Node& node) {
  if (!node.is(op::Where)) return false;
  if (const std::optional<double> condition = node.input(0)->scalar()) {
    return replaceBroadcast(rewriter, node, node.input(*condition != 0 ? 1 : 2));
  }
  const Node* negation = node.input(0)->producer(op::Not);
  return negation && rewriter.replace(rewriter.add(op::Where, {negation->input(0), node.input(2), node.input(1)}));
}

/// How many binary digits a type holds exactly.
int digitsOf(DataType type) {
  switch (type) {
    case DataType::BOOL: return 1;
    case DataType::BFLOAT16: return 8;
    case DataType::FLOAT16: return 11;
    case DataType::FLOAT: return std::numeric_limits<float>::digits;
    case DataType::DOUBLE: return std::numeric_limits<double>::digits;
    default: return bitsOf(type) - (isSignedInteger(type) ? 1 : 0);
  }
}

bool holdsEveryValue(DataType wide, DataType narrow) {
  if (wide == narrow) return true;
  // float16 has more digits than bfloat16, but less range.
  if (isFloat(narrow)) return isFloat(wide) && bitsOf(wide) > bitsOf(narrow);
  if (isSignedInteger(narrow) && !isSignedInteger(wide) && !isFloat(wide)) return false;
  return digitsOf(wide) >= digitsOf(narrow);
}

// cast(cast(x)) → cast(x).
bool mergeCasts(Rewriter& rewriter, Node& node) {
  if (!node.is(op::Cast)) return false;
  const DataType middle = node.input(0)->element(), last = node.output()->element();
  if (middle == last) return rewriter.replace(node.input(0));
  const Node* first = node.input(0)->producer(op::Cast);
  if (!first) return false;
  Value* x = first->input(0);
  // The first cast must not round, wrap or truncate.
  if (!holdsEveryValue(middle, x->element())) return false;
  // An integer that is out of range wraps, and a float does not.
  if (isInteger(x->element()) && isFloat(middle) && isInteger(last) && !holdsEveryValue(last, x->element()))
    return false;
  return rewriter.replace(rewriter.cast(x, last));
}

}  // namespace

bool simplifyArithmetic(Rewriter& rewriter, Node& node) {
  static constexpr std::array kPatterns{dropExpand,  moveConstantRight, useScalarOperand, dropRepeat,
                                        mergeLimits, dropInfiniteLimit, simplifyWhere,    mergeCasts};
  return node.op().kind == OpKind::Elementwise &&
         std::ranges::any_of(kPatterns, [&](auto* pattern) { return pattern(rewriter, node); });
}

}  // namespace willow::passes
