// The ops that make elements or copy them.
#include <limits>

#include "willow/ir/bit_cast.hpp"
#include "willow/reference/elements.hpp"
#include "willow/reference/families.hpp"
#include "willow/support/fail.hpp"

namespace willow::reference {
namespace {

namespace key = ir::key;
namespace op = ir::op;

/// Sets element i, in row-major order, to `valueAt(i)`.
template <class ValueAt>
void generate(const View& output, const ValueAt& valueAt) {
  std::array<int64_t, kBlockSize> block;
  int64_t position = 0;
  for (Runs runs({&output}, kBlockSize); runs.next();) {
    for (int64_t i = 0; i < runs.length(); ++i) block[i] = valueAt(position++);
    narrow(block.data(), runs[0]);
  }
}

void constant(const Call& call) {
  const Tensor tensor = call.attributes[key::recipe]->evaluate();
  copy(View::of(tensor), call.outputs[0]);
}

void sizes(const Call& call) {
  const ir::Dims& values = call.attributes[key::values];
  generate(call.outputs[0], [&](int64_t i) { return values[i].offset(); });
}

void iota(const Call& call) {
  generate(call.outputs[0], [](int64_t i) { return i; });
}

/// Splits the first `count` elements off a run.
Run take(Run& run, int64_t count) {
  const Run first{run.type, run.data, run.stride, count};
  run.data += count * run.stride * widthOf(run.type);
  run.count -= count;
  return first;
}

void reshape(const Call& call) {
  constexpr int64_t kWhole = std::numeric_limits<int64_t>::max();
  Runs sources({&call.inputs[0]}, kWhole);
  Run source;
  for (Runs targets({&call.outputs[0]}, kWhole); targets.next();) {
    for (Run target = targets[0]; target.count > 0;) {
      if (source.count == 0 && sources.next()) source = sources[0];
      const int64_t count = std::min(source.count, target.count);
      copy(take(source, count), take(target, count));
    }
  }
}

void transpose(const Call& call) {
  const View& x = call.inputs[0];
  View source{x.type, call.outputs[0].shape, {}, x.data};
  for (const int64_t axis : call.attributes[key::permutation]) source.strides.push_back(x.strides[axis]);
  copy(source, call.outputs[0]);
}

void slice(const Call& call) {
  const View& output = call.outputs[0];
  if (output.size() == 0) return;
  View source = call.inputs[0];
  for (int axis = 0; axis < source.rank(); ++axis) {
    source = narrowed(source, axis, call.attributes[key::starts][axis].offset(), output.shape[axis]);
    // A step that is never taken may be huge.
    if (output.shape[axis] > 1) source.strides[axis] *= call.attributes[key::strides][axis];
  }
  copy(source, output);
}

void expand(const Call& call) { copy(broadcast(call.inputs[0], call.outputs[0].shape), call.outputs[0]); }

void concat(const Call& call) {
  const auto axis = static_cast<int>(call.attributes[key::axis]);
  int64_t start = 0;
  for (const View& input : call.inputs) {
    copy(input, narrowed(call.outputs[0], axis, start, input.shape[axis]));
    start += input.shape[axis];
  }
}

/// The position within `size` elements that padding at `position` repeats.
int64_t repeatedPosition(int64_t position, int64_t size, ir::PadMode mode) {
  if (mode == ir::PadMode::Edge || size == 1) return std::clamp<int64_t>(position, 0, size - 1);
  const int64_t period = mode == ir::PadMode::Wrap ? size : 2 * (size - 1);
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

void pad(const Call& call) {
  const View& x = call.inputs[0];
  const View& output = call.outputs[0];
  const ir::Dims& before = call.attributes[key::before];
  const ir::PadMode mode = call.attributes[key::padMode];
  if (output.size() == 0) return;
  if (mode == ir::PadMode::Constant) {
    copy(broadcast({x.type, {}, {}, call.inputs[1].data}, output.shape), output);
  } else if (x.size() == 0) {
    fail("an empty tensor has no elements to pad with");
  }

  View done = output;
  for (int axis = 0; axis < x.rank(); ++axis) done = narrowed(done, axis, before[axis].offset(), x.shape[axis]);
  copy(x, done);
  if (mode == ir::PadMode::Constant) return;

  // The finished part grows by one axis at a time, from its own elements.
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t first = -before[axis].offset();
    for (int64_t position = first; position < first + output.shape[axis]; ++position) {
      const int64_t source = repeatedPosition(position, x.shape[axis], mode);
      if (source != position) copy(narrowed(done, axis, source, 1), narrowed(done, axis, position, 1));
    }
    done = narrowed(done, axis, first, output.shape[axis]);
  }
}

void gather(const Call& call) {
  const View& x = call.inputs[0];
  const View& indices = call.inputs[1];
  const auto axis = static_cast<int>(call.attributes[key::axis]);
  const int64_t size = x.shape[axis];

  // One index fills `target`, which is the output without the axes of the indices.
  View target = call.outputs[0];
  const auto first = target.strides.begin() + axis;
  const View positions{target.type, indices.shape, Extents(first, first + indices.rank()), target.data};
  target.strides.insert(target.strides.erase(first, first + indices.rank()), 0);
  target.shape = x.shape;
  target.shape[axis] = 1;

  forEachIndex(indices.shape, [&](const Extents& position) {
    const auto index = read<int64_t>(indices, offsetOf(indices, position));
    if (index < -size || index >= size) fail("the index {} is out of range for axis {} of size {}", index, axis, size);
    copy(narrowed(x, axis, index < 0 ? index + size : index, 1), shifted(target, offsetOf(positions, position)));
  });
}

void bitCast(const Call& call) { copy(call.inputs[0], call.outputs[0]); }

constexpr OpEvaluator kEvaluators[] = {
    {&op::BitCast, bitCast}, {&op::Constant, constant}, {&op::Sizes, sizes},
    {&op::Iota, iota},       {&op::Reshape, reshape},   {&op::Transpose, transpose},
    {&op::Slice, slice},     {&op::Expand, expand},     {&op::Concat, concat},
    {&op::Pad, pad},         {&op::Gather, gather},
};

}  // namespace

std::span<const OpEvaluator> movementEvaluators() { return kEvaluators; }

}  // namespace willow::reference
