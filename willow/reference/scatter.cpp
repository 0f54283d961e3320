// The evaluators of GatherAlong, Scatter and Overwrite.
#include "willow/ir/scatter_ops.hpp"
#include "willow/reference/arithmetic.hpp"
#include "willow/reference/elements.hpp"
#include "willow/reference/families.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::reference {
namespace {

using ir::Update;

/// From this length on, copying a row beats moving its elements.
constexpr int64_t kShortestRow = 16;

template <class T>
T updated(Update update, T old, T given) {
  if (update == Update::Add) return plus(old, given);
  if (update == Update::Multiply) return times(old, given);
  return update == Update::Max ? larger(old, given) : smaller(old, given);
}

/// Positions along an axis, as offsets in a view of it.
class Indexed {
 public:
  Indexed(const View& view, const Call& call) : origins(view) {
    const int64_t number = call.attributes[ir::key::axis];
    axis = {number, view.shape[number], std::exchange(origins.strides[number], 0)};
    origins.shape = call.inputs[1].shape;
  }

  /// Small enough to stay in registers.
  struct Axis {
    int64_t number, size, stride;

    int64_t offsetOf(int64_t index) const {
      const int64_t position = index < 0 ? index + size : index;
      if (static_cast<uint64_t>(position) >= static_cast<uint64_t>(size)) refuse(index, number, size);
      return position * stride;
    }
  };

  /// Where each index would lead if it were zero.
  View origins;
  Axis axis{};

 private:
  [[noreturn]] static void refuse(int64_t index, int64_t axis, int64_t size) {
    fail("the index {} is out of range for axis {} of size {}", index, axis, size);
  }
};

/// Calls `body(element at the index, element of `plain`)` for each index, in row-major order.
template <class T, class Body>
void forEachIndexed(const Call& call, const View& view, const View& plain, const Body& body) {
  const Indexed indexed(view, call);
  const auto visit = [&, axis = indexed.axis](const auto* index, const Runs& runs) {
    auto *far = reinterpret_cast<T*>(runs[1].data), *near = reinterpret_cast<T*>(runs[2].data);
    const int64_t indexStride = runs[0].stride, farStride = runs[1].stride, nearStride = runs[2].stride;
    for (int64_t left = runs.length(); left > 0; --left, index += indexStride, far += farStride, near += nearStride)
      body(far[axis.offsetOf(*index)], *near);
  };
  for (Runs runs({&call.inputs[1], &indexed.origins, &plain}, INT64_MAX); runs.next();) {
    runs[0].type == DataType::INT32 ? visit(reinterpret_cast<const int32_t*>(runs[0].data), runs)
                                    : visit(reinterpret_cast<const int64_t*>(runs[0].data), runs);
  }
}

/// Calls `visitor(T{})` for a number type of that width. Elements that are only moved need no more.
template <class Visitor>
void visitWidth(DataType type, const Visitor& visitor) {
  visitType(bitsOf(type) == 64 ? DataType::INT64 : widthOf(type) == 1 ? DataType::UINT8 : type, visitor);
}

void gatherAlong(const Call& call) {
  visitWidth(call.outputs[0].type, [&]<class T>(T) {
    forEachIndexed<T>(call, call.inputs[0], call.outputs[0], [](T found, T& result) { result = found; });
  });
}

/// For updates that share their index along the last axis.
void replaceRows(const Call& call) {
  const Indexed indexed(call.outputs[0], call);
  for (Runs runs({&call.inputs[1], &indexed.origins, &call.inputs[2]}, INT64_MAX); runs.next();) {
    Run target = runs[1];
    target.data += indexed.axis.offsetOf(Block<int64_t>({runs[0].type, runs[0].data, 0, 1})[0]) * widthOf(target.type);
    copy(runs[2], target);
  }
}

void scatter(const Call& call) {
  const View &updates = call.inputs[2], &output = call.outputs[0];
  const Update update = call.attributes[ir::key::update];
  copy(call.inputs[0], output);
  if (update == Update::Replace) {
    if (const View& indices = call.inputs[1]; indices.strides.back() == 0 && indices.shape.back() >= kShortestRow)
      return replaceRows(call);
    return visitWidth(output.type, [&]<class T>(T) {
      forEachIndexed<T>(call, output, updates, [](T& element, T given) { element = given; });
    });
  }
  visitType(output.type, [&]<class T>(T) {
    using Number = std::conditional_t<std::is_class_v<T>, float, T>;
    forEachIndexed<T>(call, output, updates, [update](T& element, T given) {
      element = T(updated(update, static_cast<Number>(element), static_cast<Number>(given)));
    });
  });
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

constexpr OpEvaluator kEvaluators[] = {
    {&ir::op::GatherAlong, gatherAlong}, {&ir::op::Scatter, scatter}, {&ir::op::Overwrite, overwrite}};

}  // namespace

std::span<const OpEvaluator> scatterEvaluators() { return kEvaluators; }

}  // namespace willow::reference
