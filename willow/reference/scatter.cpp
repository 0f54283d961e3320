// The evaluators of Scatter and Overwrite.
#include "willow/ir/scatter_ops.hpp"
#include "willow/reference/arithmetic.hpp"
#include "willow/reference/elements.hpp"
#include "willow/reference/families.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::reference {
namespace {

using ir::Update;

template <class T>
T updated(Update update, T old, T given) {
  if (update == Update::Add) return plus(old, given);
  if (update == Update::Multiply) return times(old, given);
  return update == Update::Max ? larger(old, given) : smaller(old, given);
}

template <class T>
void combine(Update update, const Run& updates, const Run& target) {
  using Number = std::conditional_t<std::is_class_v<T>, float, T>;
  const auto* given = reinterpret_cast<const T*>(updates.data);
  for (int64_t i = 0; i < target.count; ++i) {
    T& element = reinterpret_cast<T*>(target.data)[i * target.stride];
    element = T(updated(update, static_cast<Number>(element), static_cast<Number>(given[i * updates.stride])));
  }
}

using Apply = void (*)(Update update, const Run& updates, const Run& target);

/// The type is chosen once, since most runs that are applied have one element.
Apply applierFor(Update update, DataType type) {
  if (update == Update::Replace) return [](Update, const Run& updates, const Run& target) { copy(updates, target); };
  return visitType(type, []<class T>(T) -> Apply { return combine<T>; });
}

void scatter(const Call& call) {
  const View &indices = call.inputs[1], &updates = call.inputs[2], &output = call.outputs[0];
  const int64_t axis = call.attributes[ir::key::axis], size = output.shape[axis], width = widthOf(output.type);
  const Update update = call.attributes[ir::key::update];
  const Apply apply = applierFor(update, output.type);
  copy(call.inputs[0], output);

  // Where each update would go if its index were zero.
  View origins = output;
  origins.shape = updates.shape;
  origins.strides[axis] = 0;
  for (Runs runs({&indices, &updates, &origins}, kBlockSize); runs.next();) {
    // Updates that share an index, as those of a whole row do, go together.
    const int64_t count = runs[0].stride == 0 ? runs.length() : 1;
    const Block<int64_t> block({runs[0].type, runs[0].data, runs[0].stride, runs.length() / count});
    for (int64_t i = 0; i < runs.length(); i += count) {
      const int64_t index = block[i];
      if (index < -size || index >= size) {
        fail("the index {} is out of range for axis {} of size {}", index, axis, size);
      }
      const auto part = [&](const Run& run, int64_t offset) {
        return Run{run.type, run.data + (i * run.stride + offset) * width, run.stride, count};
      };
      apply(update, part(runs[1], 0), part(runs[2], (index < 0 ? index + size : index) * output.strides[axis]));
    }
  }
}

void overwrite(const Call& call) {
  const View &x = call.inputs[0], &updates = call.inputs[1], &output = call.outputs[0];
  const auto axis = static_cast<int>(call.attributes[ir::key::axis]);
  const Extents outer(output.shape.begin(), output.shape.begin() + axis);
  const View starts = broadcast(call.inputs[2], outer);
  uint64_t zero = 0;
  copy(broadcast({output.type, {}, {}, &zero}, output.shape), output);
  forEachIndex(outer, [&](const Extents& index) {
    const auto start = read<int64_t>(starts, offsetOf(starts, index));
    ir::requireRoom(start, updates.shape[axis], output.shape[axis]);
    const auto rows = [&](const View& view, int64_t first, int64_t count) {
      View part = narrowed(shifted(view, offsetOf(view, index)), axis, first, count);
      std::fill_n(part.shape.begin(), axis, 1);
      return part;
    };
    const int64_t kept = call.attributes[ir::key::clears] ? std::min(start, x.shape[axis]) : x.shape[axis];
    copy(rows(x, 0, kept), rows(output, 0, kept));
    copy(rows(updates, 0, updates.shape[axis]), rows(output, start, updates.shape[axis]));
  });
}

constexpr OpEvaluator kEvaluators[] = {{&ir::op::Scatter, scatter}, {&ir::op::Overwrite, overwrite}};

}  // namespace

std::span<const OpEvaluator> scatterEvaluators() { return kEvaluators; }

}  // namespace willow::reference
