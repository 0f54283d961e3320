// The step for products of float64 and of int32.
#include "willow/ir/editor.hpp"
#include "willow/kernels/wide_matmul.hpp"
#include "willow/targets/cpu/steps/products.hpp"

namespace willow::cpu {

Kernel makeWideMatMul(const Request& request) {
  constexpr int64_t kColumnGranule = 64;
  const View& output = request.outputs[0];
  const std::span<const int64_t> batch = spanOf(output.shape).first(output.rank() - 2);
  const std::array views{output, withLeadingAxes(request.inputs[0], batch, 2),
                         withLeadingAxes(request.inputs[1], batch, 2)};
  const LoopNest nest(views, ir::identityPermutation(std::ssize(batch)));
  const std::array matrices{matrixOf(views[0]), matrixOf(views[1]), matrixOf(views[2])};
  const int64_t depth = views[1].shape.back();
  const double cycles =
      static_cast<double>(output.size()) * static_cast<double>(depth + 1) / static_cast<double>(lanesOf(request.isa));
  const Blocks blocks(nest.count(), output.shape[batch.size()], output.shape.back(), taskCount(cycles, request.threads),
                      kColumnGranule);
  const auto run = [=, isa = request.isa](int64_t task, const Frame& frame) {
    blocks.visit(task, [&](int64_t turn, Range rows, Range columns) {
      const auto matrix = [&](size_t i, void* data) { return withData(matrices[i], data, nest.offsetOf(i, turn)); };
      multiplyWide(isa, matrix(1, frame.inputs[0]).at(rows.begin, 0), matrix(2, frame.inputs[1]).at(0, columns.begin),
                   matrix(0, frame.outputs[0]).at(rows.begin, columns.begin), rows.size(), depth, columns.size(),
                   frame.scratch);
    });
  };
  return {{{blocks.tasks(), run}}, kernels::kWideScratchBytes};
}

}  // namespace willow::cpu
