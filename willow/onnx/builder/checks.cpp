#include "willow/onnx/builder/checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "willow/support/extents.hpp"
#include "willow/support/fail.hpp"

namespace willow::authoring {
namespace {

constexpr int kFirstOpsetWithBroadcasting = 7;

bool differ(int64_t a, int64_t b) { return a >= 0 && b >= 0 && a != b; }

bool differ(const Shape& a, const Shape& b) {
  return !std::ranges::equal(a, b, [](int64_t x, int64_t y) { return !differ(x, y); });
}

int64_t times(int64_t size, int64_t factor) { return size < 0 ? -1 : checkedMultiply(size, factor); }

// A node, and the shapes of its inputs.
struct Call {
  // Absent where the input is, or its rank is not known.
  std::optional<Shape> shape(int index) const {
    if (index >= node.input_size() || node.input(index).empty()) return std::nullopt;
    const auto info = infoOf(reads.at(node.input(index))->type);
    return info ? std::optional(info->shape()) : std::nullopt;
  }

  // As in "'x' is float32[1,3]".
  std::string is(int index) const {
    return fmt::format("'{}' is {}", node.input(index), describe(reads.at(node.input(index))->type));
  }

  void expectShape(int index, const Shape& expected, std::string_view role) const {
    const auto given = shape(index);
    if (given && differ(*given, expected)) {
      fail("the {} must have the shape [{}], but {}", role, fmt::join(expected, ","), is(index));
    }
  }

  void expectBroadcastTo(int index, const Shape& target, std::string_view role) const {
    const auto given = shape(index);
    const auto fits = [](int64_t size, int64_t wanted) { return size == 1 || !differ(size, wanted); };
    if (given &&
        (given->size() > target.size() || !std::equal(given->rbegin(), given->rend(), target.rbegin(), fits))) {
      fail("the {} must broadcast to [{}], but {}", role, fmt::join(target, ","), is(index));
    }
  }

