// Finding where two runs of a model part ways.
#pragma once

#include "willow/engine.hpp"

namespace willow {

struct Difference {
  std::string tensor;
  /// The node that makes it, and that node's op. They are empty for an input.
  std::string node, op;
  /// The largest difference over the largest finite expected magnitude. Magnitudes above 1 and above 1,000 times the
  /// lower quartile count only for their own elements. It is infinite where the shapes or strings differ, or where just
  /// one side has a NaN or an infinity.
  double error = 0;
};

struct Comparison {
  double tolerance = 0;
  /// In the model's order.
  std::vector<Difference> compared;
  /// The first layer that is off by more than the tolerance. Absent unless one of `compared` is.
  std::optional<Difference> firstDivergence;
};

/// Compares the outputs and, if they differ, bisects the model for the first layer that does. That compiles both again
/// for each halving, and disturbs fusion only at the cut. The baseline's model names the layers.
///
/// The default tolerance is 1e-4, or 1e-2 where either engine computes in 16 bits.
Comparison compare(const Engine& tested, const Engine& baseline, const NamedTensors& feed,
                   std::optional<double> tolerance = {});

/// Compares with saved values of any of the model's tensors. The first layer is the first among those.
Comparison compare(const Engine& tested, const NamedTensors& expected, const NamedTensors& feed,
                   std::optional<double> tolerance = {});

}  // namespace willow
