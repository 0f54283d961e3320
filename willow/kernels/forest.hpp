// Scoring rows of features by an ensemble of decision trees.
#pragma once

#include <cstdint>
#include <span>

#include "willow/support/reduction.hpp"

namespace willow::kernels {

/// Leaves come first among the nodes, and lead to themselves.
struct TreeNode {
  int32_t feature;
  /// For a feature that is at most the threshold, one that is not, and NaN.
  int32_t next[3];
};

template <class Real>
struct Forest {
  const TreeNode* nodes;
  const Real* thresholds;
  std::span<const int32_t> roots;
  /// Leaf i casts the votes from starts[i] up to starts[i + 1].
  std::span<const int32_t> starts;
  const int32_t* targets;
  const Real* weights;
  int64_t featureCount, targetCount;
  /// Sum, Min or Max. A target with no votes scores 0.
  Reduction reduction;
};

/// Rows and scores are dense. Real is float or double.
template <class Real>
void scoreRows(const Forest<Real>& forest, const Real* rows, int64_t rowCount, Real* scores);

}  // namespace willow::kernels
