#include "willow/onnx/import/order.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "willow/support/fail.hpp"

namespace willow::importer {
namespace {

/// Null for an input or an initializer.
using Producers = std::unordered_map<std::string_view, const SourceNode*>;

Names readsOf(const SourceNode& node) {
  Names names = node.inputs;
  std::ranges::copy(capturesOf(node), std::back_inserter(names));
  std::erase(names, "");
  return names;
}

Producers producersIn(const SourceGraph& graph) {
  Producers producers;
  for (const StoredTensor& initializer : graph.initializers) {
    if (!producers.emplace(initializer.name(), nullptr).second)
      fail("there are two initializers named '{}'", initializer.name());
  }
  // An input may also be an initializer, which is then its default.
  std::unordered_set<std::string_view> inputs;
  for (const Declaration& input : graph.inputs) {
    if (!inputs.insert(input.name).second) fail("there are two inputs named '{}'", input.name);
    producers.emplace(input.name, nullptr);
  }
  for (const SourceNode& node : graph.nodes) {
    for (const std::string_view name : node.outputs) {
      if (!name.empty() && !producers.emplace(name, &node).second) {
        fail("node '{}' ({}): the tensor '{}' is defined twice", node.label(), node.qualifiedOp(), name);
      }
    }
  }
  return producers;
}

}  // namespace

std::set<std::string_view> capturesOf(const SourceNode& node) {
  std::set<std::string_view> captures;
  for (const SourceAttribute& attribute : node.attributes) {
    const SourceGraph* graph = attribute.graph();
    if (!graph) continue;
    const Producers own = producersIn(*graph);
    const auto read = [&](std::string_view name) {
      if (!name.empty() && !own.contains(name)) captures.insert(name);
    };
    for (const SourceNode& inner : graph->nodes) std::ranges::for_each(readsOf(inner), read);
    std::ranges::for_each(graph->outputs, read, &Declaration::name);
  }
  return captures;
}

std::vector<const SourceNode*> runOrder(const SourceGraph& graph, const std::set<std::string_view>& outer) {
  Producers producers = producersIn(graph);
  for (const std::string_view name : outer) producers.emplace(name, nullptr);
  for (const Declaration& output : graph.outputs) {
    if (!output.name.empty() && !producers.contains(output.name)) fail("nothing defines the output '{}'", output.name);
  }

  // Depth first, with a stack of its own. A node is open from when its producers are pushed until it is placed.
  enum class State : uint8_t { New, Open, Placed };
  std::vector<State> states(graph.nodes.size(), State::New);
  const auto stateOf = [&](const SourceNode* node) -> State& { return states[node - graph.nodes.data()]; };
  std::vector<const SourceNode*> order;
  std::vector<const SourceNode*> stack;
  for (size_t i = graph.nodes.size(); i-- > 0;) stack.push_back(&graph.nodes[i]);
  while (!stack.empty()) {
    const SourceNode* node = stack.back();
    if (stateOf(node) != State::New) {
      if (std::exchange(stateOf(node), State::Placed) == State::Open) order.push_back(node);
      stack.pop_back();
      continue;
    }
    stateOf(node) = State::Open;
    for (const std::string_view name : readsOf(*node)) {
      const auto found = producers.find(name);
      if (found == producers.end())
        fail("node '{}' ({}): nothing defines its input '{}'", node->label(), node->qualifiedOp(), name);
      if (!found->second) continue;
      if (stateOf(found->second) == State::Open) {
        fail("node '{}' ({}): the graph has a cycle through its input '{}'", node->label(), node->qualifiedOp(), name);
      }
      stack.push_back(found->second);
    }
  }
  return order;
}

std::vector<const SourceNode*> neededFor(const std::vector<const SourceNode*>& order, const Names& tensors) {
  std::unordered_set<std::string_view> wanted(tensors.begin(), tensors.end());
  std::vector<const SourceNode*> needed;
  for (const SourceNode* node : order | std::views::reverse) {
    if (std::ranges::none_of(node->outputs, [&](std::string_view name) { return wanted.contains(name); })) continue;
    needed.push_back(node);
    for (const std::string_view name : readsOf(*node)) wanted.insert(name);
  }
  std::ranges::reverse(needed);
  return needed;
}

}  // namespace willow::importer
