// Activation functions.
#include "willow/onnx/import/lowerings.hpp"

namespace willow::importer {
namespace {

template <const ir::Op& Op>
Value* whole(NodeReader& node) {
  return node.add(Op, {node.input()});
}

/// For the activations that take several core ops.
template <Value* (*Function)(NodeReader&, Value*)>
Value* inSteps(NodeReader& node) {
  return node.cast(Function(node, node.widened(node.input())), node.input()->element());
}

Value* scaled(NodeReader& node, Value* x, double factor) {
  return factor == 1 ? x : node.add(op::Mul, {x, node.like(x, factor)});
}

Value* shifted(NodeReader& node, Value* x, double amount) { return node.add(op::Add, {x, node.like(x, amount)}); }

/// x < 0 ? alpha·(exp(exponent) − 1) : x
Value* exponentialBelowZero(NodeReader& node, Value* x, Value* exponent) {
  Value* below = scaled(node, node.add(op::Expm1, {exponent}), node.real("alpha"));
  return node.add(op::Where, {node.add(op::Less, {x, node.like(x, 0)}), below, x});
}

Value* elu(NodeReader& node, Value* x) { return exponentialBelowZero(node, x, x); }
Value* selu(NodeReader& node, Value* x) { return scaled(node, elu(node, x), node.real("gamma")); }

Value* celu(NodeReader& node, Value* x) {
  return exponentialBelowZero(node, x, node.add(op::Div, {x, node.like(x, node.real("alpha"))}));
}

Value* hardSigmoid(NodeReader& node, Value* x) {
  Value* line = shifted(node, scaled(node, x, node.real("alpha")), node.real("beta"));
  return node.add(op::Clip, {line, node.like(x, 0), node.like(x, 1)});
}

Value* softsign(NodeReader& node, Value* x) { return node.add(op::Div, {x, shifted(node, node.add(op::Abs, {x}), 1)}); }

Value* mish(NodeReader& node, Value* x) {
  return node.add(op::Mul, {x, node.add(op::Tanh, {node.add(op::Softplus, {x})})});
}

Value* swish(NodeReader& node, Value* x) {
  if (node.real("alpha") == 1) return node.add(op::Silu, {x});
  return node.add(op::Mul, {x, node.add(op::Sigmoid, {scaled(node, x, node.real("alpha"))})});
}

Value* thresholdedRelu(NodeReader& node, Value* x) {
  return node.add(op::Where, {node.add(op::Less, {node.like(x, node.real("alpha")), x}), x, node.like(x, 0)});
}

Value* shrink(NodeReader& node, Value* input) {
  // The attributes need not be whole numbers.
  Value* x = isFloat(input->element()) ? input : node.cast(input, DataType::DOUBLE);
  const double threshold = node.real("lambd");
  const double bias = node.real("bias");
  Value* upper =
      node.add(op::Where, {node.add(op::Less, {node.like(x, threshold), x}), shifted(node, x, -bias), node.like(x, 0)});
  return node.add(op::Where, {node.add(op::Less, {x, node.like(x, -threshold)}), shifted(node, x, bias), upper});
}

Value* leakyRelu(NodeReader& node, Value* x) { return node.add(op::PRelu, {x, node.like(x, node.real("alpha"))}); }

Value* pRelu(NodeReader& node) {
  Value* x = node.input(0);
  Value* slope = node.input(1);
  // Before opset 7 a vector holds one slope for each channel.
  if (node.opset() < 7 && slope->rank() == 1 && x->rank() > 2) slope = node.perChannel(slope, x->rank());
  return node.add(op::PRelu, {x, slope});
}

Value* gelu(NodeReader& node) {
  const bool approximate = node.choice<bool>("approximate", {{"none", false}, {"tanh", true}});
  return node.add(approximate ? op::GeluTanh : op::Gelu, {node.input()});
}

constexpr Lowering kLowerings[] = {
    {"Celu", inSteps<celu>},
    {"Elu", inSteps<elu>},
    {"Gelu", gelu},
    {"HardSigmoid", inSteps<hardSigmoid>},
    {"HardSwish", whole<op::HardSwish>},
    {"LeakyRelu", inSteps<leakyRelu>},
    {"Mish", inSteps<mish>},
    {"PRelu", pRelu},
    {"Relu", whole<op::Relu>},
    {"Selu", inSteps<selu>},
    {"Shrink", inSteps<shrink>},
    {"Sigmoid", whole<op::Sigmoid>},
    {"Softplus", whole<op::Softplus>},
    {"Softsign", inSteps<softsign>},
    {"Swish", inSteps<swish>},
    {"ThresholdedRelu", inSteps<thresholdedRelu>},
};

}  // namespace

std::span<const Lowering> activationLowerings() { return kLowerings; }

}  // namespace willow::importer
