// The step that fills caches and stacks. Where its result has the memory of its first operand, it writes only what
// changes.
#include "willow/ir/editor.hpp"
#include "willow/ir/scatter_ops.hpp"
#include "willow/kernels/copy.hpp"
#include "willow/targets/cpu/steps/loops.hpp"
#include "willow/targets/cpu/steps/steps.hpp"

namespace willow::cpu {

Kernel makeOverwrite(const Request& request) {
  const std::array views{request.outputs[0], request.inputs[0], request.inputs[1], request.inputs[2]};
  const int64_t axis = request[ir::key::axis];
  const int64_t length = views[0].shape[axis], given = views[1].shape[axis], count = views[2].shape[axis];
  const int64_t columns = elementCount(spanOf(views[0].shape).subspan(axis + 1));
  const LoopNest nest(views, ir::identityPermutation(axis));
  std::array<Plane, 3> planes;
  for (size_t i = 0; i < planes.size(); ++i) planes[i] = planeOf(views[i], views[i].strides[axis], 1);
  // The cost is that of the usual case, in place.
  const double cycles = static_cast<double>(views[2].size()) / static_cast<double>(lanesOf(request.isa));
  const Blocks blocks(1, nest.count(), 1, taskCount(cycles, request.threads));

  const auto fillOne = [=, isa = request.isa, clears = request[ir::key::clears]](const Frame& frame, int64_t turn) {
    const int64_t start = static_cast<const int64_t*>(frame.inputs[2])[nest.offsetOf(3, turn)];
    ir::requireRoom(start, count, length);
    const Plane output = withData(planes[0], frame.outputs[0], nest.offsetOf(0, turn));
    const auto put = [&](const Plane& from, Range rows) {
      if (rows.size() > 0) kernels::copy(isa, from, output.at(rows.begin, 0), 1, rows.size(), columns);
    };
    const int64_t kept = clears ? std::min(start, given) : given;
    if (frame.inputs[0] != frame.outputs[0])
      put(withData(planes[1], frame.inputs[0], nest.offsetOf(1, turn)), {0, kept});
    uint64_t zero = 0;
    const Plane zeros{&zero, 0, 0, 0, output.type, output.elementBytes};
    put(zeros, {kept, start});
    put(zeros, {std::max(kept, start + count), length});
    put(withData(planes[2], frame.inputs[1], nest.offsetOf(2, turn)), {start, start + count});
  };
  return {{{blocks.tasks(), [=](int64_t task, const Frame& frame) {
              blocks.visit(task, [&](int64_t, Range turns, Range) {
                for (int64_t turn = turns.begin; turn < turns.end; ++turn) fillOne(frame, turn);
              });
            }}}};
}

}  // namespace willow::cpu
