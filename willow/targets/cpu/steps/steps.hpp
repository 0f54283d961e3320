// The CPU's kernels as the executor sees them: each maker fits a serial kernel to a step's sizes, and cuts it into
// tasks.
#pragma once

#include "willow/ir/graph.hpp"
#include "willow/kernels/isa.hpp"
#include "willow/runtime/kernel.hpp"

namespace willow::cpu {

using runtime::Frame;
using runtime::Kernel;
using runtime::Phase;

/// The operands meet the demands in demands.hpp.
struct Request {
  const ir::Attributes& attributes;
  runtime::DimValues& values;
  const std::vector<View>& inputs;
  const std::vector<View>& outputs;
  int threads;
  kernels::Isa isa;

  Request(const runtime::KernelRequest& request, kernels::Isa chosen)
      : attributes(request.attributes),
        values(request.values),
        inputs(request.inputs),
        outputs(request.outputs),
        threads(request.threads),
        isa(chosen) {}

  template <class T>
  decltype(auto) operator[](ir::Key<T> key) const {
    return attributes[key];
  }
};

/// A kernel's name is its op's, after this prefix if it is the reference evaluator's.
inline constexpr std::string_view kReferencePrefix = "reference.";

std::string kernelNameOf(const ir::Node& node);
Kernel makeKernel(std::string_view name, const Request& request);

/// A step on the reference evaluator.
Kernel makeEvaluator(const ir::Op& op, const Request& request);

Kernel makeMap(const Request& request);
Kernel makeCopy(const Request& request);
Kernel makeGather(const Request& request);
Kernel makeOverwrite(const Request& request);
Kernel makeForest(const Request& request);

Kernel makePackMatrix(const Request& request);
Kernel makePackCodes(const Request& request);
Kernel makePackBalanced(const Request& request);
Kernel makeMatMul(const Request& request);
Kernel makeWideMatMul(const Request& request);
Kernel makeDistances(const Request& request);
Kernel makeAttention(const Request& request);

Kernel makePackFilters(const Request& request);
Kernel makeConv(const Request& request);
Kernel makeVolumeConv(const Request& request);
Kernel makePool(const Request& request);
Kernel makeResize(const Request& request);
Kernel makeScalePixels(const Request& request);

Kernel makeReduce(const Request& request);
Kernel makeArgExtreme(const Request& request);
Kernel makeSoftmax(const Request& request, bool logarithmic);
Kernel makeLayerNorm(const Request& request);
Kernel makeExtremes(const Request& request);
Kernel makeMoments(const Request& request);

}  // namespace willow::cpu
