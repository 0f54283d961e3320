#include "willow/onnx/builder/storage.hpp"

#include <algorithm>
#include <charconv>
#include <climits>

#include "willow/builder.gen.hpp"
#include "willow/onnx/builder/source.hpp"
#include "willow/support/external_data.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/files.hpp"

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

// Puts external data into the tensors that refer to it, reading each file once.
class ExternalDataReader {
 public:
  explicit ExternalDataReader(std::optional<fs::path> model) : model_(std::move(model)) {}
  /// Takes the files' content, by the locations that the model gives.
  explicit ExternalDataReader(std::map<std::string, SharedBytes> files) : files_(std::move(files)) {}

  void fill(onnx::GraphProto& graph) {
    for (onnx::TensorProto& tensor : *graph.mutable_initializer()) fill(tensor);
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t()) fill(*attribute.mutable_t());
        if (attribute.has_g()) fill(*attribute.mutable_g());
      }
    }
  }

 private:
  void fill(onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    std::map<std::string, std::string> entries = {{"offset", "0"}};
    for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();

    const std::string& location = entries["location"];
    if (!files_.contains(location)) {
      if (!model_) fail("'{}' has external data, so the model must be given by its path", tensor.name());
      files_[location] = readFile(externalPath(*model_, location));
    }
    const std::string_view bytes = files_[location].bytes;
    const std::string& offsetText = entries["offset"];
    size_t offset = 0;
    const auto parsed = std::from_chars(offsetText.data(), offsetText.data() + offsetText.size(), offset);
    const size_t length = infoOf(typeOf(tensor))->nbytes();
    if (parsed.ec != std::errc() || offset > bytes.size() || length > bytes.size() - offset) {
      fail("{} does not hold the {} bytes of '{}' at offset {}", location, length, tensor.name(), offsetText);
    }
    tensor.set_raw_data(bytes.data() + offset, length);
    tensor.clear_external_data();
    tensor.clear_data_location();
  }

  std::optional<fs::path> model_;
  std::map<std::string, SharedBytes> files_;
};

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
    const auto isRemoved = [](const onnx::NodeProto& node) { return node.op_type().empty(); };
    nodes.erase(std::remove_if(nodes.begin(), nodes.end(), isRemoved), nodes.end());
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

onnx::ModelProto parse(std::string_view bytes) {
  onnx::ModelProto model;
  const bool parsed = bytes.size() <= INT_MAX && model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  if (!parsed || !model.has_graph()) fail("this is not an ONNX model");
  return model;
}

// Replaces a tensor's bytes with a reference to them, and returns the offset at which they end.
size_t referTo(onnx::TensorProto& tensor, const fs::path& location, size_t offset) {
  const size_t length = tensor.raw_data().size();
  const auto addEntry = [&](const char* key, const std::string& value) {
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  };
  addEntry("location", location.string());
  addEntry("offset", std::to_string(offset));
  addEntry("length", std::to_string(length));
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  tensor.clear_raw_data();
  return offset + length;
}

}  // namespace

std::string serialize(const onnx::ModelProto& model) {
  if (model.ByteSizeLong() > INT_MAX) {
    fail("the model takes {} bytes, and ONNX allows 2 GiB: keep its initializers in an external file",
         model.ByteSizeLong());
  }
  return model.SerializeAsString();
}

std::string takeExcess(onnx::ModelProto& model, const fs::path& location) {
  // Shapes and the like stay inside, where other runtimes' shape inference reads them.
  constexpr size_t kLeastExternalBytes = 1024;
  std::string data;
  if (model.ByteSizeLong() <= INT_MAX) return data;
  for (onnx::TensorProto& tensor : *model.mutable_graph()->mutable_initializer()) {
    if (tensor.raw_data().size() < kLeastExternalBytes) continue;
    const size_t offset = data.size();
    data += tensor.raw_data();
    referTo(tensor, location, offset);
  }
  return data;
}

onnx::ModelProto parseWithData(std::string_view bytes, std::map<std::string, SharedBytes> external) {
  onnx::ModelProto model = parse(bytes);
  ExternalDataReader(std::move(external)).fill(*model.mutable_graph());
  return model;
}

bool isPath(const std::string& modelOrPath) {
  return std::ranges::none_of(modelOrPath, [](unsigned char byte) { return byte < ' '; });
}

std::string placeOf(const std::string& modelOrPath) { return isPath(modelOrPath) ? modelOrPath : "the model's bytes"; }

onnx::ModelProto loadModel(const std::string& modelOrPath) {
  const bool fromFile = isPath(modelOrPath);
  const SharedBytes content = fromFile ? readFile(modelOrPath) : SharedBytes{modelOrPath};
  const auto place = [&] { return placeOf(modelOrPath); };
  return withPlace(place, [&] {
    onnx::ModelProto model = parse(content.bytes);
    ExternalDataReader(fromFile ? std::optional<fs::path>(modelOrPath) : std::nullopt).fill(*model.mutable_graph());
    return model;
  });
}

void forEachInitializer(const std::string& modelOrPath, const std::function<void(std::string_view)>& visit) {
  const onnx::ModelProto model = loadModel(modelOrPath);
  for (const onnx::TensorProto& tensor : model.graph().initializer()) visit(tensor.SerializeAsString());
}

void saveWithInitializers(std::string_view source, std::map<std::string, SharedBytes> external,
                          const NamedTensors& values, const fs::path& path) {
  onnx::ModelProto model = parse(source);
  auto& initializers = *model.mutable_graph()->mutable_initializer();
  std::vector<onnx::TensorProto*> apart;
  for (onnx::TensorProto& tensor : initializers) {
    if (tensor.data_location() == onnx::TensorProto::EXTERNAL) apart.push_back(&tensor);
    const Tensor* value = values.find(tensor.name());
    if (!value) continue;
    onnx::TensorProto replacement = tensorOf({value->data(), {value->type(), value->shape()}});
    replacement.set_name(tensor.name());
    tensor = std::move(replacement);
  }
  ExternalDataReader(std::move(external)).fill(*model.mutable_graph());

  if (!apart.empty()) {
    const fs::path location = path.filename().concat(".data");
    std::vector<std::string_view> parts;
    for (const onnx::TensorProto* tensor : apart) parts.emplace_back(tensor->raw_data());
    writeFileAtomically(path.parent_path() / location, parts);
    size_t offset = 0;
    for (onnx::TensorProto* tensor : apart) offset = referTo(*tensor, location, offset);
  }
  writeFileAtomically(path, serialize(model));
}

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
