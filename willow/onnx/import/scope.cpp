#include "willow/onnx/import/scope.hpp"

#include "willow/onnx/import/containers.hpp"
#include "willow/onnx/import/contrib.hpp"
#include "willow/onnx/import/custom.hpp"
#include "willow/onnx/import/importer.hpp"
#include "willow/onnx/import/narrow.hpp"
#include "willow/onnx/import/ops/text.hpp"
#include "willow/onnx/import/order.hpp"
#include "willow/onnx/import/wire.hpp"

namespace willow::importer {
namespace {

// Functions that call functions can make a small file stand for any number of nodes. These bound the time and
// the stack that it takes to refuse one.
constexpr int64_t kMaxNodes = 1 << 20;
constexpr size_t kMaxCallDepth = 100;
/// NumPy's limit too.
constexpr int kMaxRank = 64;

std::optional<int64_t> placementOf(const SourceNode& node, std::string_view attributeName,
                                   std::string_view metadataKey) {
  if (const SourceAttribute* attribute = findAttribute(node.attributes, attributeName)) {
    if (const auto* number = std::get_if<int64_t>(&attribute->value)) return *number;
    fail("the attribute '{}' must be an integer", attributeName);
  }
  const auto entry = node.metadata.find(metadataKey);
  return entry == node.metadata.end() ? std::nullopt : std::optional(parseInteger(entry->second, metadataKey));
}

const Schema& checkedSchema(const SourceNode& node, const Definition& definition) {
  if (definition.opset == 0) fail("the model imports no opset for the domain '{}'", node.domain);
  if (!definition.schema) fail("the op does not exist at this opset");
  if (node.domain.empty() && definition.opset < kOldestOpset &&
      Schema::find("", node.op, kOldestOpset)->sinceVersion() != definition.schema->sinceVersion()) {
    unsupported(fmt::format("the op's form before opset {}", kOldestOpset));
  }
  definition.schema->check(node);
  return *definition.schema;
}

bool dependsOnSymbols(const Value* value) {
  if (isSequence(value)) return std::ranges::any_of(value->producer()->inputs(), dependsOnSymbols);
  return value && (!ir::constants(value->shape()) ||
                   (value->producer(op::Sizes) && !ir::constants((*value->producer())[key::values])));
}

}  // namespace

Scope::Scope(ImportState& state, ir::Graph& target, const SourceGraph& source, Environment environment)
    : state_(state), target_(target), source_(source), environment_(std::move(environment)) {
  for (const StoredTensor& initializer : source.initializers) initializers_[initializer.name()] = &initializer;
}

Value* Scope::valueOf(std::string_view name) { return requireTensor(lookUp(name)); }

Value* Scope::lookUp(std::string_view name) {
  if (name.empty()) return nullptr;
  if (const auto known = values_.find(name); known != values_.end()) return known->second;
  const auto initializer = initializers_.find(name);
  if (initializer == initializers_.end()) fail("nothing defines the tensor '{}'", name);
  Value* value = withPlace([&] { return fmt::format("initializer '{}'", name); },
                           [&] {
                             ir::RecipePtr recipe = admitted(initializer->second->recipe(state_.files));
                             if (variables_ && recipe->type() != DataType::STRING)
                               recipe = variables_->emplace_back(ir::Recipe::variable(std::string(name), recipe));
                             return ir::Editor(target_).constant(std::move(recipe));
                           });
  value->name = name;
  return values_[name] = value;
}

void Scope::import(const SourceNode& unresolved) {
  if (++state_.nodeCount > kMaxNodes) unsupported(fmt::format("a model of more than {} nodes", kMaxNodes));
  const SourceNode node = environment_.resolve(unresolved);
  withPlace([&] { return inOnnxBody_ ? fmt::format("{} in its definition", node.op) : environment_.describe(node); },
            [&] {
              const Values results = apply(node, originOf(node));
              for (size_t i = 0; i < node.outputs.size(); ++i) {
                if (node.outputs[i].empty()) continue;
                if (i >= results.size() || !results[i])
                  unsupported(fmt::format("its output {}, '{}',", i, node.outputs[i]));
                if (results[i]->rank() > kMaxRank) unsupported(fmt::format("a rank above {}", kMaxRank));
                if (results[i]->name.empty()) results[i]->name = node.outputs[i];
                bind(node.outputs[i], results[i]);
              }
            });
}

Scope Scope::nested(ir::Graph& target, const SourceGraph& source, Environment environment) const {
  Scope inner(state_, target, source, std::move(environment));
  inner.callers_ = callers_;
  inner.inOnnxBody_ = inOnnxBody_;
  return inner;
}

/// Results that are made here come back unnamed, for the node around this scope to name.
Values Scope::importAll() {
  std::set<std::string_view> outerNames;
  std::set<const Value*> outerValues;
  for (const auto& [name, value] : values_) {
    outerNames.insert(name);
    outerValues.insert(value);
  }
  for (const SourceNode* node : runOrder(source_, outerNames)) import(*node);
  Values results;
  for (const Declaration& output : source_.outputs) {
    Value* value = results.emplace_back(lookUp(output.name));
    if (value && !outerValues.contains(value)) value->name.clear();
  }
  return results;
}

ir::Origin Scope::originOf(const SourceNode& node) const {
  if (inOnnxBody_) return parent_;
  ir::Origin origin{{parent_.names.empty() ? node.label() : fmt::format("{}/{}", parent_.names[0], node.label())},
                    placementOf(node, "__ipu_number", "willow.chip"),
                    placementOf(node, "__pipeline_stage", "willow.pipeline_stage")};
  origin.merge({{}, parent_.chip, parent_.pipelineStage});
  return origin;
}

Values Scope::apply(const SourceNode& node, const ir::Origin& origin) {
  const Definition definition = state_.definitions.of(node, environment_);
  // An input that the call of a function leaves out is left out for the nodes of its body too.
  SourceNode given = node;
  Values inputs;
  for (std::string_view& name : given.inputs) {
    if (!inputs.emplace_back(lookUp(name))) name = "";
  }
  if (definition.function) return call(*definition.function, node, inputs, origin, false);
  if (definition.custom) {
    return lower([&](NodeReader& reader) { return lowerCustomOp(reader, *definition.custom, node, inputs); },
                 {node, node.attributes, 0, inputs}, origin);
  }
  checkNarrowTypes(node, inputs);
  if (const ContribOp* contrib = findContribOp(node); contrib && definition.opset != 0) {
    contrib->check(given);
    return lower(contrib->lowering, {node, contrib->attributes, definition.opset, inputs}, origin);
  }

  const Schema& schema = checkedSchema(given, definition);
  Values tensors = inputs;
  if (takesContainers(node)) std::ranges::replace_if(tensors, isContainer, nullptr);
  std::ranges::for_each(tensors, requireTensor);
  // ONNX's bodies are not all valid for every type that their op takes, though their meaning is plain. And a tensor
  // also stands for an optional that holds it.
  if (!inOnnxBody_ && !node.op.starts_with("Optional")) schema.checkTypes(tensors);
  const CheckedNode checked{node, schema.defaults(), definition.opset, inputs};
  if (isIf(node)) return lower([&](NodeReader&) { return importIf(node, inputs[0], origin); }, checked, origin);
  if (isLoop(node)) return lower([&](NodeReader& reader) { return importLoop(node, reader, origin); }, checked, origin);
  if (isSequenceMap(node))
    return lower([&](NodeReader& reader) { return importSequenceMap(node, reader, origin); }, checked, origin);
  if (definition.lowering) {
    Values results =
        lower([&](NodeReader& reader) { return lowerWithNarrowTypes(*definition.lowering, reader, inputs); }, checked,
              origin);
    checkNarrowTypes(node, results);
    return results;
  }
  if (!schema.hasBody()) unsupported("the op");
  std::vector<ir::Type> types;
  for (const Value* input : inputs) types.push_back(input ? input->type() : ir::Type());
  return call(schema.body(given, types), node, inputs, origin, true);
}

Values Scope::lower(const std::function<Values(NodeReader&)>& lowering, CheckedNode node, const ir::Origin& origin) {
  const auto capturesOpenSizes = [&](std::string_view name) { return dependsOnSymbols(lookUp(name)); };
  // Under a guard, even a constant size may come from the examples, such as that of a slice which they leave empty.
  const bool hasOpenSizes = !target_.symbols().guards().empty() || std::ranges::any_of(node.inputs, dependsOnSymbols) ||
                            std::ranges::any_of(capturesOf(node.source), capturesOpenSizes);
  NodeReader reader(ir::Editor(target_, origin), std::move(node), state_.contents, state_.files);
  try {
    return lowering(reader);
  } catch (const Error& error) {
    // The subclasses name causes that other sizes would not mend.
    if (hasOpenSizes && typeid(error) == typeid(Error)) throw UnsuitableSizes(error.what());
    throw;
  }
}

Values Scope::call(const SourceFunction& function, const SourceNode& node, const Values& inputs,
                   const ir::Origin& origin, bool isOnnxBody) {
  const SourceGraph& body = function.body;
  if (inputs.size() > body.inputs.size() || node.outputs.size() > body.outputs.size()) {
    fail("the function has {} inputs and {} outputs, but the node has {} and {}", body.inputs.size(),
         body.outputs.size(), inputs.size(), node.outputs.size());
  }
  if (std::ranges::find(callers_, &function) != callers_.end()) fail("the function '{}' calls itself", function.name);
  if (callers_.size() == kMaxCallDepth) unsupported(fmt::format("nesting functions more than {} deep", kMaxCallDepth));

  Scope inner = nested(target_, body, environment_.enter(function, node));
  inner.parent_ = origin;
  inner.inOnnxBody_ = inOnnxBody_ || isOnnxBody;
  inner.callers_.push_back(&function);
  for (size_t i = 0; i < body.inputs.size(); ++i)
    inner.bind(body.inputs[i].name, i < inputs.size() ? inputs[i] : nullptr);
  return inner.importAll();
}

}  // namespace willow::importer