  const onnx::NodeProto& node;
  const Reads& reads;
  int opset = 0;
};

// ONNX divides by some of these.
void checkPositiveAttributes(const onnx::NodeProto& node) {
  static const std::set<std::string> kPositive = {"blocksize",    "dilations",   "group",       "hidden_size",
                                                  "kernel_shape", "num_groups",  "num_outputs", "strides",
                                                  "q_num_heads",  "kv_num_heads"};
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (!kPositive.contains(attribute.name())) continue;
    for (const int64_t value : attribute.ints()) {
      if (value < 1) fail("'{}' must be positive, but holds {}", attribute.name(), value);
    }
    if (attribute.has_i() && attribute.i() < 1)
      fail("'{}' must be positive, but is {}", attribute.name(), attribute.i());
    if (attribute.i() > INT32_MAX) fail("'{}' must be below 2^31, but is {}", attribute.name(), attribute.i());
  }
}

void checkConvolution(const Call& call) {
  const auto input = call.shape(0);
  const auto weights = call.shape(1);
  if (!input || !weights) return;
  if (input->size() < 3) fail("the input needs a batch, channels and a spatial axis, but {}", call.is(0));
  if (weights->size() != input->size()) fail("the ranks must agree, but {} and {}", call.is(0), call.is(1));

  // Weights are [outputs, inputs / groups, …], and [inputs, outputs / groups, …] when transposed.
  const int64_t groups = intAttribute(call.node, "group", 1);
  int64_t outputChannels = (*weights)[0];
  int64_t inputChannels = times((*weights)[1], groups);
  if (outputChannels > 0 && outputChannels % groups != 0) fail("there are {} groups, but {}", groups, call.is(1));
  if (call.node.op_type() == "ConvTranspose") std::swap(inputChannels, outputChannels);
  if (differ(inputChannels, (*input)[1]))
    fail("the weights expect {} input channels, but {}", inputChannels, call.is(0));
  if (call.node.op_type() != "ConvInteger") call.expectShape(2, {outputChannels}, "bias");

  const auto* kernel = findAttribute(call.node, "kernel_shape");
  if (kernel &&
      differ(Shape(kernel->ints().begin(), kernel->ints().end()), Shape(weights->begin() + 2, weights->end()))) {
    fail("'kernel_shape' is [{}], but {}", fmt::join(kernel->ints(), ","), call.is(1));
  }
}

void checkGemm(const Call& call) {
  auto a = call.shape(0);
  auto b = call.shape(1);
  if (!a || !b) return;
  if (a->size() != 2 || b->size() != 2) fail("both factors must be matrices, but {} and {}", call.is(0), call.is(1));
  if (intAttribute(call.node, "transA", 0)) std::ranges::reverse(*a);
  if (intAttribute(call.node, "transB", 0)) std::ranges::reverse(*b);
  if (differ((*a)[1], (*b)[0])) {
    fail("the inner sizes {} and {} differ: {} and {}", (*a)[1], (*b)[0], call.is(0), call.is(1));
  }
  call.expectBroadcastTo(2, {(*a)[0], (*b)[1]}, "bias");
}

void checkChannelNorm(const Call& call) {
  const auto input = call.shape(0);
  if (!input || input->size() < 2 || !intAttribute(call.node, "spatial", 1)) return;
  const int64_t channels = (*input)[1];
  const int64_t groups = intAttribute(call.node, "num_groups", 1);
  if (channels > 0 && channels % groups != 0) fail("there are {} groups, but {}", groups, call.is(0));
  int index = 1;
  for (const char* role : {"scale", "bias", "mean", "variance"}) call.expectShape(index++, {channels}, role);
}

void checkAxis(const Call& call) {
  const auto input = call.shape(0);
  const auto* axis = findAttribute(call.node, "axis");
  if (input && axis && (axis->i() < -std::ssize(*input) || axis->i() >= std::ssize(*input))) {
    fail("the axis is {}, but {}", axis->i(), call.is(0));
  }
}

void checkLayerNorm(const Call& call) {
  checkAxis(call);
  if (const auto input = call.shape(0)) {
    call.expectBroadcastTo(1, *input, "scale");
    call.expectBroadcastTo(2, *input, "bias");
  }
}

void checkPRelu(const Call& call) {
  const auto input = call.shape(0);
  if (input && call.opset >= kFirstOpsetWithBroadcasting) call.expectBroadcastTo(1, *input, "slope");
}

void checkTranspose(const Call& call) {
  const auto input = call.shape(0);
  const auto* order = findAttribute(call.node, "perm");
  if (input && order && order->ints_size() != std::ssize(*input)) {
    fail("'perm' has {} axes, but {}", order->ints_size(), call.is(0));
  }
}

void checkArithmetic(const Call& call) {
  if (call.opset >= kFirstOpsetWithBroadcasting || intAttribute(call.node, "broadcast", 0)) return;
  if (const auto first = call.shape(0)) call.expectShape(1, *first, "second input, without `broadcast`,");
}

void checkGatherNd(const Call& call) {
  const int64_t batchAxes = intAttribute(call.node, "batch_dims", 0);
  if (batchAxes < 0) fail("'batch_dims' cannot be negative, but is {}", batchAxes);
}

void checkOneHot(const Call& call) {
  const auto depth = call.shape(1);
  if (depth && !depth->empty()) call.expectShape(1, {1}, "depth, unless a scalar,");
}

void checkSplitToSequence(const Call& call) {
  const auto sizes = call.shape(1);
  const auto& size = sizes && sizes->empty() ? call.reads.at(call.node.input(1))->constant : nullptr;
  if (!size) return;
  const auto isZero = [](auto number) { return number == 0; };
  if (std::ranges::all_of(size->raw_data(), isZero) && std::ranges::all_of(size->int64_data(), isZero) &&
      std::ranges::all_of(size->int32_data(), isZero))
    fail("the size of a chunk must be positive, but is 0");
}

using Check = void (*)(const Call&);

Check checkFor(const std::string& opType) {
  static const std::map<std::string, Check> kChecks = {
      {"Add", checkArithmetic},
      {"ArgMax", checkAxis},
      {"ArgMin", checkAxis},
      {"BatchNormalization", checkChannelNorm},
      {"Concat", checkAxis},
      {"Conv", checkConvolution},
      {"ConvInteger", checkConvolution},
      {"ConvTranspose", checkConvolution},
      {"Div", checkArithmetic},
      {"Gather", checkAxis},
      {"GatherND", checkGatherNd},
      {"Gemm", checkGemm},
      {"GroupNormalization", checkChannelNorm},
      {"InstanceNormalization", checkChannelNorm},
      {"LayerNormalization", checkLayerNorm},
      {"LogSoftmax", checkAxis},
      {"Mul", checkArithmetic},
      {"OneHot", checkOneHot},
      {"PRelu", checkPRelu},
      {"Pow", checkArithmetic},
      {"RMSNormalization", checkLayerNorm},
      {"Softmax", checkAxis},
      {"Split", checkAxis},
      {"SplitToSequence", checkSplitToSequence},
      {"Sub", checkArithmetic},
      {"Transpose", checkTranspose},
  };
  const auto found = kChecks.find(opType);
  return found == kChecks.end() ? nullptr : found->second;
}

}  // namespace

void checkInputs(const onnx::NodeProto& node, int opset, const Reads& reads) {
  checkPositiveAttributes(node);
  if (const Check check = checkFor(node.op_type())) check({node, reads, opset});
}

void checkResult(const onnx::NodeProto& node, const Reads& reads, const onnx::TypeProto& result) {
  if (node.input_size() == 0 || node.input(0).empty()) return;
  const Call call{node, reads};
  const bool slidesWindow = node.op_type() == "Conv" || findAttribute(node, "kernel_shape");
  const auto& dims = result.tensor_type().shape().dim();
  for (int axis = 0; axis < dims.size(); ++axis) {
    const int64_t least = slidesWindow && axis >= 2 ? 1 : 0;
    if (dims[axis].has_dim_value() && dims[axis].dim_value() < least) {
      fail("axis {} of the result would have the size {}: {}", axis, dims[axis].dim_value(), call.is(0));
    }
  }
  if (node.op_type() != "Reshape") return;
  const auto before = infoOf(reads.at(node.input(0))->type);
  const auto after = infoOf(result);
  if (before && after && before->isFixed() && after->isFixed() && before->nelms() != after->nelms()) {
    fail("the shape [{}] holds {} elements, but {}", fmt::join(after->shape(), ","), after->nelms(), call.is(0));
  }
}

}  // namespace willow::authoring
