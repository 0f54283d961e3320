// The core op for ensembles of decision trees.
#pragma once

#include "willow/ir/ops.hpp"

namespace willow::ir {

namespace op {

/// (x[N,F], nodes[M,4], thresholds[M], roots[R], starts[L+1], targets[V], weights[V]) {shape, reduction}: scores[N,T],
/// where `shape` is [T]. x, the thresholds and the weights are float32 or float64, and the rest int32.
///
/// A node is a feature, and the node to go to if that is at most the threshold, if it is not, and if it is NaN. The
/// first L nodes are leaves, and lead to themselves. Leaf i casts the votes from starts[i] up to starts[i+1]. A score
/// is the Sum, Min or Max of its target's votes, taken in the order of the roots, or 0 if there is none.
///
/// Whoever makes the tables sees to it that their indices are in range, and that every path ends in a leaf.
extern const Op Forest;

}  // namespace op

std::vector<const Op*> forestOps();

}  // namespace willow::ir
