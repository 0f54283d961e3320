// ONNX Runtime's ops for pictures: those of optimised diffusion models, and ones that ONNX once had or later took up.
#include "willow/onnx/import/contrib.hpp"

namespace willow::importer {
namespace {

Value* nhwcConv(NodeReader& node) {
  NodeReader plain =
      node.withInputs({channelsFirst(node, node.input(0)), channelsFirst(node, node.input(1)), node.optionalInput(2)});
  return channelsLast(node, loweringOf(windowLowerings(), "Conv")(plain)[0]);
}

Value* nhwcMaxPool(NodeReader& node) {
  NodeReader plain = node.withInputs({channelsFirst(node, node.input())});
  return channelsLast(node, loweringOf(windowLowerings(), "MaxPool")(plain)[0]);
}

Value* normalizedInGroups(NodeReader& node, Value* x) {
  const bool isChannelsLast = node.flag("channels_last");
  requireRankAtLeast(x, 3);
  Value* y = node.widened(isChannelsLast ? channelsFirst(node, x) : x);
  const Dims shape = y->shape();
  const int64_t groups = positiveInteger(node, "groups");
  y = node.reshape(y, {shape[0], groups, floorDiv(shape[1], groups) * flattenedAt(shape, 2)[1]});
  y = node.add(op::LayerNorm, {y, node.like(y, 1), node.like(y, 0)},
               {key::axis(2), key::epsilon(node.real("epsilon"))});
  const auto perChannel = [&](size_t index) {
    return node.perChannel(node.widened(node.withShape(node.input(index), {shape[1]})), x->rank());
  };
  y = node.add(op::Add, {node.add(op::Mul, {node.reshape(y, shape), perChannel(1)}), perChannel(2)});
  y = node.cast(node.flag("activation") ? node.add(op::Silu, {y}) : y, x->element());
  return isChannelsLast ? channelsLast(node, y) : y;
}

Value* groupNorm(NodeReader& node) { return normalizedInGroups(node, node.input()); }

Values skipGroupNorm(NodeReader& node) {
  if (!node.flag("channels_last")) unsupported("channels_last=0");
  Value* skip = node.input(3);
  if (skip->rank() == 2) skip = node.reshape(skip, {skip->shape()[0], 1, 1, skip->shape()[1]});
  node.requireBroadcastsTo(skip, node.input()->shape());
  Value* sum = plusInput(node, node.add(op::Add, {node.input(), skip}), 4);
  return {normalizedInGroups(node, sum), sum};
}

Value* biasAdd(NodeReader& node) {
  node.input(1);
  node.input(2);
  return plusInput(node, plusInput(node, node.input(), 1), 2);
}

Value* biasSplitGelu(NodeReader& node) {
  requireRankAtLeast(node.input(), 1);
  Value* x = plusInput(node, node.input(), 1);
  const int64_t axis = x->rank() - 1;
  const Dim half = floorDiv(x->shape()[axis], 2);
  if (!node.symbols().equal(half * 2, x->shape()[axis]))
    fail("it halves the last axis, but {}", describe(node.input()));
  return node.add(op::Mul, {node.slice(x, axis, 0, half), node.add(op::Gelu, {node.slice(x, axis, half, half)})});
}

Value* imageScaler(NodeReader& node) {
  Value* x = node.input();
  requireRankAtLeast(x, 2);
  Value* scaled = node.add(op::Mul, {x, node.like(x, node.real("scale"))});
  const ir::Floats& biases = node.reals("bias");
  if (biases.empty()) return scaled;
  Value* bias = node.cast(node.constant(Tensor::of<double>({std::ssize(biases)}, biases)), x->element());
  return node.add(op::Add, {scaled, node.perChannel(node.withShape(bias, {x->shape()[1]}), x->rank())});
}

}  // namespace

std::vector<ContribOp> contribImageOps() {
  const SourceAttributes norm{realOption("epsilon", 1e-5), integerOption("groups"), integerOption("activation"),
                              integerOption("channels_last", 1)};
  return {
      {{"NhwcConv", nhwcConv}, 3, windowOptions({integerOption("group", 1)})},
      {{"NhwcMaxPool", nhwcMaxPool}, 1, windowOptions({integerOption("ceil_mode")})},
      {{"GroupNorm", groupNorm}, 3, norm},
      {{"SkipGroupNorm", skipGroupNorm}, 5, norm},
      {{"BiasAdd", biasAdd}, 3},
      {{"BiasSplitGelu", biasSplitGelu}, 2},
      {loweringOf(imageLowerings(), "GridSample"),
       2,
       {textOption("mode", "bilinear"), textOption("padding_mode", "zeros"), integerOption("align_corners")}},
      {{"ImageScaler", imageScaler}, 1, {realOption("scale", 1), {"bias", 0, ir::Floats()}}, {}, ""},
  };
}

}  // namespace willow::importer
