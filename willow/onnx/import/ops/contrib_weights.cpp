// ONNX Runtime's ops whose weights are quantised, and that compute in floats here.
#include <array>
#include <functional>

#include "willow/onnx/import/contrib.hpp"
#include "willow/onnx/import/ops/quantization.hpp"

namespace willow::importer {
namespace {

constexpr int64_t kByteValues = 256;

/// What the codes of bitsandbytes stand for, by `quant_type`: FP4, whose high bit is the sign, and NF4.
constexpr std::array<std::array<float, 16>, 2> kBnbCodes{{
    {0, 1 / 192.F, 2 / 3.F, 1, 1 / 3.F, 0.5F, 1 / 6.F, 0.25F, -0.F, -1 / 192.F, -2 / 3.F, -1, -1 / 3.F, -0.5F, -1 / 6.F,
     -0.25F},
    {-1, -0.69619280F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.09105004F, 0, 0.07958030F,
     0.16093020F, 0.24611230F, 0.33791524F, 0.44070983F, 0.56261700F, 0.72295684F, 1},
}};

/// Replaces each byte along the last axis by `fields` floats, of which the first `count` stay.
Value* decoded(NodeReader& node, Value* bytes, int64_t fields, const Dim& count,
               const std::function<float(int64_t byte, int64_t field)>& meaning) {
  if (bytes->element() != DataType::UINT8) fail("packed values are uint8, but {}", describe(bytes));
  requireRankAtLeast(bytes, 1);
  std::vector<float> table(kByteValues * fields);
  for (int64_t i = 0; i < std::ssize(table); ++i) table[i] = meaning(i / fields, i % fields);
  Value* all = node.add(
      op::Gather, {node.constant(Tensor::of<float>({kByteValues, fields}, table)), node.cast(bytes, DataType::INT32)},
      {key::axis(0)});
  Dims shape = bytes->shape();
  shape.back() = shape.back() * fields;
  return node.slice(node.reshape(all, shape), bytes->rank() - 1, 0, count);
}

Value* matMulBnb4(NodeReader& node) {
  const Dim depth = positiveInteger(node, "K"), columns = positiveInteger(node, "N");
  const int64_t type = node.integer("quant_type");
  if (type != 0 && type != 1) unsupported(fmt::format("quant_type={}", type));
  // Blocks run on from one column into the next, and the last may be short.
  const Dim block = positiveInteger(node, "block_size"), blocks = ceilDiv(depth * columns, block);
  const Dim count = ceilDiv(depth * columns, 2), padded = ceilDiv(blocks * block, 2);
  Value* bytes = node.add(op::Pad, {node.reshape(node.input(1), {count}), node.like(node.input(1), 0)},
                          {key::before({0}), key::after({padded - count}), key::padMode(ir::PadMode::Constant)});
  Value* codes = decoded(node, bytes, 2, blocks * block, [&](int64_t byte, int64_t field) {
    return kBnbCodes[type][field == 0 ? byte / 16 : byte % 16];
  });
  Value* weights =
      node.add(op::Mul, {node.reshape(codes, {blocks, block}), node.reshape(node.widened(node.input(2)), {blocks, 1})});
  weights = node.slice(node.reshape(weights, {blocks * block}), 0, 0, depth * columns);
  weights = node.transposeMatrix(node.reshape(weights, {columns, depth}));
  return node.cast(matrixProduct(node, node.widened(node.input()), weights), node.input()->element());
}

/// Gathers first, so that only the rows that a run needs are expanded.
Value* gatherBlockQuantized(NodeReader& node) {
  Value *data = node.input(0), *indices = node.input(1);
  const int64_t axis = axisWithin(node.integer("gather_axis"), data->rank()), bits = node.integer("bits");
  const int64_t blockAxis = axisWithin(node.integer("quantize_axis"), data->rank());
  if (axis == blockAxis) unsupported("gathering along the axis of the blocks");
  const bool isBytes = data->element() == DataType::UINT8;
  if (isBytes && (axis == data->rank() - 1 || (bits != 2 && bits != 4 && bits != 8)))
    unsupported(fmt::format("bits={} with gather_axis={}", bits, axis));
  const int64_t fields = isBytes ? 8 / bits : 1;
  const auto rows = [&](Value* table) { return node.add(op::Gather, {table, indices}, {key::axis(axis)}); };
  const auto codesIn = [&](Value* table, const Dim& count) {
    if (!isBytes)
      return node.cast(rows(converted(node, table, isInteger(table->element()) ? DataType::INT8 : DataType::FLOAT)),
                       DataType::FLOAT);
    return decoded(node, rows(table), fields, count, [&](int64_t byte, int64_t field) {
      return static_cast<float>((byte >> (field * bits)) % (1 << bits));
    });
  };
  if (node.input(2)->rank() != data->rank()) fail("it needs {} axes, but {}", data->rank(), describe(node.input(2)));
  Value *codes = codesIn(data, data->type().dim(-1) * fields), *scales = node.widened(rows(node.input(2)));
  const auto spread = [&](Value* parameter) {
    const int64_t place = blockAxis < axis ? blockAxis : blockAxis + indices->rank() - 1;
    return spreadOverBlocks(node, parameter, codes, place, positiveInteger(node, "block_size"));
  };
  Value* zeros = node.optionalInput(3) ? spread(codesIn(node.input(3), scales->type().dim(-1)))
                                       : node.like(codes, isBytes ? 1 << (bits - 1) : 0);
  return node.cast(node.add(op::Mul, {node.add(op::Sub, {codes, zeros}), spread(scales)}), node.input(2)->element());
}

/// The input is rounded to 8 bits. ONNX Runtime also rounds the state at every step, which the Recurrence cannot.
Values dynamicQuantizeLstm(NodeReader& node) {
  const auto weights = [&](size_t index, size_t scaleIndex) {
    Value* codes = node.input(index);
    if (codes->rank() != 3) fail("input {} needs 3 axes, but {}", index, describe(codes));
    const auto perColumn = [&](Value* x) {
      return node.reshape(x, {codes->shape()[0], 1, x->rank() == 2 ? x->shape()[1] : 1});
    };
    return node.transposeMatrix(
        node.add(op::Dequantize, {codes, perColumn(node.input(scaleIndex)), perColumn(node.input(scaleIndex + 1))}));
  };
  Values inputs{node.add(op::Dequantize, quantizedByRange(node, node.input())), weights(1, 8), weights(2, 10)};
  while (inputs.size() < 8) inputs.push_back(node.optionalInput(inputs.size()));
  NodeReader plain = node.withInputs(inputs);
  return loweringOf(recurrentLowerings(), "LSTM")(plain);
}

/// Inputs 2 to 6 are tables and vectors. Their scales start at input 8, and their zero points at 13.
Values quantizedEmbedLayerNorm(NodeReader& node) {
  Values inputs;
  for (size_t i = 0; i < 8; ++i) {
    Value* x = node.optionalInput(i);
    if (x && i >= 2 && i <= 6)
      x = node.add(op::Dequantize, {x, node.asScalar(node.input(i + 6)), node.asScalar(node.input(i + 11))});
    inputs.push_back(x);
  }
  NodeReader plain = node.withInputs(inputs);
  return embedLayerNorm(plain);
}

}  // namespace

std::vector<ContribOp> contribWeightOps() {
  return {
      {{"MatMulBnb4", matMulBnb4},
       3,
       {integerOption("K"), integerOption("N"), integerOption("block_size"), integerOption("quant_type", -1)},
       {integerOption("transB", 1), integerOption("training_mode")}},
      {{"GatherBlockQuantized", gatherBlockQuantized},
       4,
       {integerOption("gather_axis"), integerOption("quantize_axis", 1), integerOption("block_size", 128),
        integerOption("bits", 4)}},
      {{"DynamicQuantizeLSTM", dynamicQuantizeLstm},
       12,
       {textOption("direction", "forward"),
        integerOption("hidden_size"),
        integerOption("input_forget"),
        realOption("clip", 0),
        {"activations", 0, Names()},
        {"activation_alpha", 0, ir::Floats()},
        {"activation_beta", 0, ir::Floats()}}},
      {{"QEmbedLayerNormalization", quantizedEmbedLayerNorm}, 18, {realOption("epsilon", 1e-12)}},
  };
}

}  // namespace willow::importer
