#include "willow/ir/verifier.hpp"

#include <algorithm>
#include <unordered_map>

#include "willow/support/fail.hpp"

namespace willow::ir {
namespace {

/// For each value defined so far, how often it has been read.
using ReadCounts = std::unordered_map<const Value*, size_t>;

void verifyNode(const Node& node, ReadCounts& reads, Symbols& symbols) {
  for (const Value* input : node.inputs()) {
    const auto found = reads.find(input);
    if (found == reads.end()) fail("it reads a value that is not defined before it");
    ++found->second;
  }
  // A rewrite may have swapped an operand for one whose sizes only a guard makes equal, so forms may differ.
  const auto agrees = [](const Type& type, const Value* value) {
    return type.element == value->element() && examples(type.shape) == examples(value->shape());
  };
  if (!std::ranges::equal(node.op().shapeRule({node.inputs(), node.attributes(), symbols}), node.outputs(), agrees)) {
    fail("its results do not have the types that its shape rule gives");
  }
  for (const Graph* subgraph : subgraphsOf(node)) verify(*subgraph);
  for (const Value* output : node.outputs()) reads[output] = 0;
}

}  // namespace

void verify(const Graph& graph) {
  Symbols symbols = graph.symbols();
  ReadCounts reads;
  for (const Value* input : graph.inputs()) reads[input] = 0;
  for (const Node& node : graph.nodes()) {
    withPlace([&] { return fmt::format("malformed graph: {} ({})", node.origin.describe(), node.op().name); },
              [&] { verifyNode(node, reads, symbols); });
  }
  for (const auto& [name, value] : graph.outputs()) {
    if (!reads.contains(value)) fail("malformed graph: the output '{}' is not defined", name);
  }
  if (std::ranges::any_of(reads, [](const auto& entry) { return entry.first->users().size() != entry.second; })) {
    fail("malformed graph: a value's list of users is out of date");
  }
}

}  // namespace willow::ir
