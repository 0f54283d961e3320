// The ops that select elements by their data. Sorting needs working memory, so two of these allocate.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "willow/ir/selection_ops.hpp"
#include "willow/reference/elements.hpp"
#include "willow/reference/families.hpp"

namespace willow::reference {
namespace {

void truePositions(const Call& call) {
  const View &mask = call.inputs[0], &output = call.outputs[0];
  const auto at = [&](int64_t index) -> int64_t& { return output.as<int64_t>()[index * output.strides[0]]; };
  int64_t count = 0;
  for (int64_t i = 0; i < mask.shape[0]; ++i) {
    at(i) = 0;
    if (mask.as<uint8_t>()[i * mask.strides[0]] != 0) at(count++) = i;
  }
  at(mask.shape[0]) = count;
}

struct Box {
  std::array<float, 2> low, high;

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

Box boxAt(const View& boxes, int64_t batch, int64_t index, bool centred) {
  const float* first = boxes.as<float>() + batch * boxes.strides[0] + index * boxes.strides[1];
  Box box{};
  for (int axis = 0; axis < 2; ++axis) {
    const float a = first[axis * boxes.strides[2]], b = first[(axis + 2) * boxes.strides[2]];
    box.low[axis] = centred ? a - b / 2 : std::min(a, b);
    box.high[axis] = centred ? a + b / 2 : std::max(a, b);
  }
  return box;
}

bool overlapsByMore(const Box& a, const Box& b, float threshold) {
  const auto common = [&](int axis) {
    return std::min(a.high[axis], b.high[axis]) - std::max(a.low[axis], b.low[axis]);
  };
  if (common(0) <= 0 || common(1) <= 0) return false;
  const float shared = common(0) * common(1);
  return shared / (a.area() + b.area() - shared) > threshold;
}

void suppress(const Call& call) {
  const View &boxes = call.inputs[0], &scores = call.inputs[1], &output = call.outputs[0];
  const float overlap = *call.inputs[2].as<float>(), lowest = *call.inputs[3].as<float>();
  const bool centred = call.attributes[ir::key::centred];
  const int64_t most = call.attributes[ir::key::most][0].example();
  const auto setRow = [&](int64_t row, std::array<int64_t, 3> values) {
    for (int i = 0; i < 3; ++i) output.as<int64_t>()[row * output.strides[0] + i * output.strides[1]] = values[i];
  };
  int64_t count = 0;
  std::vector<std::pair<float, int64_t>> candidates;
  std::vector<Box> kept;
  forEachIndex({scores.shape[0], scores.shape[1]}, [&](const Extents& group) {
    const float* row = scores.as<float>() + offsetOf(scores, group);
    candidates.clear();
    kept.clear();
    for (int64_t box = 0; box < scores.shape[2]; ++box) {
      // The index is negated so that, among equal scores, the first box comes first.
      if (row[box * scores.strides[2]] > lowest) candidates.emplace_back(row[box * scores.strides[2]], -box);
    }
    for (std::ranges::make_heap(candidates); !candidates.empty() && std::ssize(kept) < most; candidates.pop_back()) {
      std::ranges::pop_heap(candidates);
      const Box box = boxAt(boxes, group[0], -candidates.back().second, centred);
      if (std::ranges::any_of(kept, [&](const Box& other) { return overlapsByMore(box, other, overlap); })) continue;
      kept.push_back(box);
      setRow(count++, {group[0], group[1], -candidates.back().second});
    }
  });
  for (int64_t row = count; row < output.shape[0]; ++row) setRow(row, {row + 1 == output.shape[0] ? count : 0, 0, 0});
}

void sortRows(const Call& call) {
  const View &rows = call.inputs[0], &output = call.outputs[0];
  std::vector<int64_t> order(rows.shape[0]);
  std::iota(order.begin(), order.end(), 0);
  visitWide(rows.type, [&]<class Wide>(Wide) {
    std::vector<Wide> values;
    forEachElement<Wide>(rows, [&](Wide value) { values.push_back(value); });
    const auto rowAt = [&](int64_t row) { return std::span(values).subspan(row * rows.shape[1], rows.shape[1]); };
    const auto before = [](Wide a, Wide b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
    std::ranges::stable_sort(
        order, [&](int64_t a, int64_t b) { return std::ranges::lexicographical_compare(rowAt(a), rowAt(b), before); });
  });
  for (int64_t i = 0; i < rows.shape[0]; ++i) output.as<int64_t>()[i * output.strides[0]] = order[i];
}

constexpr OpEvaluator kEvaluators[] = {
    {&ir::op::TruePositions, truePositions}, {&ir::op::Suppress, suppress}, {&ir::op::SortRows, sortRows}};

}  // namespace

std::span<const OpEvaluator> selectionEvaluators() { return kEvaluators; }

}  // namespace willow::reference
