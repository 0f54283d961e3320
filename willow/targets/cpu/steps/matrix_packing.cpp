// The steps that pack matrices of weights.
#include "willow/ir/editor.hpp"
#include "willow/kernels/balanced.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/steps/products.hpp"

namespace willow::cpu {

Kernel makePackMatrix(const Request& request) {
  const View& matrix = request.inputs[0];
  const kernels::Packing packing(request.isa, matrix.shape[matrix.rank() - 2], matrix.shape.back(),
                                 request[key::method]);
  const LoopNest nest({&matrix, 1}, ir::identityPermutation(matrix.rank() - 2));
  const Blocks blocks(nest.count(), packing.panels(), 1,
                      taskCount(static_cast<double>(matrix.size()) / 2, request.threads));
  return {{{blocks.tasks(), [=, plane = matrixOf(matrix)](int64_t task, const Frame& frame) {
              blocks.visit(task, [&](int64_t turn, Range panels, Range) {
                for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
                  pack(packing, withData(plane, frame.inputs[0], nest.offsetOf(0, turn)), 1, panel,
                       static_cast<float*>(frame.outputs[0]) + turn * packing.floats());
                }
              });
            }}}};
}

Kernel makePackCodes(const Request& request) {
  const kernels::Packing packing =
      packingOf(request, request[key::filter][0].example(), request[key::filter][1].example());
  return {{{packing.panels(), [=](int64_t panel, const Frame& frame) {
              packCodes(packing, static_cast<const uint8_t*>(frame.inputs[0]),
                        static_cast<const float*>(frame.inputs[1]),
                        frame.inputs.size() > 2 ? static_cast<const float*>(frame.inputs[2]) : nullptr, panel,
                        static_cast<float*>(frame.outputs[0]));
            }}}};
}

Kernel makePackBalanced(const Request& request) {
  const Extents filter = exampleExtents(request[key::filter]);
  const kernels::Packing plain(request.isa, filter[0] * filter[1], filter[2]);
  const kernels::Slabs slabs({request.isa, filter[1], filter[2], request[key::method]});
  const int64_t tasks = filter[0] * slabs.count(), rest = request.inputs[0].size() - plain.floats();
  return {{{tasks + 1, [=](int64_t task, const Frame& frame) {
              const int64_t matrix = task / slabs.count();
              const auto* source = static_cast<const float*>(frame.inputs[0]);
              float* packed = static_cast<float*>(frame.outputs[0]) + matrix * slabs.floats();
              if (task == tasks) return void(std::copy_n(source + plain.floats(), rest, packed));
              balance(slabs, task % slabs.count(), plain, source, matrix * slabs.packing().depth(), packed);
            }}}};
}

}  // namespace willow::cpu
