// What can be read of a model without importing it: its files, its weights and its interface.
#include <algorithm>
#include <ranges>

#include "willow/onnx/import/importer.hpp"
#include "willow/onnx/import/source.hpp"
#include "willow/support/extents.hpp"
#include "willow/support/external_data.hpp"
#include "willow/support/fail.hpp"

namespace willow::importer {
namespace {

/// Empty unless a ZipMap makes the tensor.
std::vector<MapKey> keysOf(const SourceGraph& graph, std::string_view name) {
  for (const SourceNode& node : std::views::reverse(graph.nodes)) {
    if (node.inputs.size() != 1 || node.outputs.size() != 1 || node.outputs[0] != name) continue;
    if (node.op == "Identity") name = node.inputs[0];
    if (node.op != "ZipMap") continue;
    std::vector<MapKey> keys;
    for (const SourceAttribute& labels : node.attributes) {
      if (const auto* numbers = std::get_if<ir::Ints>(&labels.value))
        keys.insert(keys.end(), numbers->begin(), numbers->end());
      if (const auto* texts = std::get_if<Names>(&labels.value)) {
        for (const std::string_view text : *texts) keys.emplace_back(std::string(text));
      }
    }
    return keys;
  }
  return {};
}

void count(const SourceGraph& graph, Interface& interface) {
  const auto countElements = [&](const StoredTensor& tensor) {
    withPlace([&] { return fmt::format("initializer '{}'", tensor.name()); },
              [&] { interface.parameters = checkedAdd(interface.parameters, elementCount(*tensor.spec().shape)); });
  };
  std::ranges::for_each(graph.initializers, countElements);
  for (const SourceNode& node : graph.nodes) {
    ++interface.ops[node.qualifiedOp()];
    for (const SourceAttribute& attribute : node.attributes) {
      const auto* tensor = std::get_if<std::shared_ptr<const StoredTensor>>(&attribute.value);
      if (tensor && node.op == "Constant") countElements(**tensor);
      if (attribute.graph()) count(*attribute.graph(), interface);
    }
  }
}

}  // namespace

ModelFiles readModelFiles(const std::filesystem::path& path) {
  ModelFiles files{readFile(path)};
  for (const std::string_view location : parseModel(files.model).locations) {
    const auto [file, isNew] = files.external.try_emplace(std::string(location));
    if (isNew) file->second = readFile(externalPath(path, location));
  }
  return files;
}

std::map<std::string, ir::RecipePtr> readWeights(const ModelFiles& files) {
  std::map<std::string, ir::RecipePtr> weights;
  for (const StoredTensor& initializer : parseModel(files.model).graph.initializers) {
    weights.emplace(initializer.name(), initializer.recipe(files.external));
  }
  return weights;
}

Interface readInterface(const SharedBytes& bytes) {
  const SourceModel model = parseModel(bytes);
  const std::set<std::string_view> optional = initializerNames(model.graph);
  Interface interface;
  for (const Declaration& input : model.graph.inputs) {
    (optional.contains(input.name) ? interface.optionalInputs : interface.inputs).push_back(specOf(input));
    for (size_t axis = 0; input.form == Form::Tensor && input.shape && axis < input.shape->size(); ++axis) {
      const auto& [value, name] = (*input.shape)[axis];
      if (value < 0 && !name.empty()) interface.namedSizes[std::string(name)].emplace_back(input.name, axis);
    }
  }
  for (const Declaration& output : model.graph.outputs)
    interface.outputs.emplace_back(specOf(output)).keys = keysOf(model.graph, output.name);
  for (const StoredTensor& initializer : model.graph.initializers) interface.weights.push_back(initializer.spec());
  count(model.graph, interface);
  interface.about = model.about;
  interface.metadata = model.metadata;
  const std::set locations(model.locations.begin(), model.locations.end());
  interface.externalFiles.assign(locations.begin(), locations.end());
  return interface;
}

}  // namespace willow::importer
