// The ops that select elements by their data. Sorting needs working memory, so two of these allocate.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "willow/ir/selection_ops.hpp"
#include "willow/reference/dense.hpp"
#include "willow/reference/families.hpp"

namespace willow::reference {
namespace {

void truePositions(const Call& call) {
  const View &mask = call.inputs[0], &output = call.outputs[0];
  const auto* flags = mask.as<const uint8_t>();
  auto* positions = output.as<int64_t>();
  const int64_t size = mask.shape[0], step = mask.strides[0], stride = output.strides[0];
  int64_t count = 0;
  // With no branch on the mask, which a processor cannot predict.
  for (int64_t i = 0; i < size; ++i) {
    positions[count * stride] = i;
    count += flags[i * step] != 0;
  }
  for (int64_t i = count; i < size; ++i) positions[i * stride] = 0;
  positions[size * stride] = count;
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

/// Sorts by one byte after another, from the lowest, and skips those in which all the keys agree.
template <class Key>
void sortByBytes(const Key* keys, int64_t stride, std::span<int64_t> order) {
  const auto bitsAt = [=](int64_t row) {
    return static_cast<uint64_t>(keys[row * stride]) ^ uint64_t { std::is_signed_v<Key> } << 63;
  };
  uint64_t varying = 0;
  for (int64_t row = 0; row < std::ssize(order); ++row) varying |= bitsAt(row) ^ bitsAt(0);
  if (varying == 0) std::iota(order.begin(), order.end(), 0);
  // Empty for the first pass, which takes the rows as they come.
  std::vector<int64_t> before;
  for (int shift = 0; shift < 64; shift += 8) {
    if ((varying >> shift & 0xff) == 0) continue;
    std::array<int64_t, 256> starts{};
    for (int64_t row = 0; row < std::ssize(order); ++row) ++starts[bitsAt(row) >> shift & 0xff];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), int64_t{0});
    for (int64_t i = 0; i < std::ssize(order); ++i) {
      const int64_t row = before.empty() ? i : before[i];
      order[starts[bitsAt(row) >> shift & 0xff]++] = row;
    }
    if (varying >> shift > 0xff) before.assign(order.begin(), order.end());
  }
}

void sortRows(const Call& call) {
  const View &rows = call.inputs[0], &output = call.outputs[0];
  const bool isDense = output.strides[0] == 1;
  std::vector<int64_t> apart(isDense ? 0 : rows.shape[0]);
  const std::span order(isDense ? output.as<int64_t>() : apart.data(), rows.shape[0]);
  withElements(rows, [&]<class Key>(const Key* keys, const Extents& strides) {
    if constexpr (std::is_integral_v<Key>) {
      if (rows.shape[1] == 1) return sortByBytes(keys, strides[0], order);
    }
    const auto before = [](Key a, Key b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order,
                             [&, width = rows.shape[1], down = strides[0], along = strides[1]](int64_t a, int64_t b) {
                               for (int64_t i = 0; i < width; ++i) {
                                 const Key x = keys[a * down + i * along], y = keys[b * down + i * along];
                                 if (before(x, y) || before(y, x)) return before(x, y);
                               }
                               return false;
                             });
  });
  if (!isDense) storeDense(apart, output);
}

constexpr OpEvaluator kEvaluators[] = {
    {&ir::op::TruePositions, truePositions}, {&ir::op::Suppress, suppress}, {&ir::op::SortRows, sortRows}};

}  // namespace

std::span<const OpEvaluator> selectionEvaluators() { return kEvaluators; }

}  // namespace willow::reference
