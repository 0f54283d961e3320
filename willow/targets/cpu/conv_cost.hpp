// Choosing a convolution's algorithm from its sizes.
#pragma once

#include "willow/kernels/isa.hpp"
#include "willow/kernels/window.hpp"
#include "willow/targets/cpu/ops.hpp"

namespace willow::cpu {

struct ConvChoice {
  ConvAlgorithm algorithm = ConvAlgorithm::Direct;
  int64_t form = 0;
};

/// For one group: `window.channels` in and `filters` out. Winograd is considered only where `mayTransform` is set.
/// Weights that are not constant pay for their transform on every run.
ConvChoice chooseDenseConv(kernels::Isa isa, const kernels::Window& window, int64_t images, int64_t filters,
                           bool mayTransform, bool constantWeights);

}  // namespace willow::cpu
