#include "willow/kernels/forest.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace willow::kernels {
namespace {

/// A step down a tree is a chain of three loads. This many trees are walked in step, and without branches, so that
/// their chains overlap, while each one's position still has a register.
constexpr size_t kLanes = 8;
/// Those trees serve this many rows while they are in cache.
constexpr int64_t kBlockRows = 128;

using Lanes = std::array<int32_t, kLanes>;

template <bool MayHoldNaN, class Real>
Lanes leavesOf(const Forest<Real>& forest, const Real* row, Lanes at) {
  const auto leafCount = static_cast<int32_t>(forest.starts.size()) - 1;
  for (int32_t highest = leafCount; highest >= leafCount;) {
    highest = 0;
#pragma GCC unroll 8
    for (int32_t& position : at) {
      const TreeNode& node = forest.nodes[position];
      const Real feature = row[node.feature];
      position = node.next[!(feature <= forest.thresholds[position]) + (MayHoldNaN && std::isnan(feature))];
      highest = std::max(highest, position);
    }
  }
  return at;
}

template <class Real, class Fold>
void foldVotes(const Forest<Real>& forest, const Real* rows, int64_t rowCount, Real* scores, Fold fold) {
  const bool holdsNaN = std::any_of(rows, rows + rowCount * forest.featureCount, [](Real x) { return std::isnan(x); });
  for (size_t first = 0; first < forest.roots.size(); first += kLanes) {
    const size_t trees = std::min(kLanes, forest.roots.size() - first);
    // Spare lanes rest on the first leaf.
    Lanes roots{};
    std::ranges::copy(forest.roots.subspan(first, trees), roots.begin());
    for (int64_t i = 0; i < rowCount; ++i) {
      const Real* row = rows + i * forest.featureCount;
      const Lanes leaves = holdsNaN ? leavesOf<true>(forest, row, roots) : leavesOf<false>(forest, row, roots);
      for (const int32_t leaf : std::span(leaves).first(trees)) {
        for (int32_t vote = forest.starts[leaf]; vote < forest.starts[leaf + 1]; ++vote) {
          Real& score = scores[i * forest.targetCount + forest.targets[vote]];
          score = fold(score, forest.weights[vote]);
        }
      }
    }
  }
}

template <class Real>
void scoreBlock(const Forest<Real>& forest, const Real* rows, int64_t rowCount, Real* scores) {
  const std::span<Real> all(scores, rowCount * forest.targetCount);
  if (forest.reduction == Reduction::Sum) {
    std::ranges::fill(all, 0);
    return foldVotes(forest, rows, rowCount, scores, [](Real score, Real weight) { return score + weight; });
  }
  // NaN stands for no vote yet, which fmin and fmax pass over.
  std::ranges::fill(all, NAN);
  foldVotes(forest, rows, rowCount, scores, [least = forest.reduction == Reduction::Min](Real score, Real weight) {
    return least ? std::fmin(score, weight) : std::fmax(score, weight);
  });
  std::ranges::replace_if(all, [](Real score) { return std::isnan(score); }, 0);
}

}  // namespace

template <class Real>
void scoreRows(const Forest<Real>& forest, const Real* rows, int64_t rowCount, Real* scores) {
  for (int64_t first = 0; first < rowCount; first += kBlockRows) {
    scoreBlock(forest, rows + first * forest.featureCount, std::min(kBlockRows, rowCount - first),
               scores + first * forest.targetCount);
  }
}

template void scoreRows(const Forest<float>&, const float*, int64_t, float*);
template void scoreRows(const Forest<double>&, const double*, int64_t, double*);

}  // namespace willow::kernels
