// Subgraphs, with what they capture made explicit, and If: decided while importing where sizes decide it, or else kept.
#include "willow/onnx/import/importer.hpp"
#include "willow/onnx/import/order.hpp"
#include "willow/onnx/import/scope.hpp"

namespace willow::importer {
namespace {

/// A subgraph gets its own copy of a constant, so that passes can fold it.
bool isPassedIn(const Value* value) { return value && !value->recipe(); }

}  // namespace

Scope::Bindings Scope::capturedBy(const SourceNode& node) {
  Bindings captures;
  for (const std::string_view name : capturesOf(node)) captures.emplace_back(name, valueOf(name));
  return captures;
}

ir::GraphPtr Scope::newSubgraph() {
  return state_.subgraphs.emplace_back(std::make_shared<ir::Graph>(target_.sharedSymbols()));
}

void Scope::addOperands(Values& operands, const Bindings& captures) {
  for (const auto& [name, value] : captures) {
    if (isPassedIn(value)) operands.push_back(value);
  }
}

Scope::Bindings Scope::passInto(ir::Graph& graph, Bindings captures) {
  for (auto& [name, value] : captures) {
    if (!value) continue;
    const Value* outer = value;
    value = isPassedIn(outer) ? graph.addInput("", outer->type()) : ir::Editor(graph).constant(outer->recipe());
    value->name = name;
    if (isPassedIn(outer)) state_.contents.capture(*value, *outer);
  }
  return captures;
}

Values Scope::importSubgraph(ir::Graph& target, const SourceGraph& source, const Values& arguments,
                             const Bindings& captures, const ir::Origin& origin) {
  Scope inner = nested(target, source, environment_);
  inner.parent_ = {parent_.names, origin.chip, origin.pipelineStage};
  for (const auto& [captured, value] : captures) {
    // The other branch may capture a name that this one gives to an initializer.
    if (!inner.initializers_.contains(captured)) inner.bind(captured, value);
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i]->name.empty()) arguments[i]->name = source.inputs[i].name;
    inner.bind(source.inputs[i].name, arguments[i]);
  }
  Values results = inner.importAll();
  if (std::ranges::find(results, nullptr) != results.end()) fail("a subgraph leaves out a result");
  return results;
}

Values Scope::importIf(const SourceNode& node, Value* condition, const ir::Origin& origin) {
  if (!target_.symbols().equal(condition->type().size(), 1))
    fail("the condition must be one bool, but {}", describe(condition));
  if (state_.contents.followsFromSizes(*condition)) return inlineBranch(node, condition, origin);
  try {
    return keepBranches(node, condition, origin);
  } catch (const NeedsValues&) {
    throw;
  } catch (const Error&) {
    // The branches give different shapes, or one does not suit these sizes. Where small inputs choose between them,
    // each choice can have a variant of its own.
    if (!state_.contents.canFollow(*condition)) throw;
    return inlineBranch(node, condition, origin);
  }
}

Values Scope::inlineBranch(const SourceNode& node, Value* condition, const ir::Origin& origin) {
  const bool isThen = !target_.symbols().equal(state_.contents.dimsOf(*condition)[0], 0);
  return importBranch(target_, node, isThen, capturedBy(node), origin);
}

Values Scope::keepBranches(const SourceNode& node, Value* condition, const ir::Origin& origin) {
  const Bindings captures = capturedBy(node);
  Values operands{condition};
  addOperands(operands, captures);
  const auto makeBranch = [&](bool isThen) {
    ir::GraphPtr graph = newSubgraph();
    const Values results = importBranch(*graph, node, isThen, passInto(*graph, captures), origin);
    for (size_t i = 0; i < results.size(); ++i) graph->addOutput(std::string(node.outputs[i]), results[i]);
    return graph;
  };
  return ir::Editor(target_, origin)
      .addNode(op::If, operands, {key::thenBranch(makeBranch(true)), key::elseBranch(makeBranch(false))})
      .outputs();
}

Values Scope::importBranch(ir::Graph& target, const SourceNode& node, bool isThen, const Bindings& captures,
                           const ir::Origin& origin) {
  const std::string_view name = isThen ? "then_branch" : "else_branch";
  const SourceGraph* source = findAttribute(node.attributes, name)->graph();
  if (!source || !source->inputs.empty() || source->outputs.size() != node.outputs.size()) {
    fail("{} must be a graph with no inputs and {} outputs", name, node.outputs.size());
  }
  return importSubgraph(target, *source, {}, captures, origin);
}

}  // namespace willow::importer
