// The step for decision trees, which shares out the rows.
#include "willow/kernels/forest.hpp"

#include "willow/ir/ops.hpp"
#include "willow/targets/cpu/steps/loops.hpp"
#include "willow/targets/cpu/steps/steps.hpp"

namespace willow::cpu {
namespace {

/// For one row and one tree: some eight levels, at four cycles each.
constexpr double kTreeCycles = 32;

template <class Real>
Kernel makeForestOf(const Request& request) {
  const int64_t rows = request.inputs[0].shape[0], features = request.inputs[0].shape[1];
  const int64_t targets = request.outputs[0].shape[1];
  const size_t trees = request.inputs[3].size(), starts = request.inputs[4].size();
  const int64_t tasks = taskCount(static_cast<double>(rows * trees) * kTreeCycles, request.threads);
  return {{{tasks, [=, reduction = request[ir::key::reduction]](int64_t task, const Frame& frame) {
              const auto reals = [&](size_t input) { return static_cast<const Real*>(frame.inputs[input]); };
              const auto indices = [&](size_t input) { return static_cast<const int32_t*>(frame.inputs[input]); };
              const kernels::Forest<Real> forest{.nodes = static_cast<const kernels::TreeNode*>(frame.inputs[1]),
                                                 .thresholds = reals(2),
                                                 .roots = {indices(3), trees},
                                                 .starts = {indices(4), starts},
                                                 .targets = indices(5),
                                                 .weights = reals(6),
                                                 .featureCount = features,
                                                 .targetCount = targets,
                                                 .reduction = reduction};
              const Range part = partOf(rows, tasks, task);
              kernels::scoreRows(forest, reals(0) + part.begin * features, part.size(),
                                 static_cast<Real*>(frame.outputs[0]) + part.begin * targets);
            }}}};
}

}  // namespace

Kernel makeForest(const Request& request) {
  return request.inputs[0].type == DataType::FLOAT ? makeForestOf<float>(request) : makeForestOf<double>(request);
}

}  // namespace willow::cpu
