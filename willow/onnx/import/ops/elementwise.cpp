// Math, comparisons, logic and conversions, element by element.
#include <limits>

#include "willow/ir/bit_cast.hpp"
#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/quantization.hpp"

namespace willow::importer {
namespace {

template <const ir::Op& Op>
Value* direct(NodeReader& node) {
  return node.add(Op, node.inputs());
}

/// Before opset 7 the second operand broadcasts only on request, and `axis` says where its first axis lies.
Values binaryOperands(NodeReader& node) {
  Value* a = node.input(0);
  Value* b = node.input(1);
  if (node.opset() >= 7 || !node.flag("broadcast")) return {a, b};
  if (node.has("axis")) {
    Dims shape = b->shape();
    shape.resize(std::max<int64_t>(b->rank(), a->rank() - axisWithin(node.integer("axis"), a->rank())), 1);
    b = node.reshape(b, shape);
  }
  return {a, b};
}

template <const ir::Op& Op>
Value* binary(NodeReader& node) {
  return node.add(Op, binaryOperands(node));
}

template <const ir::Op& Op>
Value* swapped(NodeReader& node) {
  const Values operands = binaryOperands(node);
  return node.add(Op, {operands[1], operands[0]});
}

template <const ir::Op& Op>
Value* variadic(NodeReader& node) {
  Value* result = nullptr;
  for (Value* input : node.inputs()) result = result ? node.add(Op, {result, input}) : input;
  return result;
}

Value* mean(NodeReader& node) {
  Value* sum = nullptr;
  for (Value* input : node.inputs()) sum = sum ? node.add(op::Add, {sum, node.widened(input)}) : node.widened(input);
  Value* count = node.like(sum, static_cast<double>(node.inputs().size()));
  return node.cast(node.add(op::Div, {sum, count}), node.input()->element());
}

Value* mod(NodeReader& node) { return node.add(node.flag("fmod") ? op::Fmod : op::Mod, node.inputs()); }

Value* bitShift(NodeReader& node) {
  const bool left = node.choice<bool>("direction", {{"LEFT", true}, {"RIGHT", false}});
  return node.add(left ? op::ShiftLeft : op::ShiftRight, node.inputs());
}

Value* isNaN(NodeReader& node) { return node.add(op::Not, {node.add(op::Equal, {node.input(), node.input()})}); }

Value* isInf(NodeReader& node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Value* x = node.input();
  const bool positive = node.flag("detect_positive");
  const bool negative = node.flag("detect_negative");
  if (!positive && !negative) return node.filled(DataType::BOOL, 0, x->shape());
  return node.add(op::Equal,
                  {positive && negative ? node.add(op::Abs, {x}) : x, node.like(x, positive ? kInfinity : -kInfinity)});
}

Value* clip(NodeReader& node) {
  Value* x = node.input();
  const auto bound = [&](std::string_view name, size_t index) -> Value* {
    // The attributes default to the ends of float32's finite range.
    if (node.opset() < 11) return node.like(x, node.real(name));
    return node.optionalInput(index) ? node.asScalar(node.input(index)) : nullptr;
  };
  Value* low = bound("min", 1);
  Value* high = bound("max", 2);
  if (low && high) return node.add(op::Clip, {x, low, high});
  if (low) return node.add(op::Max, {x, low});
  return high ? node.add(op::Min, {x, high}) : x;
}

Value* cast(NodeReader& node) { return converted(node, node.input(), node.type("to")); }
Value* castLike(NodeReader& node) { return converted(node, node.input(0), node.input(1)->element()); }
Value* identity(NodeReader& node) { return node.input(); }

Value* bitCast(NodeReader& node) {
  if (ir::isNarrow(node.input()->element()) || ir::isNarrow(node.type("to"))) unsupported("a narrow type");
  // A bool holds only 0 or 1.
  if (node.type("to") == DataType::BOOL && bitsOf(node.input()->element()) == 8)
    return node.cast(node.input(), DataType::BOOL);
  return node.add(op::BitCast, {node.input()}, {key::type(node.type("to"))});
}

constexpr Lowering kLowerings[] = {
    {"Abs", direct<op::Abs>},
    {"Acos", direct<op::Acos>},
    {"Acosh", direct<op::Acosh>},
    {"Asin", direct<op::Asin>},
    {"Asinh", direct<op::Asinh>},
    {"Atan", direct<op::Atan>},
    {"Atanh", direct<op::Atanh>},
    {"BitCast", bitCast},
    {"Ceil", direct<op::Ceil>},
    {"Cos", direct<op::Cos>},
    {"Cosh", direct<op::Cosh>},
    {"Erf", direct<op::Erf>},
    {"Exp", direct<op::Exp>},
    {"Floor", direct<op::Floor>},
    {"Log", direct<op::Log>},
    {"Neg", direct<op::Neg>},
    {"Reciprocal", direct<op::Reciprocal>},
    {"Round", direct<op::Round>},
    {"Sign", direct<op::Sign>},
    {"Sin", direct<op::Sin>},
    {"Sinh", direct<op::Sinh>},
    {"Sqrt", direct<op::Sqrt>},
    {"Tan", direct<op::Tan>},
    {"Tanh", direct<op::Tanh>},

    {"Add", binary<op::Add>},
    {"Sub", binary<op::Sub>},
    {"Mul", binary<op::Mul>},
    {"Div", binary<op::Div>},
    {"Pow", binary<op::Pow>},
    {"Mod", mod},
    {"Sum", variadic<op::Add>},
    {"Min", variadic<op::Min>},
    {"Max", variadic<op::Max>},
    {"Mean", mean},
    {"Clip", clip},

    {"Equal", binary<op::Equal>},
    {"Less", binary<op::Less>},
    {"LessOrEqual", binary<op::LessOrEqual>},
    {"Greater", swapped<op::Less>},
    {"GreaterOrEqual", swapped<op::LessOrEqual>},
    {"IsNaN", isNaN},
    {"IsInf", isInf},
    {"Not", direct<op::Not>},
    {"And", binary<op::And>},
    {"Or", binary<op::Or>},
    {"Xor", binary<op::Xor>},
    {"Where", direct<op::Where>},

    {"BitwiseNot", direct<op::BitNot>},
    {"BitwiseAnd", direct<op::BitAnd>},
    {"BitwiseOr", direct<op::BitOr>},
    {"BitwiseXor", direct<op::BitXor>},
    {"BitShift", bitShift},

    {"Cast", cast},
    {"CastLike", castLike},
    {"Identity", identity},
};

}  // namespace

std::span<const Lowering> elementwiseLowerings() { return kLowerings; }

}  // namespace willow::importer
