#include "willow/onnx/model/spelling.hpp"

#include "willow/ir/ops.hpp"
#include "willow/onnx/import/schema.hpp"

namespace willow::editing {
namespace {

namespace key = ir::key;
namespace op = ir::op;
using ir::Dims;
using ir::Ints;
using ir::Node;
using Spelled = std::optional<Spelling>;

// The opsets in which ONNX changed how an op is written.
constexpr int64_t kBroadcasting = 7, kBroadcastingExtremes = 8, kSliceInputs = 10, kClipInputs = 11,
                  kOneAxisSoftmax = 13, kSumInputs = 13, kReduceInputs = 18;

Tensor listOf(const Ints& numbers) { return Tensor::of({std::ssize(numbers)}, numbers); }

Spelling asItIs(const Node& node, AttributeMap attributes = {}) {
  return {std::string(node.op().name), node.inputs(), std::move(attributes)};
}

/// An open size can be copied from the operand, or else be the one that is inferred.
Spelled reshape(const Node& node) {
  const Dims &from = node.input(0)->shape(), &to = node[key::shape];
  const auto open = std::ranges::count_if(to, [](const ir::Dim& size) { return !size.isConstant(); });
  Ints sizes;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const bool isCopied = !to[axis].isConstant() && axis < from.size() && from[axis] == to[axis];
    if (to[axis] == 0 || (!to[axis].isConstant() && !isCopied && open > 1)) return std::nullopt;
    sizes.push_back(to[axis].constant().value_or(isCopied ? 0 : -1));
  }
  return Spelling{"Reshape", node.inputs(), {}, {listOf(sizes)}};
}

Spelled slice(const Node& node) {
  Ints starts, ends, axes, steps;
  for (int axis = 0; axis < node.output()->rank(); ++axis) {
    const ir::Dim &start = node[key::starts][axis], &count = node[key::shape][axis];
    const int64_t step = node[key::strides][axis];
    if (start == 0 && step == 1 && count == node.input(0)->shape()[axis]) continue;
    if (!start.isConstant() || !count.isConstant() || step < 0) return std::nullopt;
    axes.push_back(axis);
    starts.push_back(start.example());
    ends.push_back((start + count * step).example());
    steps.push_back(step);
  }
  if (axes.empty()) return std::nullopt;
  return Spelling{"Slice", node.inputs(), {}, {listOf(starts), listOf(ends), listOf(axes), listOf(steps)}};
}

Spelled movement(const Node& node, int64_t opset) {
  if (node.is(op::Reshape)) return reshape(node);
  if (node.is(op::Slice) && opset >= kSliceInputs) return slice(node);
  if (node.is(op::Transpose)) return asItIs(node, {{"perm", node[key::permutation]}});
  if (node.is(op::Concat)) return asItIs(node, {{"axis", node[key::axis]}});
  return std::nullopt;
}

Spelled conv(const Node& node) {
  Dims sides = node[key::before];
  sides.insert(sides.end(), node[key::after].begin(), node[key::after].end());
  const Dims& filter = node.input(1)->shape();
  const auto pads = ir::constants(sides), window = ir::constants(std::span(filter).subspan(2));
  if (!pads || !window) return std::nullopt;
  return asItIs(node, {{"kernel_shape", *window},
                       {"pads", *pads},
                       {"strides", node[key::strides]},
                       {"dilations", node[key::dilations]},
                       {"group", node[key::groups]}});
}

Spelled reduce(const Node& node, int64_t opset) {
  constexpr std::array kNames{"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin"};
  const Reduction reduction = node[key::reduction];
  const char* name = kNames.at(static_cast<size_t>(reduction));
  if (node[key::axes].empty()) return std::nullopt;
  if (opset < (reduction == Reduction::Sum ? kSumInputs : kReduceInputs))
    return Spelling{name, node.inputs(), {{"axes", node[key::axes]}}};
  return Spelling{name, node.inputs(), {}, {listOf(node[key::axes])}};
}

Spelled layer(const Node& node, int64_t opset) {
  if (node.is(op::Conv)) return conv(node);
  if (node.is(op::MatMul)) return asItIs(node);
  if (node.is(op::Reduce)) return reduce(node, opset);
  if (node.is(op::Softmax) || node.is(op::LogSoftmax)) {
    if (opset < kOneAxisSoftmax && node[key::axis] + 1 != node.output()->rank()) return std::nullopt;
    return asItIs(node, {{"axis", node[key::axis]}});
  }
  if (node.is(op::BatchNorm)) return Spelling{"BatchNormalization", node.inputs(), {{"epsilon", node[key::epsilon]}}};
  if (node.is(op::InstanceNorm))
    return Spelling{"InstanceNormalization", node.inputs(), {{"epsilon", node[key::epsilon]}}};
  if (!node.is(op::LayerNorm)) return std::nullopt;
  const Dims row(node.output()->shape().begin() + node[key::axis], node.output()->shape().end());
  if (node.input(1)->shape() != row || node.input(2)->shape() != row) return std::nullopt;
  return Spelling{"LayerNormalization", node.inputs(), {{"axis", node[key::axis]}, {"epsilon", node[key::epsilon]}}};
}

bool isBiasedProduct(const Node& add) {
  const Node* product = add.input(0)->producer(op::MatMul);
  return product && add.input(0)->soleUser() == &add && product->output()->rank() == 2 && add.input(1)->recipe() &&
         add.input(1)->shape() == Dims{product->output()->shape()[1]};
}

Spelled elementwise(const Node& node, int64_t opset) {
  if (node.is(op::Add) && isBiasedProduct(node)) {
    const Node& product = *node.input(0)->producer();
    return Spelling{"Gemm", {product.input(0), product.input(1), node.input(1)}};
  }
  if (node.is(op::GeluTanh)) return Spelling{"Gelu", node.inputs(), {{"approximate", std::string("tanh")}}};
  if (node.is(op::Clip) && (opset < kClipInputs || node.input(1)->rank() + node.input(2)->rank() > 0))
    return std::nullopt;
  if ((node.is(op::Min) || node.is(op::Max)) && opset < kBroadcastingExtremes) return std::nullopt;
  // These have a namesake that means something else.
  if (node.is(op::Mod) || node.is(op::PRelu) || node.is(op::Cast)) return std::nullopt;
  return asItIs(node);
}

}  // namespace

std::optional<Spelling> spell(const Node& node, int64_t opset) {
  if (opset < kBroadcasting) return std::nullopt;
  const DataType type = node.output()->element();
  const bool isUsual =
      (type == DataType::FLOAT || type == DataType::FLOAT16) &&
      std::ranges::all_of(node.inputs(), [&](const ir::Value* input) { return input->element() == type; });
  Spelled spelled;
  if (node.op().kind == ir::OpKind::Movement) {
    spelled = movement(node, opset);
  } else if (isUsual) {
    spelled = node.op().kind == ir::OpKind::Elementwise ? elementwise(node, opset) : layer(node, opset);
  }
  return spelled && importer::Schema::find("", spelled->op, opset) ? spelled : std::nullopt;
}

}  // namespace willow::editing
