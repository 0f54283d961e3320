// Subgraphs, with what they capture made explicit; If, which is kept unless sizes decide it; and SequenceMap.
#include "willow/onnx/import/containers.hpp"
#include "willow/onnx/import/importer.hpp"
#include "willow/onnx/import/order.hpp"
#include "willow/onnx/import/scope.hpp"

namespace willow::importer {
namespace {

/// A subgraph gets its own copy of a constant, so that passes can fold it.
bool isPassedIn(const Value* value) { return value && !value->recipe(); }

const Value* beforeConversions(const Value* value) {
  while (value->producer(op::Cast) || value->producer(op::Reshape)) value = value->producer()->input(0);
  return value;
}

/// Whether the condition compares an integer input with a constant. Such an input, a sample rate say, is a setting that
/// seldom changes, and a variant for each branch runs on tuned kernels.
bool testsSetting(const Value* condition) {
  const ir::Node* test = beforeConversions(condition)->producer(op::Equal);
  if (!test) return false;
  const Value *a = beforeConversions(test->input(0)), *b = beforeConversions(test->input(1));
  if (a->recipe()) std::swap(a, b);
  return !a->producer() && !isFloat(a->element()) && b->recipe();
}

}  // namespace

Scope::Bindings Scope::capturedBy(const SourceNode& node) {
  Bindings captures;
  for (const std::string_view name : capturesOf(node)) captures.emplace_back(name, lookUp(name));
  return captures;
}

ir::GraphPtr Scope::newSubgraph() {
  return state_.subgraphs.emplace_back(std::make_shared<ir::Graph>(target_.sharedSymbols()));
}

void Scope::addOperands(Values& operands, const Bindings& captures) {
  for (const auto& [name, value] : captures) {
    std::ranges::copy_if(tensorsIn(value), std::back_inserter(operands), isPassedIn);
  }
}

Scope::Bindings Scope::passInto(ir::Graph& graph, Bindings captures) {
  ir::Editor editor(graph);
  const auto pass = [&](const Value* outer) {
    if (!isPassedIn(outer)) return editor.constant(outer->recipe());
    Value* inner = graph.addInput("", outer->type());
    state_.contents.capture(*inner, *outer);
    return inner;
  };
  for (auto& [name, value] : captures) {
    if (!value) continue;
    value = withTensors(editor, value, pass);
    value->name = name;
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
  if (testsSetting(condition) && state_.contents.canFollow(*condition)) return inlineBranch(node, condition, origin);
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
  const auto fill = [&](ir::Graph& graph, bool isThen) {
    Values results = importBranch(graph, node, isThen, passInto(graph, captures), origin);
    for (size_t i = 0; i < results.size(); ++i) {
      for (Value* tensor : tensorsIn(results[i])) graph.addOutput(std::string(node.outputs[i]), tensor);
    }
    return results;
  };
  const ir::GraphPtr thenBranch = newSubgraph(), elseBranch = newSubgraph();
  Values results = fill(*thenBranch, true);
  if (!std::ranges::equal(results, fill(*elseBranch, false), haveOneForm))
    unsupported("a choice, by data, between sequences of different lengths or between a value and none");

  ir::Editor editor(target_, origin);
  const ir::Node& kept = editor.addNode(op::If, operands, {key::thenBranch(thenBranch), key::elseBranch(elseBranch)});
  size_t next = 0;
  for (Value*& result : results) result = withTensors(editor, result, [&](Value*) { return kept.output(next++); });
  return results;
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

Values Scope::importSequenceMap(const SourceNode& node, NodeReader& reader, const ir::Origin& origin) {
  const SourceGraph* body = findAttribute(node.attributes, "body")->graph();
  if (!body || body->inputs.size() != node.inputs.size() || body->outputs.size() != node.outputs.size()) {
    fail("the body must be a graph with {} inputs and {} outputs", node.inputs.size(), node.outputs.size());
  }
  const size_t length = reader.symbols().specialize(Sequence::whole(reader.input()).length());
  std::vector<Values> arguments(length), results(node.outputs.size());
  for (Value* input : reader.inputs()) {
    const Values items = isSequence(input) ? Sequence::whole(input).items(reader) : Values(length, input);
    if (items.size() != length) fail("the sequences must have one length, but have {} and {}", length, items.size());
    for (size_t i = 0; i < length; ++i) arguments[i].push_back(items[i]);
  }
  for (const Values& each : arguments) {
    const Values mapped = importSubgraph(target_, *body, each, capturedBy(node), origin);
    for (size_t i = 0; i < mapped.size(); ++i) results[i].push_back(mapped[i]);
  }
  Values sequences;
  for (size_t i = 0; i < results.size(); ++i) {
    const DataType element = length > 0 ? results[i][0]->element() : body->outputs[i].type;
    sequences.push_back(Sequence::from(element, results[i]).addTo(reader));
  }
  return sequences;
}

}  // namespace willow::importer
