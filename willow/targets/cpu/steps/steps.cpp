#include "willow/targets/cpu/steps/steps.hpp"

#include <cstring>
#include <map>

#include "willow/ir/forest_ops.hpp"
#include "willow/ir/image_ops.hpp"
#include "willow/ir/scatter_ops.hpp"
#include "willow/ir/series_ops.hpp"
#include "willow/reference/evaluate.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/quantized.hpp"
#include "willow/targets/cpu/recurrence.hpp"

namespace willow::cpu {
namespace {

/// Its elements are known as soon as the sizes are, so a run only copies them.
Kernel makeSizes(const Request& request) {
  const View& output = request.outputs[0];
  const Tensor sizes(output.type, {output.shape.begin(), output.shape.end()});
  const View view = View::of(sizes);
  reference::evaluatorFor(ir::op::Sizes)({request.attributes.bound(request.values.symbols()), {}, {&view, 1}});
  return {{{1, [sizes, bytes = sizes.bytes()](int64_t, const Frame& frame) {
              std::memcpy(frame.outputs[0], sizes.data(), bytes);
            }}}};
}

}  // namespace

std::string kernelNameOf(const ir::Node& node) {
  return std::string(hasTunedKernel(node) ? "" : kReferencePrefix) + std::string(node.op().name);
}

Kernel makeKernel(std::string_view name, const Request& request) {
  namespace core = ir::op;
  static const std::map<std::string_view, Kernel (*)(const Request&)> kMakers{
      {op::Map.name, makeMap},
      {op::Copy.name, makeCopy},
      {op::PackMatrix.name, makePackMatrix},
      {op::PackCodes.name, makePackCodes},
      {op::PackBalanced.name, makePackBalanced},
      {op::MatMul.name, makeMatMul},
      {op::PackIntegers.name, makePackIntegers},
      {op::IntegerMatMul.name, makeIntegerMatMul},
      {op::PackFilters.name, makePackFilters},
      {op::Conv.name, makeConv},
      {op::Recurrence.name, makeRecurrence},
      {op::Moments.name, makeMoments},
      {op::Extremes.name, makeExtremes},
      {core::Sizes.name, makeSizes},
      {core::Gather.name, makeGather},
      {core::Overwrite.name, makeOverwrite},
      {core::Forest.name, makeForest},
      {core::Attention.name, makeAttention},
      {core::MatMul.name, makeWideMatMul},
      {core::Conv.name, makeVolumeConv},
      {core::MaxPool.name, makePool},
      {core::AveragePool.name, makePool},
      {core::Resize.name, makeResize},
      {core::ScalePixels.name, makeScalePixels},
      {core::Reduce.name, makeReduce},
      {core::ArgExtreme.name, makeArgExtreme},
      {op::Distances.name, makeDistances},
      {core::Softmax.name, [](const Request& softmax) { return makeSoftmax(softmax, false); }},
      {core::LogSoftmax.name, [](const Request& softmax) { return makeSoftmax(softmax, true); }},
      {core::LayerNorm.name, makeLayerNorm},
  };
  if (name.starts_with(kReferencePrefix))
    return makeEvaluator(ir::coreOp(name.substr(kReferencePrefix.size())), request);
  return kMakers.at(name)(request);
}

}  // namespace willow::cpu
