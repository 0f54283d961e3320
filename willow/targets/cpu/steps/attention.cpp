// The attention step.
#include "willow/kernels/attention.hpp"

#include "willow/ir/editor.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/steps/products.hpp"

namespace willow::cpu {

Kernel makeAttention(const Request& request) {
  std::vector<View> views = request.outputs;
  views.insert(views.end(), request.inputs.begin(), request.inputs.end());
  const int rank = views[0].rank();
  int64_t queries = views[0].shape[rank - 2];
  const int64_t keys = views[2].shape[rank - 2], depth = views[1].shape.back(), valueDepth = views[0].shape.back();
  LoopNest heads(views, ir::identityPermutation(rank - 2));
  std::vector<Plane> planes(views.size());
  std::ranges::transform(views, planes.begin(), matrixOf);
  // Heads of one query each, which share their keys and values, are the queries of one head.
  if (queries == 1 && heads.innermost().strides[2] == 0 && heads.innermost().strides[3] == 0) {
    const Loop group = heads.takeInnermost();
    queries = group.size;
    for (size_t i = 0; i < planes.size(); ++i)
      planes[i].rowStride = i == 2 || i == 3 ? planes[i].rowStride : group.strides[i];
  }
  const bool masked = request.inputs.size() == 4;
  const kernels::Attention attention(request.isa, {queries, keys, depth, valueDepth},
                                     {planes[1], planes[2], planes[3], masked ? planes[4] : Plane(), planes[0]}, masked,
                                     static_cast<float>(request[key::scale]), request[key::zeroNaNs]);

  // An exponential, with the passes around it, costs about as much as this many multiply-adds.
  constexpr int64_t kSoftmaxSteps = 32;
  // Reading a key and a value from beyond the cache takes as long as their work for this many queries.
  constexpr int64_t kReadingQueries = 4;
  const double cycles = static_cast<double>(heads.count() * (queries + kReadingQueries) * keys) *
                        static_cast<double>(depth + valueDepth + kSoftmaxSteps) /
                        static_cast<double>(2 * lanesOf(request.isa));
  // Tasks that share a head each pack its keys and values, so whole heads are preferred.
  const int64_t tasks = taskCount(cycles, request.threads);
  const Blocks blocks(
      heads.count(), queries, 1,
      tasks > 1 && heads.count() % request.threads == 0 ? heads.count() : std::min<int64_t>(tasks, request.threads));
  const auto run = [=](int64_t task, const Frame& frame) {
    blocks.visit(task, [&](int64_t head, Range rows, Range) {
      const auto input = [&](size_t i) {
        return withData(planes[i + 1], frame.inputs[i], heads.offsetOf(i + 1, head));
      };
      attention.run({input(0), input(1), input(2), masked ? input(3) : Plane(),
                     withData(planes[0], frame.outputs[0], heads.offsetOf(0, head))},
                    rows, reinterpret_cast<float*>(frame.scratch));
    });
  };
  return {{{blocks.tasks(), run}}, attention.scratchFloats() * int64_t{sizeof(float)}};
}

}  // namespace willow::cpu
