// ONNX Runtime's quantised ops: products with float results, packed weights, and float ops between two roundings.
#include "willow/onnx/import/contrib.hpp"
#include "willow/onnx/import/ops/quantization.hpp"
#include "willow/support/extents.hpp"

namespace willow::importer {
namespace {

Value* dynamicQuantizeMatMul(NodeReader& node) {
  const Values a = quantizedByRange(node, node.input(0));
  Value* b = node.input(1);
  Value* sums = integerProduct(node, a[0], b, a[2], zeroPoint(node, 3, b->element()));
  return plusInput(node, rescaled(node, sums, a[1], node.input(2)), 4);
}

Value* matMulIntegerToFloat(NodeReader& node) {
  Value *a = node.input(0), *b = node.input(1);
  Value* sums = integerProduct(node, a, b, zeroPoint(node, 4, a->element()), zeroPoint(node, 5, b->element()));
  return plusInput(node, node.cast(rescaled(node, sums, node.input(2), node.input(3)), node.input(2)->element()), 6);
}

/// The first `count` fields of each of the `rows` rows of bytes, low bits first.
Value* unpacked(NodeReader& node, Value* bytes, int64_t bits, int64_t rows, int64_t count) {
  if (bytes->element() != DataType::UINT8) fail("packed values are uint8, but {}", describe(bytes));
  const int64_t perByte = 8 / bits, width = ceilDiv(count, perByte);
  bytes = node.reshape(bytes, {rows, width, 1});
  Values fields;
  for (int64_t shift = 0; shift < 8; shift += bits) {
    Value* low = shift == 0 ? bytes : node.add(op::ShiftRight, {bytes, node.like(bytes, static_cast<double>(shift))});
    fields.push_back(shift + bits == 8 ? low : node.add(op::BitAnd, {low, node.like(bytes, (1 << bits) - 1)}));
  }
  return node.slice(node.reshape(node.add(op::Concat, fields, {key::axis(2)}), {rows, width * perByte}), 1, 0, count);
}

Value* matMulNBits(NodeReader& node) {
  const int64_t depth = positiveInteger(node, "K"), columns = positiveInteger(node, "N");
  const int64_t bits = node.integer("bits"), block = positiveInteger(node, "block_size");
  if (bits != 2 && bits != 4 && bits != 8) unsupported(fmt::format("bits={}", bits));
  if (block % 8 != 0) fail("block_size must be a multiple of 8, but is {}", block);
  if (node.optionalInput(4)) unsupported("the input g_idx");
  if (node.input(1)->element() != DataType::UINT8) fail("packed values are uint8, but {}", describe(node.input(1)));
  const int64_t blocks = (depth - 1) / block + 1;
  const auto forEachBlock = [&](Value* x) { return node.reshape(node.cast(x, DataType::FLOAT), {columns, blocks}); };
  Values operands{node.reshape(node.input(1), {columns, blocks, block / 8 * bits}), forEachBlock(node.input(2))};
  if (Value* zeros = node.optionalInput(3))
    operands.push_back(forEachBlock(isFloat(zeros->element()) ? zeros : unpacked(node, zeros, bits, columns, blocks)));
  Value* weights = node.add(op::DequantizeBlocks, operands, {key::bits(bits), key::shape({depth, columns})});
  Value* a = node.input(0);
  return plusInput(node, node.cast(matrixProduct(node, node.widened(a), weights), a->element()), 5);
}

/// The input at `index`, whose one scale and zero point follow it.
Value* dequantized(NodeReader& node, size_t index) {
  Value* x = node.input(index);
  return node.add(op::Dequantize,
                  {x, node.asScalar(node.input(index + 1)), node.asScalar(zeroPoint(node, index + 2, x->element()))});
}

/// y at the scale that is input `index`, and at the zero point after that, which by default has the type of input 0.
Value* quantized(NodeReader& node, Value* y, size_t index) {
  Value* zero = zeroPoint(node, index + 1, node.input(0)->element());
  return node.add(op::Quantize, {y, node.asScalar(node.input(index)), node.asScalar(zero)});
}

template <const ir::Op& Op>
Value* qLinearBinary(NodeReader& node) {
  return quantized(node, node.add(Op, {dequantized(node, 0), dequantized(node, 3)}), 6);
}

template <Value* (*Function)(NodeReader&, Value*)>
Value* qLinearUnary(NodeReader& node) {
  return quantized(node, Function(node, dequantized(node, 0)), 3);
}

Value* sigmoid(NodeReader& node, Value* x) { return node.add(op::Sigmoid, {x}); }
Value* leakyRelu(NodeReader& node, Value* x) { return node.add(op::PRelu, {x, node.like(x, node.real("alpha"))}); }

Value* softmax(NodeReader& node, Value* x) {
  const int64_t axis = axisWithin(node.integer("axis"), x->rank());
  if (positiveInteger(node, "opset") >= 13) return node.add(op::Softmax, {x}, {key::axis(axis)});
  return node.reshape(node.add(op::Softmax, {node.reshape(x, flattenedAt(x->shape(), axis))}, {key::axis(1)}),
                      x->shape());
}

Value* averagePool(NodeReader& node, Value* x) {
  NodeReader onFloats = node.withInputs({x});
  return loweringOf(windowLowerings(), "AveragePool")(onFloats)[0];
}

Value* globalAveragePool(NodeReader& node, Value* x) {
  return node.reduce(x, axesFrom(2, x->rank()), ir::Reduction::Mean);
}

template <Value* (*Pool)(NodeReader&, Value*)>
Value* inEitherLayout(NodeReader& node, Value* x) {
  requireRankAtLeast(x, 3);
  return node.flag("channels_last") ? channelsLast(node, Pool(node, channelsFirst(node, x))) : Pool(node, x);
}

Value* conv(NodeReader& node, Value* x) {
  Values inputs;
  for (size_t i = 0; i < 9; ++i) inputs.push_back(i == 0 ? x : node.optionalInput(i));
  NodeReader plain = node.withInputs(inputs);
  return loweringOf(quantizationLowerings(), "QLinearConv")(plain)[0];
}

Value* qLinearConv(NodeReader& node) { return inEitherLayout<conv>(node, node.input()); }

Value* qLinearConcat(NodeReader& node) {
  Values parts{dequantized(node, 2)};
  for (size_t i = 5; i < node.inputs().size(); i += 3) parts.push_back(dequantized(node, i));
  if (!node.has("axis")) fail("the attribute 'axis' is missing");
  return quantized(node, node.add(op::Concat, parts, {key::axis(axisWithin(node.integer("axis"), parts[0]->rank()))}),
                   0);
}

Value* qLinearWhere(NodeReader& node) {
  return quantized(node, node.add(op::Where, {node.input(0), dequantized(node, 1), dequantized(node, 4)}), 7);
}

Value* qGemm(NodeReader& node) {
  const auto matrix = [&](size_t index, std::string_view transposed) {
    Value* x = node.input(index);
    if (x->rank() != 2) fail("it takes matrices, but {}", describe(x));
    return node.flag(transposed) ? node.transposeMatrix(x) : x;
  };
  Value* sums = integerProduct(node, matrix(0, "transA"), matrix(3, "transB"), node.input(2), node.input(5));
  Value* leftScale = node.add(op::Mul, {node.input(1), node.like(node.input(1), node.real("alpha"))});
  Value* y = rescaled(node, plusInput(node, sums, 6), leftScale, node.input(4));
  return node.optionalInput(7) ? quantized(node, y, 7) : y;
}

}  // namespace

Value* rescaled(NodeReader& node, Value* sums, Value* leftScale, Value* rightScale) {
  Value* factor = node.add(op::Mul, {node.widened(node.asScalar(leftScale)), node.widened(rightScale)});
  if (factor->type().size() == 1) factor = node.asScalar(factor);
  node.requireBroadcastsTo(factor, sums->shape());
  return node.add(op::Mul, {node.cast(sums, DataType::FLOAT), factor});
}

std::vector<ContribOp> contribQuantizedOps() {
  const SourceAttribute layout = integerOption("channels_last");
  const auto standard = [](std::string_view name) { return loweringOf(quantizationLowerings(), name); };
  return {
      {standard("QuantizeLinear"), 3, {integerOption("axis", 1)}},
      {standard("DequantizeLinear"), 3, {integerOption("axis", 1)}},
      {{"QLinearConv", qLinearConv}, 9, windowOptions({integerOption("group", 1), layout})},
      {{"DynamicQuantizeMatMul", dynamicQuantizeMatMul}, 5},
      {{"MatMulIntegerToFloat", matMulIntegerToFloat}, 7},
      // `accuracy_level` allows less precision, and asks for none.
      {{"MatMulNBits", matMulNBits},
       6,
       {integerOption("K"), integerOption("N"), integerOption("bits", 4), integerOption("block_size"),
        integerOption("accuracy_level")},
       {integerOption("weight_prepacked")}},
      {{"QGemm", qGemm}, 9, {realOption("alpha", 1), integerOption("transA"), integerOption("transB")}},
      {{"QLinearAdd", qLinearBinary<op::Add>}, 8},
      {{"QLinearMul", qLinearBinary<op::Mul>}, 8},
      {{"QLinearSigmoid", qLinearUnary<sigmoid>}, 5},
      {{"QLinearLeakyRelu", qLinearUnary<leakyRelu>}, 5, {realOption("alpha", 0.01)}},
      {{"QLinearSoftmax", qLinearUnary<softmax>}, 5, {integerOption("axis", -1), integerOption("opset")}},
      {{"QLinearAveragePool", qLinearUnary<inEitherLayout<averagePool>>},
       5,
       windowOptions({layout, integerOption("ceil_mode"), integerOption("count_include_pad")})},
      {{"QLinearGlobalAveragePool", qLinearUnary<inEitherLayout<globalAveragePool>>}, 5, {layout}},
      {{"QLinearConcat", qLinearConcat}, ir::kAnyNumber, {integerOption("axis")}},
      {{"QLinearWhere", qLinearWhere}, 9},
  };
}

}  // namespace willow::importer
