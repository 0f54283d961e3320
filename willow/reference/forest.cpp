// Decision trees, walked one at a time.
#include <cmath>

#include "willow/ir/forest_ops.hpp"
#include "willow/reference/elements.hpp"
#include "willow/reference/families.hpp"

namespace willow::reference {
namespace {

int64_t indexAt(const View& table, const Extents& at) { return read<int64_t>(table, offsetOf(table, at)); }
double realAt(const View& table, const Extents& at) { return read<double>(table, offsetOf(table, at)); }

int64_t leafOf(const Call& call, int64_t row, int64_t node) {
  const View &x = call.inputs[0], &nodes = call.inputs[1], &thresholds = call.inputs[2];
  while (node >= call.inputs[4].size() - 1) {
    const double feature = realAt(x, {row, indexAt(nodes, {node, 0})});
    node = indexAt(nodes, {node, std::isnan(feature) ? 3 : feature <= realAt(thresholds, {node}) ? 1 : 2});
  }
  return node;
}

void forest(const Call& call) {
  const View &roots = call.inputs[3], &starts = call.inputs[4], &targets = call.inputs[5], &scores = call.outputs[0];
  const Reduction reduction = call.attributes[ir::key::reduction];
  const bool sums = reduction == Reduction::Sum;
  const auto fold = [&](double score, double weight) {
    return sums ? score + weight : reduction == Reduction::Min ? std::fmin(score, weight) : std::fmax(score, weight);
  };
  // NaN stands for no vote yet, which fmin and fmax pass over.
  forEachIndex(scores.shape, [&](const Extents& at) { write<double>(scores, offsetOf(scores, at), sums ? 0 : NAN); });
  forEachIndex({scores.shape[0], roots.size()}, [&](const Extents& at) {
    const int64_t leaf = leafOf(call, at[0], indexAt(roots, {at[1]}));
    for (int64_t vote = indexAt(starts, {leaf}); vote < indexAt(starts, {leaf + 1}); ++vote) {
      const int64_t offset = offsetOf(scores, {at[0], indexAt(targets, {vote})});
      write(scores, offset, fold(read<double>(scores, offset), realAt(call.inputs[6], {vote})));
    }
  });
  if (!sums) mapElements<double>(scores, [](double score) { return std::isnan(score) ? 0 : score; }, scores);
}

const OpEvaluator kEvaluators[] = {{&ir::op::Forest, forest}};

}  // namespace

std::span<const OpEvaluator> forestEvaluators() { return kEvaluators; }

}  // namespace willow::reference
