// Steps that visit each element once: chains, copies and gathers.
#include <cstring>

#include "willow/kernels/copy.hpp"
#include "willow/kernels/sink.hpp"
#include "willow/support/fail.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/steps/loops.hpp"
#include "willow/targets/cpu/steps/steps.hpp"

namespace willow::cpu {
namespace {

/// Columns are shared out in whole cache lines, several at a time.
constexpr int64_t kColumnGranule = 64;
/// Cycles for each vector of an operand or instruction, with its share of cache misses.
constexpr double kVectorCycles = 3;

double cyclesToVisit(const Request& request, size_t passes) {
  return static_cast<double>(request.outputs[0].size() * passes) / static_cast<double>(lanesOf(request.isa)) *
         kVectorCycles;
}

/// Slices of one element have their size as `kBytes`, so that copying them is inlined.
template <class Index, int kBytes>
void gatherSlices(const Frame& frame, int64_t outer, Range positions, int64_t count, int64_t size, int64_t anyBytes) {
  const int64_t sliceBytes = kBytes > 0 ? kBytes : anyBytes;
  const auto* indices = static_cast<const Index*>(frame.inputs[1]);
  const auto* from = static_cast<const std::byte*>(frame.inputs[0]) + outer * size * sliceBytes;
  auto* to = static_cast<std::byte*>(frame.outputs[0]) + outer * count * sliceBytes;
  for (int64_t i = positions.begin; i < positions.end; ++i) {
    const int64_t index = indices[i];
    if (index < -size || index >= size) fail("the index {} is out of range for an axis of size {}", index, size);
    std::memcpy(to + i * sliceBytes, from + (index < 0 ? index + size : index) * sliceBytes, sliceBytes);
  }
}

template <class Index>
auto gathererFor(int64_t sliceBytes) {
  switch (sliceBytes) {
    case 1: return gatherSlices<Index, 1>;
    case 4: return gatherSlices<Index, 4>;
    case 8: return gatherSlices<Index, 8>;
    default: return gatherSlices<Index, 0>;
  }
}

}  // namespace

Kernel makeMap(const Request& request) {
  std::vector<View> views = request.outputs;
  views.insert(views.end(), request.inputs.begin(), request.inputs.end());
  LoopNest nest = LoopNest::inMemoryOrder(views);
  Loop columns = nest.takeInnermost(), rows = nest.takeInnermost();
  // Gathering a long strided row beats leaving most lanes idle.
  const DataType registers = request[key::registers];
  if (columns.size * (registers == DataType::FLOAT ? 4 : 1) <= lanesOf(request.isa) && rows.size > columns.size)
    std::swap(rows, columns);

  std::vector<Plane> planes;
  for (size_t i = 0; i < views.size(); ++i) planes.push_back(planeOf(views[i], rows.strides[i], columns.strides[i]));
  const kernels::MapProgram program = decode(request[key::program]);
  const int64_t tasks = taskCount(cyclesToVisit(request, views.size() + program.size()), request.threads);
  const Blocks blocks(nest.count(), rows.size, columns.size, tasks, kColumnGranule);
  return {{{blocks.tasks(), [=, isa = request.isa](int64_t task, const Frame& frame) {
              blocks.visit(task, [&](int64_t turn, Range blockRows, Range blockColumns) {
                const auto at = [&](size_t i, void* data) {
                  return withData(planes[i], data, nest.offsetOf(i, turn)).at(blockRows.begin, blockColumns.begin);
                };
                kernels::Planes inputs;
                for (void* data : frame.inputs) inputs.push_back(at(inputs.size() + 1, data));
                const std::span<const Plane> all(inputs.data(), inputs.size());
                const Plane output = at(0, frame.outputs[0]);
                registers == DataType::FLOAT
                    ? kernels::map(isa, program, all, output, blockRows.size(), blockColumns.size())
                    : kernels::mapWide(isa, registers, program, all, output, blockRows.size(), blockColumns.size());
              });
            }}}};
}

Kernel makeCopy(const Request& request) {
  // Elements of less than a byte always lie packed, in row-major order.
  if (const View& packed = request.outputs[0]; bitsOf(packed.type) < 8) {
    return {{{1, [bytes = byteCount(packed.type, spanOf(packed.shape))](int64_t, const Frame& frame) {
                std::memmove(frame.outputs[0], frame.inputs[0], bytes);
              }}}};
  }
  const std::array views{request.outputs[0], request.inputs[0]};
  LoopNest nest = LoopNest::inMemoryOrder(views);
  // The kernel's matrices are made of the target's innermost axis and, if that is another, the source's.
  Loop columns = nest.takeInnermost();
  if (std::abs(columns.strides[1]) > 1) nest.moveInnermost([](const Loop& loop) { return loop.strides[1] == 1; });
  Loop rows = nest.takeInnermost();
  // Many small matrices go to the kernel as a stack, and tasks share those. Few large ones are cut up.
  const int64_t tasks = taskCount(cyclesToVisit(request, 2), request.threads);
  const Loop images = nest.takeInnermostIf(nest.count() >= 4 * tasks);
  const bool stacked = images.size > 1;
  const Plane to = planeOf(views[0], rows.strides[0], columns.strides[0], images.strides[0]);
  const Plane from = planeOf(views[1], rows.strides[1], columns.strides[1], images.strides[1]);
  const Blocks blocks(nest.count(), stacked ? images.size : rows.size, columns.size, tasks,
                      stacked ? 0 : kColumnGranule);
  return {{{blocks.tasks(),
            [=, isa = request.isa, alike = views[0].strides == views[1].strides](int64_t task, const Frame& frame) {
              // An output that continues an input may be given its memory.
              if (alike && frame.inputs[0] == frame.outputs[0]) return;
              blocks.visit(task, [&](int64_t turn, Range shared, Range blockColumns) {
                const Range blockImages = stacked ? shared : Range{0, 1},
                            blockRows = stacked ? Range{0, rows.size} : shared;
                const auto at = [&](const Plane& plane, void* data, size_t i) {
                  return withData(plane, data, nest.offsetOf(i, turn))
                      .at(blockRows.begin, blockColumns.begin, blockImages.begin);
                };
                kernels::copy(isa, at(from, frame.inputs[0], 1), at(to, frame.outputs[0], 0), blockImages.size(),
                              blockRows.size(), blockColumns.size());
              });
            }}}};
}

Kernel makeGather(const Request& request) {
  const View& data = request.inputs[0];
  const auto axis = static_cast<size_t>(request[key::axis]);
  const int64_t size = data.shape[axis], count = request.inputs[1].size();
  const int64_t sliceBytes = byteCount(data.type, spanOf(data.shape).subspan(axis + 1));
  const int64_t outer = elementCount(spanOf(data.shape).first(axis));
  const double cycles = cyclesToVisit(request, 2) + static_cast<double>(outer * count) * kVectorCycles;
  const Blocks blocks(outer, count, 1, taskCount(cycles, request.threads));
  const auto gather =
      request.inputs[1].type == DataType::INT32 ? gathererFor<int32_t>(sliceBytes) : gathererFor<int64_t>(sliceBytes);
  return {{{blocks.tasks(), [=](int64_t task, const Frame& frame) {
              blocks.visit(task, [&](int64_t turn, Range positions, Range) {
                gather(frame, turn, positions, count, size, sliceBytes);
              });
            }}}};
}

}  // namespace willow::cpu
