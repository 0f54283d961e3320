#include "willow/onnx/import/importer.hpp"

#include <algorithm>
#include <set>

#include "willow/onnx/import/boundary.hpp"
#include "willow/onnx/import/custom.hpp"
#include "willow/onnx/import/observer.hpp"
#include "willow/onnx/import/order.hpp"
#include "willow/onnx/import/pictures.hpp"
#include "willow/onnx/import/scope.hpp"
#include "willow/support/extents.hpp"
#include "willow/text.hpp"

namespace willow::importer {
namespace {

void addInputs(Scope& scope, ir::Graph& graph, const SourceGraph& source, const Examples& examples,
               const std::map<std::string, PictureInput>& pictures) {
  const std::set<std::string_view> optional = initializerNames(source);
  InputMaker maker(graph, examples);
  for (const Declaration& input : source.inputs) {
    if (optional.contains(input.name) && !examples.shapes.contains(std::string(input.name))) continue;
    const auto add = [&] {
      const auto picture = pictures.find(std::string(input.name));
      if (picture == pictures.end()) return maker.add(input);
      ir::Editor editor(graph, {{picture->first + " (picture)"}});
      Value* tensor = tensorFromPicture(editor, maker.addPixels(picture->first, picture->second.pixels),
                                        picture->second, specOf(input));
      tensor->name = input.name;
      return tensor;
    };
    scope.bind(input.name, withPlace([&] { return fmt::format("input '{}'", input.name); }, add));
  }
}

reference::GuardedContents::FedInput readInput(const ir::Graph& graph, const Examples& examples, const Value& input) {
  const Tensor* values = examples.values.find(input.name);
  if (!values && elementCount(ir::examples(input.shape())) > 0) {
    throw NeedsValues(fmt::format("compiling it needs the values of input '{}'", input.name));
  }
  const Values inputs = graph.inputs();
  const auto position = static_cast<int>(std::ranges::find(inputs, &input) - inputs.begin());
  return {position, values ? *values : Tensor(input.element(), ir::examples(input.shape()))};
}

Names tensorNames(const SourceGraph& source) {
  const std::set<std::string_view> initializers = initializerNames(source);
  Names names;
  for (const Declaration& input : source.inputs) {
    if (!initializers.contains(input.name)) names.push_back(input.name);
  }
  for (const StoredTensor& initializer : source.initializers) names.push_back(initializer.name());
  for (const SourceNode& node : source.nodes) names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  std::erase(names, "");
  return names;
}

Names outputNames(const SourceGraph& source, const std::vector<std::string>& requested) {
  Names names(requested.begin(), requested.end());
  const Names known = requested.empty() ? Names() : tensorNames(source);
  for (const std::string_view name : names) {
    if (std::ranges::find(known, name) != known.end()) continue;
    fail("the model has no tensor named '{}'{}", name,
         suggestion(name, std::vector<std::string>(known.begin(), known.end())));
  }
  if (!requested.empty()) return names;
  for (const Declaration& output : source.outputs) {
    if (output.name.empty()) fail("an output of the model has no name");
    // Results are returned by name, so an output that is listed twice counts once.
    if (std::ranges::find(names, output.name) == names.end()) names.push_back(output.name);
  }
  if (names.empty()) fail("the model has no outputs");
  return names;
}

void addOutputs(Scope& scope, ir::Graph& graph, const SourceGraph& source, const CompileOptions& options) {
  const Names names = outputNames(source, options.outputs);
  for (const auto& [name, coding] : options.pictureOutputs) {
    if (std::ranges::count(names, name) == 0)
      fail("there is no output named '{}'{}", name,
           suggestion(name, std::vector<std::string>(names.begin(), names.end())));
  }
  for (const std::string_view name : names) {
    const auto picture = options.pictureOutputs.find(std::string(name));
    if (picture == options.pictureOutputs.end()) {
      addOutput(graph, name, scope.lookUp(name));
      continue;
    }
    ir::Editor editor(graph, {{picture->first + " (picture)"}});
    withPlace([&] { return fmt::format("output '{}'", name); },
              [&] { addOutput(graph, name, pictureFromTensor(editor, scope.valueOf(name), picture->second)); });
  }
}

void describeAs(TensorSpec& spec, const ir::Type& type) {
  spec.type = type.element;
  spec.shape.emplace();
  for (const Dim& dim : type.shape) spec.shape->push_back(dim.constant().value_or(-1));
}

/// Runs a step that the outputs do not need, so that its failure leaves a type unknown and nothing worse.
template <class Step>
void attempt(const Step& step) {
  try {
    step();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

/// Imports the nodes that are not `needed` for their types alone, and takes back the guards that this adds.
std::vector<TensorSpec> describeTensors(Scope& scope, ir::Graph& graph, const SourceGraph& source,
                                        const std::vector<const SourceNode*>& order,
                                        const std::vector<const SourceNode*>& needed) {
  ir::Symbols symbols = graph.symbols();
  const std::set<const SourceNode*> done(needed.begin(), needed.end());
  for (const SourceNode* node : order) {
    if (!done.contains(node)) attempt([&] { scope.import(*node); });
  }
  graph.symbols() = std::move(symbols);

  std::vector<TensorSpec> tensors;
  for (const std::string_view name : tensorNames(source)) {
    TensorSpec& spec = tensors.emplace_back(TensorSpec{std::string(name)});
    attempt([&] { describeAs(spec, scope.valueOf(name)->type()); });
  }
  return tensors;
}

void eraseDeadNodes(ir::Graph& graph) {
  for (auto next = graph.nodes().end(); next != graph.nodes().begin();) {
    ir::Node& node = *std::prev(next);
    if (!node.isUsed()) {
      graph.erase(node);
      continue;
    }
    for (ir::Graph* subgraph : ir::subgraphsOf(node)) eraseDeadNodes(*subgraph);
    --next;
  }
}

/// The feed's strings, and those that were made from them while importing, stay out of the executable.
void keepConstantStrings(const ir::Graph& graph, const StringTable& all, StringTable& kept) {
  for (const ir::Node& node : graph.nodes()) {
    if (node.is(op::Constant) && node.output()->element() == DataType::STRING)
      kept.addAll(all.spelledOut(node[key::recipe]->evaluate()));
    for (const ir::Graph* subgraph : ir::subgraphsOf(node)) keepConstantStrings(*subgraph, all, kept);
  }
}

}  // namespace

Imported import(const ModelFiles& files, const Examples& examples, const CompileOptions& options) {
  const std::vector<std::string>& outputs = options.outputs;
  const CustomKernels kernels(options.extensions.ops);
  const SourceModel model = parseModel(files.model);
  const SourceGraph& source = model.graph;
  const Environment environment{model.opsets, {}};
  Imported imported;
  ir::Graph& graph = imported.graph;
  StringTable strings;
  const ActiveStrings active(strings);
  for (const NamedTensor& input : examples.values) strings.addAll(input.tensor);
  const auto exampleOf = [&](const Value& input) { return readInput(graph, examples, input); };
  Observer observer(graph, examples);
  ImportState state{files.external,
                    Definitions(model, options.extensions.ops),
                    {graph, exampleOf, std::bind_front(&Observer::observe, &observer)}};

  // A caller who names the outputs may be cutting off the part of the model that is not supported.
  std::vector<const SourceNode*> needed;
  for (const SourceNode& node : source.nodes) needed.push_back(&node);
  if (!outputs.empty()) needed = neededFor(runOrder(source), outputNames(source, outputs));
  state.definitions.requireSupported(needed, environment);
  const std::vector<const SourceNode*> order = runOrder(source);
  if (outputs.empty()) needed = order;

  Scope scope(state, graph, source, environment);
  if (!options.constantWeights) scope.makeVariables(imported.variables);
  addInputs(scope, graph, source, examples, options.pictureInputs);
  try {
    for (const SourceNode* node : needed) scope.import(*node);
  } catch (const UnsuitableSizes& error) {
    if (observer.hasGuessed()) throw NeedsValues(error.what());
    throw;
  }
  addOutputs(scope, graph, source, options);
  observer.close();
  imported.tensors = describeTensors(scope, graph, source, order, needed);
  for (const auto& [name, value] : graph.outputs()) {
    if (options.pictureOutputs.contains(name))
      describeAs(*std::ranges::find(imported.tensors, name, &TensorSpec::name), value->type());
  }
  eraseDeadNodes(graph);
  keepConstantStrings(graph, strings, imported.strings);
  return imported;
}

}  // namespace willow::importer
