// Choosing how a convolution or a product is computed, from its sizes.
#pragma once

#include "willow/kernels/window.hpp"
#include "willow/targets/cpu/ops.hpp"

namespace willow::cpu {

/// What lowering may count on.
struct Arithmetic {
  kernels::Isa isa = kernels::Isa::Baseline;
  /// The balanced method that may be used, or else Plain.
  kernels::Method fastest = kernels::Method::Plain;
  bool allowsWinograd = true;
};

/// Only constant weights are balanced.
kernels::Method chooseMethod(const Arithmetic& arithmetic, int64_t rows, int64_t depth, int64_t columns,
                             bool constantWeights);

struct ConvChoice {
  ConvAlgorithm algorithm = ConvAlgorithm::Direct;
  kernels::Method method = kernels::Method::Plain;
  int64_t form = 0;
};

/// For one of `groups` groups: `window.channels` in and `filters` out. Weights that are not constant pay for their
/// transform on every run.
ConvChoice chooseDenseConv(const Arithmetic& arithmetic, const kernels::Window& window, int64_t images, int64_t filters,
                           int64_t groups, bool constantWeights);

}  // namespace willow::cpu
