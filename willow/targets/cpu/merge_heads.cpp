// Thin convolutions of one tensor, such as a detector's heads, become one that fills a vector.
#include <algorithm>
#include <unordered_map>

#include "willow/passes/matching.hpp"
#include "willow/passes/rewriter.hpp"
#include "willow/targets/cpu/lowering.hpp"

namespace willow::cpu {
namespace {

namespace core = ir::op;
using ir::Node;
using ir::Value;

struct Heads {
  /// In the graph's order.
  std::vector<Node*> convs;
  int64_t channels = 0;
};

bool isHead(const Node& node) {
  return node.is(core::Conv) && node[ir::key::groups] == 1 && node.output()->element() == DataType::FLOAT &&
         passes::isConstant(node.input(1)) && passes::isConstant(node.input(2));
}

int64_t channelsOf(const Node& conv) { return conv.input(1)->shape()[0].example(); }

bool haveSameWindow(const Node& a, const Node& b) {
  const auto filterOf = [](const Node& conv) { return std::span(conv.input(1)->shape()).subspan(1); };
  return std::ranges::equal(filterOf(a), filterOf(b)) && a.attributes().hash() == b.attributes().hash();
}

void merge(ir::Graph& graph, const Heads& heads) {
  const Node& first = *heads.convs.front();
  ir::Editor editor(graph, first.origin, &first);
  const auto joined = [&](size_t operand) {
    std::vector<Value*> parts;
    for (const Node* conv : heads.convs) parts.push_back(editor.constant(conv->input(operand)->recipe()));
    return editor.add(core::Concat, parts, {ir::key::axis(0)});
  };
  Value *filters = joined(1), *biases = joined(2);
  Value* all = passes::withInputs(editor, first, {first.input(0), filters, biases});
  int64_t start = 0;
  for (Node* conv : heads.convs) {
    const int64_t channels = channelsOf(*conv);
    passes::Rewriter rewriter(graph, *conv);
    rewriter.replace(rewriter.slice(all, 1, start, channels));
    start += channels;
  }
}

}  // namespace

void mergeHeads(ir::Graph& graph, kernels::Isa isa) {
  std::vector<Heads> all;
  std::unordered_map<const Value*, size_t> latest;
  for (Node& node : graph.nodes()) {
    if (!isHead(node) || channelsOf(node) == 0 || channelsOf(node) >= lanesOf(isa)) continue;
    const auto [entry, isNew] = latest.try_emplace(node.input(0));
    const auto joins = [&](const Heads& heads) {
      return heads.channels + channelsOf(node) <= lanesOf(isa) && haveSameWindow(*heads.convs.front(), node);
    };
    if (isNew || !joins(all[entry->second])) {
      entry->second = all.size();
      all.emplace_back();
    }
    all[entry->second].convs.push_back(&node);
    all[entry->second].channels += channelsOf(node);
  }
  for (const Heads& heads : all) {
    if (heads.convs.size() > 1) merge(graph, heads);
  }
}

}  // namespace willow::cpu
