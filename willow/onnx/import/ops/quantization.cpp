// Quantisation, and the products and convolutions of quantised tensors.
#include "willow/onnx/import/ops/quantization.hpp"

#include "willow/onnx/import/ops/text.hpp"
#include "willow/support/extents.hpp"

namespace willow::importer {
namespace {

/// float32 sums this many products of differences of bytes exactly: 2²⁴ / 255².
constexpr int64_t kMostExactTaps = 258;

Value* asFloat(NodeReader& node, Value* x) { return converted(node, x, DataType::FLOAT); }

/// The type that an attribute names, where 0 stands for none.
DataType typeOr(const NodeReader& node, std::string_view name, DataType fallback) {
  return node.flag(name) ? dataTypeFromOnnx(node.integer(name)) : fallback;
}

/// Makes a scale or a zero point broadcast to x, whether it is for all of x, for each position along the node's axis,
/// or for each block along it.
Value* spreadOver(NodeReader& node, Value* parameter, const Value* x) {
  const int64_t block = node.has("block_size") ? node.integer("block_size") : 0;
  if (block < 0) fail("block_size cannot be negative, as {} is", block);
  if (block == 0 && parameter->rank() <= 1 && parameter->type().size() == 1) return node.asScalar(parameter);
  const int64_t axis = axisWithin(node.has("axis") ? node.integer("axis") : 1, x->rank());
  if (block == 0) {
    if (parameter->rank() != 1) fail("without block_size it takes a scalar or a vector, but {}", describe(parameter));
    return node.perChannel(parameter, x->rank() - static_cast<int>(axis) + 1);
  }
  return spreadOverBlocks(node, parameter, x, axis, block);
}

Value* quantizeLinear(NodeReader& node) {
  Value* given = node.optionalInput(2);
  const DataType type = typeOr(node, "output_dtype", given ? given->element() : DataType::UINT8);
  if (given && given->element() != type) fail("output_dtype is {}, but {}", type, describe(given));
  Value* x = asFloat(node, node.input(0));
  Value* scale = spreadOver(node, asFloat(node, node.input(1)), x);
  const DataType precision = typeOr(node, "precision", node.input(1)->element());
  if (precision == DataType::FLOAT16 || precision == DataType::BFLOAT16) {
    node.requireBroadcastsTo(scale, x->shape());
    x = asFloat(node, node.add(op::Div, {node.cast(x, precision), node.cast(scale, precision)}));
    scale = node.like(x, 1);
  }
  if (!ir::isNarrow(type))
    return node.add(op::Quantize, {x, scale, given ? spreadOver(node, given, x) : node.scalar(type, 0)});

  Value* y = node.add(op::Div, {x, scale});
  if (isInteger(type)) y = node.add(op::Round, {y});
  if (given) y = node.add(op::Add, {y, spreadOver(node, asFloat(node, given), x)});
  node.requireBroadcastsTo(y, x->shape());
  if (isInteger(type)) {
    const auto [low, high] = ir::rangeOf(type);
    y = node.add(op::Clip, {y, node.like(y, static_cast<double>(low)), node.like(y, static_cast<double>(high))});
  }
  return converted(node, y, type);
}

Value* dequantizeLinear(NodeReader& node) {
  Value* x = node.input(0);
  Value* given = node.optionalInput(2);
  Value* scale = spreadOver(node, asFloat(node, node.input(1)), x);
  Value* y = nullptr;
  if (ir::isNarrow(x->element()) || x->element() == DataType::INT32) {
    y = asFloat(node, x);
    if (given) y = node.add(op::Sub, {y, spreadOver(node, asFloat(node, given), x)});
    y = node.add(op::Mul, {y, scale});
    node.requireBroadcastsTo(y, x->shape());
  } else {
    y = node.add(op::Dequantize, {x, scale, given ? spreadOver(node, given, x) : node.like(x, 0)});
  }
  return node.cast(y, supportedType(typeOr(node, "output_dtype", node.input(1)->element())));
}

Values dynamicQuantizeLinear(NodeReader& node) { return quantizedByRange(node, node.input()); }

/// A vector with an entry for each row of a left operand becomes a column.
Value* forRows(NodeReader& node, Value* parameter) {
  if (parameter->type().size() == 1) return node.asScalar(parameter);
  return parameter->rank() == 1 ? node.reshape(parameter, {parameter->shape()[0], 1}) : parameter;
}

Value* matMulInteger(NodeReader& node) {
  Value *a = node.input(0), *b = node.input(1);
  return integerProduct(node, a, b, zeroPoint(node, 2, a->element()), zeroPoint(node, 3, b->element()));
}

/// Takes int32 sums to the scale and the zero point that QLinearMatMul and QLinearConv have as inputs 6 and 7.
Value* requantized(NodeReader& node, Value* sums, Value* leftScale, Value* rightScale) {
  Value* both = node.add(op::Mul, {asFloat(node, leftScale), asFloat(node, rightScale)});
  Value* factor = node.add(op::Div, {both, asFloat(node, forRows(node, node.input(6)))});
  node.requireBroadcastsTo(factor, sums->shape());
  Value* scaled = node.add(op::Mul, {asFloat(node, sums), factor});
  return node.add(op::Quantize, {scaled, node.like(scaled, 1), forRows(node, node.input(7))});
}

Value* qLinearMatMul(NodeReader& node) {
  Value* sums = integerProduct(node, node.input(0), node.input(3), node.input(2), node.input(5));
  Value* rightScale = node.input(4);
  return requantized(node, sums, forRows(node, node.input(1)),
                     rightScale->type().size() == 1 ? node.asScalar(rightScale) : rightScale);
}

/// The windows of `conv` over x, which is padded with `zero`, as [groups, windows, taps · channels of a group].
Value* windowsOf(NodeReader& node, const ir::Node& conv, Value* x, Value* zero) {
  const int rank = x->rank();
  const Dims& filter = conv.input(1)->shape();
  const int64_t groups = conv[key::groups];
  const auto aroundSpace = [](auto values, const auto& first, const auto& last) {
    values.insert(values.begin(), first);
    values.push_back(last);
    return values;
  };
  x = node.transpose(x, aroundSpace(axesFrom(2, rank), 0, 1));
  const Dims before = aroundSpace(conv[key::before], 0, 0), after = aroundSpace(conv[key::after], 0, 0);
  if (before != Dims(rank) || after != Dims(rank))
    x = node.add(op::Pad, {x, zero}, {key::before(before), key::after(after), key::padMode(ir::PadMode::Constant)});

  const Dims& result = conv.output()->shape();
  const Dims pixels = aroundSpace(Dims(result.begin() + 2, result.end()), result[0], x->type().dim(-1));
  Dims grouped = pixels;
  grouped.back() = groups;
  grouped.push_back(filter[1]);
  const int64_t tapCount = node.symbols().specialize(ir::product(std::span(filter).subspan(2)));
  Values taps;
  for (int64_t tap = 0; tap < tapCount; ++tap) {
    Dims starts(rank);
    for (int64_t axis = rank - 2, rest = tap; axis > 0; --axis) {
      const int64_t size = node.symbols().specialize(filter[axis + 1]);
      starts[axis] = rest % size * conv[key::dilations][axis - 1];
      rest /= size;
    }
    Value* slice = node.add(
        op::Slice, {x}, {key::starts(starts), key::strides(aroundSpace(conv[key::strides], 1, 1)), key::shape(pixels)});
    taps.push_back(node.reshape(slice, grouped));
  }
  Value* windows = node.add(op::Concat, taps, {key::axis(rank)});
  const Dim count = ir::product(std::span(pixels).first(rank - 1));
  return node.transpose(node.reshape(windows, {count, groups, filter[1] * tapCount}), {1, 0, 2});
}

/// The int32 sums of ConvInteger.
Value* integerConv(NodeReader& node, Value* x, Value* weights, Value* xZero, Value* weightZeros) {
  requireRankAtLeast(weights, 3);
  xZero = node.asScalar(xZero);
  const auto centred = [&](Value* value, Value* zero) {
    return node.add(op::Dequantize, {value, node.scalar(DataType::FLOAT, 1), zero});
  };
  NodeReader onFloats =
      node.withInputs({centred(x, xZero), centred(weights, node.perChannel(weightZeros, weights->rank() + 1))});
  const ir::Node& conv = *loweringOf(windowLowerings(), "Conv")(onFloats)[0]->producer();
  const int rank = x->rank();
  const int64_t groups = conv[key::groups];
  const Dims& filter = weights->shape();
  const Dim depth = ir::product(std::span(filter).subspan(1));
  // A depthwise convolution is no matrix product, and its few taps are summed directly on every device.
  if (filter[0] == groups && filter[1] == 1 && depth.constant().value_or(kMostExactTaps + 1) <= kMostExactTaps)
    return node.cast(conv.output(), DataType::INT32);

  const Dim columns = floorDiv(filter[0], groups);
  Ints channelsLast = axesFrom(2, rank);
  channelsLast.insert(channelsLast.begin(), 0);
  channelsLast.push_back(1);
  Value* matrices = node.transposeMatrix(node.reshape(node.transpose(weights, channelsLast), {groups, columns, depth}));
  if (weightZeros->type().size() != 1) weightZeros = node.reshape(weightZeros, {groups, 1, columns});
  Value* sums = integerProduct(node, windowsOf(node, conv, x, xZero), matrices, xZero, weightZeros);
  sums = node.reshape(node.transpose(sums, {1, 0, 2}), ir::permuted(conv.output()->shape(), channelsLast));
  return node.transpose(sums, ir::inversePermutation(channelsLast));
}

Value* convInteger(NodeReader& node) {
  Value *x = node.input(0), *weights = node.input(1);
  return integerConv(node, x, weights, zeroPoint(node, 2, x->element()), zeroPoint(node, 3, weights->element()));
}

Value* qLinearConv(NodeReader& node) {
  Value* sums = integerConv(node, node.input(0), node.input(3), node.input(2), node.input(5));
  const int rank = sums->rank();
  if (Value* bias = node.optionalInput(8)) {
    bias = node.perChannel(bias, rank);
    node.requireBroadcastsTo(bias, sums->shape());
    // In float32, which the scaling needs anyway. That is exact up to 2²⁴.
    sums = node.add(op::Add, {asFloat(node, sums), asFloat(node, bias)});
  }
  return requantized(node, sums, node.asScalar(node.input(1)), node.perChannel(node.input(4), rank));
}

constexpr Lowering kLowerings[] = {
    {"ConvInteger", convInteger},
    {"DequantizeLinear", dequantizeLinear},
    {"DynamicQuantizeLinear", dynamicQuantizeLinear},
    {"MatMulInteger", matMulInteger},
    {"QLinearConv", qLinearConv},
    {"QLinearMatMul", qLinearMatMul},
    {"QuantizeLinear", quantizeLinear},
};

}  // namespace

Value* converted(NodeReader& node, Value* x, DataType type) {
  if (x->element() == type) return x;
  if (ir::isNarrow(x->element())) {
    // Between integers a cast wraps, where one from a float would saturate.
    const bool wraps = isInteger(x->element()) && isInteger(type);
    x = node.cast(node.add(op::Decode, {x}), wraps ? DataType::INT8 : DataType::FLOAT);
  }
  if (!ir::isNarrow(type)) return castAny(node, x, supportedType(type));
  if (isInteger(x->element()) && isInteger(type)) x = node.cast(x, DataType::INT8);
  using enum ir::PowerRounding;
  const ir::PowerRounding rounding =
      node.has("round_mode")
          ? node.choice<ir::PowerRounding>("round_mode", {{"up", Up}, {"down", Down}, {"nearest", Nearest}})
          : Up;
  return node.add(
      op::Encode, {castAny(node, x, DataType::FLOAT)},
      {key::type(type), key::saturate(!node.has("saturate") || node.flag("saturate")), key::powerRounding(rounding)});
}

Value* spreadOverBlocks(NodeReader& node, Value* parameter, const Value* x, int64_t axis, int64_t block) {
  Dims shape = x->shape();
  shape[axis] = ceilDiv(shape[axis], block);
  if (!node.hasShape(parameter, shape))
    fail("{}, which is not one for each block of {} along axis {}: {}", describe(parameter), block, axis, describe(x));
  Value* blocks =
      node.add(op::Div, {node.positions(x->shape()[axis], 0, 1), node.constant(Tensor::of<int64_t>({}, {block}))});
  return node.add(op::Gather, {parameter, blocks}, {key::axis(axis)});
}

Value* zeroPoint(NodeReader& node, size_t index, DataType type) {
  return node.optionalInput(index) ? node.input(index) : node.scalar(type, 0);
}

Values quantizedByRange(NodeReader& node, Value* x) {
  Value* zero = node.like(x, 0);
  const auto bound = [&](ir::Reduction reduction, const ir::Op& withZero) {
    return node.add(withZero, {node.asScalar(node.reduce(x, axesFrom(0, x->rank()), reduction)), zero});
  };
  Value* low = bound(ir::Reduction::Min, op::Min);
  Value* range = node.add(op::Sub, {bound(ir::Reduction::Max, op::Max), low});
  Value* step = node.add(op::Div, {range, node.like(x, static_cast<double>(ir::rangeOf(DataType::UINT8).high))});
  Value* scale = node.add(op::Where, {node.add(op::Equal, {range, zero}), node.like(x, 1), step});
  Value* offset = node.add(op::Quantize, {node.add(op::Neg, {low}), scale, node.scalar(DataType::UINT8, 0)});
  return {node.add(op::Quantize, {x, scale, offset}), scale, offset};
}

Value* integerProduct(NodeReader& node, Value* a, Value* b, Value* aZero, Value* bZero) {
  if (bZero->type().size() == 1) bZero = node.asScalar(bZero);
  return matrixProduct(node, a, b, op::IntegerMatMul, {forRows(node, aZero), bZero});
}

std::span<const Lowering> quantizationLowerings() { return kLowerings; }

}  // namespace willow::importer
