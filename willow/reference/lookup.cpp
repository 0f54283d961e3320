// Binary searches of sorted tables, which are read where they lie.
#include <cmath>

#include "willow/ir/lookup_ops.hpp"
#include "willow/reference/dense.hpp"
#include "willow/reference/families.hpp"

namespace willow::reference {
namespace {

/// How many of `count` positions meet a condition that holds up to some position and not after it.
template <class Holds>
int64_t leadingCount(int64_t count, const Holds& holds) {
  if (count == 0) return 0;
  // The number of turns does not depend on the data, so no branch is mispredicted.
  int64_t first = 0;
  for (; count > 1; count -= count / 2) first += holds(first + count / 2 - 1) ? count / 2 : 0;
  return first + holds(first);
}

void findKeys(const Call& call) {
  withElements(call.inputs[1], [&]<class Key>(const Key* keys, const Extents& strides) {
    using Wide = std::conditional_t<std::is_floating_point_v<Key>, double,
                                    std::conditional_t<std::is_signed_v<Key>, int64_t, uint64_t>>;
    const auto before = [](Wide a, Wide b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
    const auto positionOf = [&, count = call.inputs[1].shape[0], stride = strides[0]](Wide value) {
      const int64_t last = leadingCount(count, [&](int64_t i) { return !before(value, keys[i * stride]); }) - 1;
      return count == 0 || before(keys[std::max<int64_t>(last, 0) * stride], value) ? -1 : last;
    };
    for (Runs runs({&call.inputs[0], &call.outputs[0]}, kBlockSize); runs.next();) {
      const Block<Wide> values(runs[0]);
      const Run to = runs[1];
      for (int64_t i = 0; i < to.count; ++i) reinterpret_cast<int64_t*>(to.data)[i * to.stride] = positionOf(values[i]);
    }
  });
}

class Trie {
 public:
  explicit Trie(const View& edges) : edges_(edges) {}

  int64_t at(int64_t edge, ir::TrieField field) const {
    return edges_.as<int64_t>()[edge * edges_.strides[0] + field * edges_.strides[1]];
  }

  /// −1 if the node has none for that token.
  int64_t edgeFrom(int64_t node, int64_t token) const {
    const auto startOf = [&](int64_t edge) { return std::pair(at(edge, ir::kTrieFrom), at(edge, ir::kTrieToken)); };
    const std::pair wanted(node, token);
    const int64_t edge = leadingCount(edges_.shape[0], [&](int64_t i) { return startOf(i) < wanted; });
    return edge < edges_.shape[0] && startOf(edge) == wanted ? edge : -1;
  }

 private:
  const View& edges_;
};

/// Calls `count(column)` for each n-gram that starts at the first token.
template <class Count>
void followGrams(const Trie& trie, std::span<const int64_t> tokens, int64_t mostSkipped, const Count& count) {
  const int64_t first = trie.edgeFrom(0, tokens[0]);
  if (first < 0) return;
  count(trie.at(first, ir::kTrieColumn));
  for (int64_t step = 1; step < std::ssize(tokens) && step - 1 <= mostSkipped; ++step) {
    for (int64_t next = step, edge = first; next < std::ssize(tokens); next += step) {
      edge = trie.edgeFrom(trie.at(edge, ir::kTrieTo), tokens[next]);
      if (edge < 0) break;
      count(trie.at(edge, ir::kTrieColumn));
    }
  }
}

void countGrams(const Call& call) {
  const View& output = call.outputs[0];
  const Trie trie(call.inputs[1]);
  const std::vector<int64_t> tokens = loadDense<int64_t>(call.inputs[0]);
  const int64_t length = call.inputs[0].shape[1], mostSkipped = call.attributes[ir::key::mostSkipped];
  const int64_t columns = output.shape[1], stride = output.strides[1];
  for (int64_t row = 0; row < output.shape[0]; ++row) {
    float* counts = output.as<float>() + row * output.strides[0];
    for (int64_t column = 0; column < columns; ++column) counts[column * stride] = 0;
    const auto count = [&](int64_t column) {
      if (column >= 0 && column < columns) ++counts[column * stride];
    };
    for (int64_t start = 0; start < length; ++start)
      followGrams(trie, std::span(tokens).subspan(row * length + start, length - start), mostSkipped, count);
  }
}

constexpr OpEvaluator kEvaluators[] = {{&ir::op::Find, findKeys}, {&ir::op::CountGrams, countGrams}};

}  // namespace

std::span<const OpEvaluator> lookupEvaluators() { return kEvaluators; }

}  // namespace willow::reference
