// ONNX Runtime's fusions of float ops, taken apart again: each target fuses in its own way.
#include "willow/onnx/import/contrib.hpp"

namespace willow::importer {
namespace {

using ir::Reduction;

Value* activated(NodeReader& node, Value* x, const ir::Floats& parameters) {
  const std::string_view name = node.text("activation");
  const auto parameter = [&](size_t index) {
    if (index >= parameters.size()) fail("activation_params has too few values for {}", name);
    return node.like(x, parameters[index]);
  };
  if (name.empty()) return x;
  if (name == "LeakyRelu") return node.add(op::PRelu, {x, parameter(0)});
  if (name == "Clip") return node.add(op::Clip, {x, parameter(0), parameter(1)});
  if (name == "HardSigmoid") {
    Value* line = node.add(op::Add, {node.add(op::Mul, {x, parameter(0)}), parameter(1)});
    return node.add(op::Clip, {line, node.like(x, 0), node.like(x, 1)});
  }
  return node.add(
      *node.choice<const ir::Op*>("activation", {{"Relu", &op::Relu}, {"Sigmoid", &op::Sigmoid}, {"Tanh", &op::Tanh}}),
      {x});
}

Value* fusedConv(NodeReader& node) {
  return activated(node, plusInput(node, loweringOf(windowLowerings(), "Conv")(node)[0], 3),
                   node.reals("activation_params"));
}

Value* fusedGemm(NodeReader& node) {
  return activated(node, loweringOf(matrixLowerings(), "Gemm")(node)[0],
                   {node.real("activation_alpha"), node.real("activation_beta")});
}

Value* fusedMatMul(NodeReader& node) {
  const auto operand = [&](size_t index, std::string_view batchFlag, std::string_view matrixFlag) {
    Value* x = node.input(index);
    if (node.flag(batchFlag)) {
      // The first axis holds the rows.
      requireRankAtLeast(x, 3);
      x = node.moveAxis(x, 0, x->rank() - 2);
    }
    return node.flag(matrixFlag) && x->rank() > 1 ? node.transposeMatrix(x) : x;
  };
  Value* product = matrixProduct(node, operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB"));
  if (!isFloat(product->element())) fail("it takes floating-point values, but {}", describe(node.input()));
  return node.add(op::Mul, {product, node.like(product, node.real("alpha"))});
}

template <const ir::Op& Op>
Value* biased(NodeReader& node) {
  return node.add(Op, {plusInput(node, node.input(), 1)});
}

Value* quickGelu(NodeReader& node) {
  Value* x = node.input();
  if (node.real("alpha") == 1) return node.add(op::Silu, {x});
  return node.add(op::Mul, {x, node.add(op::Sigmoid, {node.add(op::Mul, {x, node.like(x, node.real("alpha"))})})});
}

Value* layerNorm(NodeReader& node, Value* x, Value* scale, Value* bias) {
  return node.add(op::LayerNorm, {x, scale, bias ? bias : node.filled(x->element(), 0, scale->shape())},
                  {key::axis(x->rank() - 1), key::epsilon(node.real("epsilon"))});
}

/// x over its root mean square from `axis` on, times `scale`; and the reciprocal of that root.
Values rootMeanSquareNorm(NodeReader& node, Value* x, Value* scale, int64_t axis) {
  node.requireBroadcastsTo(scale, x->shape());
  x = node.widened(x);
  Value* mean = node.reduce(node.add(op::Mul, {x, x}), axesFrom(axis, x->rank()), Reduction::Mean);
  Value* root = node.add(op::Sqrt, {node.add(op::Add, {mean, node.like(x, node.real("epsilon"))})});
  Value* factor = node.add(op::Reciprocal, {root});
  Value* y = node.add(op::Mul, {node.add(op::Mul, {x, factor}), node.widened(scale)});
  return {node.cast(y, scale->element()), factor};
}

Values simplifiedLayerNorm(NodeReader& node) {
  Value* x = node.input();
  return rootMeanSquareNorm(node, x, node.input(1), axisWithin(node.integer("axis"), x->rank()));
}

Value* skipSum(NodeReader& node, size_t biasIndex) {
  requireRankAtLeast(node.input(), 2);
  node.input(1);
  return plusInput(node, plusInput(node, node.input(), biasIndex), 1);
}

Values skipLayerNorm(NodeReader& node) {
  Value* sum = skipSum(node, 4);
  return {layerNorm(node, sum, node.input(2), node.optionalInput(3)), nullptr, nullptr, sum};
}

Values skipSimplifiedLayerNorm(NodeReader& node) {
  Value* sum = skipSum(node, 3);
  return {rootMeanSquareNorm(node, sum, node.input(2), sum->rank() - 1)[0], nullptr, nullptr, sum};
}

}  // namespace

Values embedLayerNorm(NodeReader& node) {
  Value* ids = node.input(0);
  if (ids->rank() != 2) fail("it takes ids of [batch, length], but {}", describe(ids));
  const auto rows = [&](size_t table, Value* indices) {
    node.requireBroadcastsTo(indices, ids->shape());
    if (node.input(table)->rank() != 2) fail("an embedding is a matrix, but {}", describe(node.input(table)));
    return node.add(op::Gather, {node.input(table), indices}, {key::axis(0)});
  };
  Value* positions = node.optionalInput(8) ? node.input(8) : node.positions(ids->shape()[1], 0, 1);
  Value* sum = node.add(op::Add, {rows(2, ids), rows(3, positions)});
  if (node.optionalInput(1) || node.optionalInput(4)) sum = node.add(op::Add, {sum, rows(4, node.input(1))});

  const Dims batch{ids->shape()[0]};
  Value* lengths = node.filled(DataType::INT32, 0, batch);
  if (Value* mask = node.optionalInput(7)) {
    Value* kept = node.add(op::Equal, {node.withShape(mask, ids->shape()), node.like(mask, 1)});
    lengths = node.reshape(node.reduce(node.cast(kept, DataType::INT32), {1}, Reduction::Sum), batch);
  }
  return {layerNorm(node, sum, node.input(5), node.input(6)), lengths, sum};
}

std::vector<ContribOp> contribFusedOps() {
  const SourceAttribute epsilon = realOption("epsilon", 1e-12);
  return {
      {{"FusedConv", fusedConv},
       4,
       windowOptions(
           {integerOption("group", 1), textOption("activation", ""), {"activation_params", 0, ir::Floats()}})},
      {{"FusedGemm", fusedGemm},
       3,
       {realOption("alpha", 1), realOption("beta", 1), integerOption("transA"), integerOption("transB"),
        textOption("activation", ""), realOption("activation_alpha", 0), realOption("activation_beta", 0)}},
      {{"FusedMatMul", fusedMatMul},
       2,
       {realOption("alpha", 1), integerOption("transA"), integerOption("transB"), integerOption("transBatchA"),
        integerOption("transBatchB")}},
      {{"Gelu", biased<op::Gelu>}, 1},
      {{"BiasGelu", biased<op::Gelu>}, 2},
      {{"FastGelu", biased<op::GeluTanh>}, 2},
      {{"QuickGelu", quickGelu}, 1, {realOption("alpha", 1.702)}},
      {{"SkipLayerNormalization", skipLayerNorm}, 5, {epsilon}},
      {{"SkipSimplifiedLayerNormalization", skipSimplifiedLayerNorm}, 4, {epsilon}},
      {{"EmbedLayerNormalization", embedLayerNorm}, 9, {epsilon, integerOption("mask_index_type")}},
      {loweringOf(generatorLowerings(), "Trilu"), 2, {integerOption("upper", 1)}},
      // ONNX Runtime put this one in ONNX's own domain.
      {{"SimplifiedLayerNormalization", simplifiedLayerNorm},
       2,
       {realOption("epsilon", 1e-5), integerOption("axis", -1)},
       {integerOption("stash_type", 1)},
       ""},
  };
}

}  // namespace willow::importer
