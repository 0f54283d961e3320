#include "willow/passes/rewriter.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "willow/support/fail.hpp"

namespace willow::passes {
using namespace ir;
namespace {

/// Ten times what the longest real pattern gathers. Without a limit, collapsing a chain would take quadratic time.
constexpr size_t kMostNames = 256;

/// A new node lists the names of its parts in source order, as far as that is known. Its own placement wins.
void inherit(Origin& heir, std::vector<Origin> erased) {
  if (erased.empty()) return;
  if (heir.names == erased.front().names) heir.names = std::exchange(erased.back().names, {});
  for (Origin& origin : erased | std::views::reverse) {
    if (heir.names.size() >= kMostNames) origin.names.clear();
    heir.merge(origin);
  }
}

/// One walk from the first node to the last. After a rewrite it goes on with the nodes that the pattern added.
bool sweep(Graph& graph, std::initializer_list<Pattern> patterns) {
  std::list<Node>& nodes = graph.nodes();
  // The last node that no pattern fitted, or the end if there is none.
  auto settled = nodes.end();
  const Rewriter::Listener stepBack = [&](const Node& erased) {
    if (settled == nodes.end() || &*settled != &erased) return;
    settled = settled == nodes.begin() ? nodes.end() : std::prev(settled);
  };

  bool changed = false;
  for (auto node = nodes.begin(); node != nodes.end();
       node = settled == nodes.end() ? nodes.begin() : std::next(settled)) {
    Rewriter rewriter(graph, *node, stepBack);
    if (std::ranges::any_of(patterns, [&](const Pattern& pattern) { return pattern(rewriter, *node); })) {
      changed = true;
    } else {
      settled = node;
    }
  }
  return changed;
}

}  // namespace

bool Rewriter::replace(std::span<Value* const> values) {
  if (values.size() != root_.outputCount()) {
    fail("{} ({}) has {} results, but is replaced by {}", root_.origin.describe(), root_.op().name, root_.outputCount(),
         values.size());
  }
  for (size_t i = 0; i < values.size(); ++i) graph().replaceUses(root_.output(i), values[i]);
  std::vector<Origin> erased = eraseRoot(values);
  if (!values.empty() && values.front()->producer()) inherit(values.front()->producer()->origin, std::move(erased));
  return true;
}

std::vector<Origin> Rewriter::eraseRoot(std::span<Value* const> kept) {
  std::unordered_set<const Node*> decided;
  for (const Value* value : kept) decided.insert(value->producer());

  std::vector<Origin> origins;
  std::vector<Node*> doomed{&root_};
  while (!doomed.empty()) {
    Node& node = *doomed.back();
    doomed.pop_back();
    const std::vector<Value*> inputs = node.inputs();
    if (!node.is(op::Constant)) origins.push_back(std::move(node.origin));
    if (onErase_) onErase_(node);
    graph().erase(node);
    for (const Value* input : inputs) {
      Node* producer = input->producer();
      if (producer && !producer->isUsed() && decided.insert(producer).second) doomed.push_back(producer);
    }
  }
  return origins;
}

bool applyPatterns(Graph& graph, std::initializer_list<Pattern> patterns) {
  // A pattern is rooted at its last node, so one sweep does nearly all. The next finds what losing a user made
  // possible.
  bool changed = false;
  while (sweep(graph, patterns)) changed = true;
  return changed;
}

}  // namespace willow::passes
