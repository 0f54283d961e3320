#include "willow/onnx/import/narrow.hpp"

#include "willow/ir/quantized_ops.hpp"

namespace willow::importer {
namespace {

constexpr std::string_view kTakenAsTheyAre[] = {
    "Cast",           "CastLike", "Constant", "ConstantOfShape", "DequantizeLinear", "GatherBlockQuantized", "Identity",
    "QuantizeLinear", "Shape",    "Size"};
constexpr std::string_view kTakenAsFloats[] = {"Dropout", "Flatten", "IsInf",         "IsNaN",     "Pad",
                                               "Reshape", "Squeeze", "TensorScatter", "Transpose", "Unsqueeze"};

bool isNarrow(const Value* value) { return value && ir::isNarrow(value->element()); }

}  // namespace

void checkNarrowTypes(const SourceNode& node, const Values& values) {
  const auto narrow = std::ranges::find_if(values, isNarrow);
  if (narrow != values.end() &&
      std::ranges::count(kTakenAsTheyAre, node.op) + std::ranges::count(kTakenAsFloats, node.op) == 0)
    unsupported(fmt::format("the element type {} in this op", (*narrow)->element()));
}

Value* decodedIfNarrow(NodeReader& node, Value* x) { return isNarrow(x) ? node.add(op::Decode, {x}) : x; }

Value* encodedLike(NodeReader& node, Value* x, const Value* original) {
  if (!isNarrow(original) || x->element() != DataType::FLOAT) return x;
  return node.add(
      op::Encode, {x},
      {key::type(original->element()), key::saturate(false), key::powerRounding(ir::PowerRounding::Nearest)});
}

Values lowerWithNarrowTypes(const Lowering& lowering, NodeReader& node, Values inputs) {
  if (std::ranges::count(kTakenAsFloats, lowering.op()) == 0) return lowering(node);
  for (Value*& input : inputs) input = decodedIfNarrow(node, input);
  NodeReader onFloats = node.withInputs(std::move(inputs));
  Values results = lowering(onFloats);
  results[0] = encodedLike(node, results[0], node.input());
  return results;
}

}  // namespace willow::importer
