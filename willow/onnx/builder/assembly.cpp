#include "willow/onnx/builder/assembly.hpp"

#include <algorithm>

#include "willow/builder.gen.hpp"
#include "willow/onnx/builder/storage.hpp"
#include "willow/support/external_data.hpp"
#include "willow/support/fail.hpp"

namespace willow::authoring {
namespace {

namespace fs = std::filesystem;

fs::path folderOf(const fs::path& file) { return resolved(file.parent_path()); }

// ONNX keeps external data in the model's folder, so that a model cannot name any other file of its reader's.
fs::path locationIn(const fs::path& folder, const fs::path& file) {
  fs::path location = resolved(file).lexically_relative(folder);
  if (location.empty() || *location.begin() == "..") {
    fail("the external data file {} does not lie in the model's folder, {}", file.string(), folder.string());
  }
  return location;
}

bool needsNewerConstant(const onnx::NodeProto& node) {
  if (node.op_type() != "Constant") return false;
  const int type = node.attribute(0).t().data_type();
  return type != onnx::TensorProto::FLOAT && type != onnx::TensorProto::FLOAT16 && type != onnx::TensorProto::DOUBLE;
}

// The oldest opsets have only floating-point Constant nodes, and their IR version has no sound place for a subgraph's
// initializers. Both become initializers of the main graph, which every subgraph sees.
void hoistConstants(onnx::GraphProto& main, int firstNode) {
  std::map<TensorId, onnx::TensorProto> hoisted;
  const std::function<void(onnx::GraphProto&)> hoistFrom = [&](onnx::GraphProto& graph) {
    const bool isMain = &graph == &main;
    if (!isMain) {
      for (onnx::TensorProto& tensor : *graph.mutable_initializer()) hoisted[tensor.name()] = tensor;
      graph.clear_initializer();
    }
    std::set<TensorId> outputs;
    for (const auto& output : graph.output()) outputs.insert(output.name());

    auto& nodes = *graph.mutable_node();
    for (auto node = nodes.begin() + (isMain ? firstNode : 0); node != nodes.end(); ++node) {
      if (isMain) forEachSubgraph(*node, hoistFrom);
      if (!needsNewerConstant(*node)) continue;
      // An output needs a node to make it.
      const TensorId id = node->output(0);
      const bool keepsNode = outputs.contains(id);
      const TensorId name = keepsNode ? id + ":value" : id;
      (hoisted[name] = node->attribute(0).t()).set_name(name);
      *node = keepsNode ? makeNode("Identity", {name}, 1) : onnx::NodeProto();
      if (keepsNode) node->set_output(0, id);
    }
    eraseIf(nodes, [](const onnx::NodeProto& node) { return node.op_type().empty(); });
  };
  hoistFrom(main);
  for (auto& [name, tensor] : hoisted) *main.add_initializer() = std::move(tensor);
}

void listInitializersAsInputs(onnx::GraphProto& graph) {
  std::set<TensorId> listed;
  for (const auto& input : graph.input()) listed.insert(input.name());
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    if (listed.contains(tensor.name())) continue;
    onnx::ValueInfoProto& input = *graph.add_input();
    input.set_name(tensor.name());
    *input.mutable_type() = typeOf(tensor);
  }
}

onnx::ModelProto assemble(const Graph& graph) {
  if (graph.parent()) fail("a subgraph is not a model: ask the builder of the main graph");
  const Model& model = graph.model();
  const int opset = model.opset.value_or(kDefaultOpset);
  onnx::ModelProto proto = model.header;
  *proto.mutable_graph() = graph.proto();
  if (!proto.has_ir_version()) {
    proto.set_ir_version(lowestIrVersion(opset));
    proto.set_producer_name("willow");
  }
  if (std::ranges::none_of(proto.opset_import(), [](const auto& entry) { return isDefaultDomain(entry.domain()); })) {
    onnx::OperatorSetIdProto& entry = *proto.add_opset_import();
    entry.set_domain("");
    entry.set_version(opset);
  }
  if (opset < kFirstOpsetWithIntegerConstants) hoistConstants(*proto.mutable_graph(), model.loadedNodes);
  if (proto.ir_version() < kFirstIrWithUnlistedInitializers) listInitializersAsInputs(*proto.mutable_graph());
  return proto;
}

}  // namespace

std::string serializeModel(const Graph& graph) { return serialize(assemble(graph)); }

void saveModel(const Graph& graph, const fs::path& path) {
  onnx::ModelProto model = assemble(graph);
  std::map<TensorId, onnx::TensorProto*> initializers;
  for (onnx::TensorProto& tensor : *model.mutable_graph()->mutable_initializer()) initializers[tensor.name()] = &tensor;
  for (const auto& [file, ids] : graph.model().externalFiles) {
    if (file == resolved(path)) fail("{}: this file holds the model's external data", path.string());
    const fs::path location = locationIn(folderOf(path), file);
    size_t offset = 0;
    for (const TensorId& id : ids) offset = referTo(*initializers.at(id), location, offset);
  }
  writeFileAtomically(path, serialize(model));
}

void saveExternalData(Graph& graph, const std::vector<TensorId>& ids, const fs::path& path) {
  if (graph.parent()) fail("only the main graph's initializers can be saved externally");
  auto& files = graph.model().externalFiles;
  std::set<TensorId> saved;
  for (const auto& [file, held] : files) saved.insert(held.begin(), held.end());

  const fs::path file = resolved(path);
  std::vector<TensorId> held = files.contains(file) ? files.at(file) : std::vector<TensorId>();
  for (const TensorId& id : ids) {
    if (!graph.at(id).isInitializer) fail("'{}' is not an initializer", id);
    if (!graph.at(id).facts.constant->has_raw_data()) fail("'{}' was loaded as a list of numbers, not as bytes", id);
    if (!saved.insert(id).second) fail("'{}' is already saved externally", id);
    held.push_back(id);
  }
  std::vector<std::string_view> parts;
  for (const TensorId& id : held) parts.emplace_back(graph.at(id).facts.constant->raw_data());
  writeFileAtomically(file, parts);
  files[file] = std::move(held);
}

}  // namespace willow::authoring
