#include "willow/onnx/import/observer.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "willow/ir/ops.hpp"
#include "willow/reference/evaluate.hpp"
#include "willow/support/fail.hpp"

namespace willow::importer {

ir::Dims Observer::observe(const ir::Value& value, std::optional<int64_t> guess) {
  if (closed_) fail("'{}' depends on data", value.name);
  const auto number = static_cast<int>(graph_.outputs().size());
  const int64_t count = graph_.symbols().specialize(value.type().size());

  ir::Dims dims;
  for (int64_t i = 0; i < count; ++i) {
    const auto seen = std::ranges::find_if(
        examples_.observed, [&](const ir::Symbol& symbol) { return symbol.input == number && symbol.index == i; });
    const Tensor* values = seen == examples_.observed.end() ? evaluate(value) : nullptr;
    if (seen == examples_.observed.end() && !values && !guess) {
      throw NeedsValues(
          fmt::format("compiling it needs the value of '{}', which depends on the inputs' data", value.name));
    }
    const int64_t example = seen != examples_.observed.end() ? seen->example
                            : values                         ? ir::symbolValue(*values, i)
                                                             : *guess;
    guessed_ = guessed_ || (!values && !hasFeed());
    dims.push_back(graph_.symbols().add({ir::Symbol::Source::Observed, number, i, example}));
  }
  graph_.addOutput("", const_cast<ir::Value*>(&value));
  return dims;
}

const Tensor* Observer::evaluate(const ir::Value& value) {
  std::unordered_set<const ir::Node*> needed{value.producer()};
  for (const ir::Node& node : graph_.nodes() | std::views::reverse) {
    if (!needed.contains(&node) || tensors_.contains(node.output())) continue;
    for (const ir::Value* input : node.inputs()) needed.insert(input->producer());
  }
  // Inputs have no producer.
  if (needed.contains(nullptr)) {
    if (!hasFeed()) return nullptr;
    for (const ir::Value* input : graph_.inputs()) tensors_.emplace(input, examples_.values.at(input->name));
  }
  const std::vector<int64_t> symbols = examplesOf(graph_.symbols().all());
  for (const ir::Node& node : graph_.nodes()) {
    if (!needed.contains(&node) || tensors_.contains(node.output())) continue;
    // An example is checked by a guard in each run, so a weight that it comes from may still change.
    if (node.is(ir::op::Constant)) {
      tensors_[node.output()] = node[ir::key::recipe]->evaluateToStore();
      continue;
    }
    std::vector<Tensor> operands;
    for (const ir::Value* input : node.inputs()) operands.push_back(tensors_.at(input));
    const std::vector<Tensor> results = reference::evaluate(node, operands, symbols);
    for (size_t i = 0; i < results.size(); ++i) tensors_[node.output(i)] = results[i];
  }
  return &tensors_.at(&value);
}

}  // namespace willow::importer
