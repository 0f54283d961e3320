#include "willow/model.hpp"

#include <fmt/ranges.h>

#include "willow/onnx/builder/protos.hpp"
#include "willow/onnx/builder/storage.hpp"
#include "willow/onnx/import/order.hpp"
#include "willow/onnx/import/tensor_proto.hpp"
#include "willow/onnx/model/content.hpp"
#include "willow/onnx/model/files.hpp"
#include "willow/support/fail.hpp"
#include "willow/text.hpp"

namespace willow {
namespace {

namespace fs = std::filesystem;

/// Longer lists are cut short in a model's text.
constexpr size_t kShownItems = 16;

struct AttributeText {
  std::string operator()(const Tensor& tensor) const { return tensor.describe(); }
  std::string operator()(const OpaqueAttribute&) const { return "..."; }
  std::string operator()(double number) const { return fmt::to_string(static_cast<float>(number)); }
  std::string operator()(const auto& value) const { return fmt::to_string(value); }
  template <class T>
  std::string operator()(const std::vector<T>& list) const {
    std::vector<std::string> items;
    for (size_t i = 0; i < std::min(list.size(), kShownItems); ++i) items.push_back((*this)(list[i]));
    return fmt::format("[{}{}]", fmt::join(items, ","), list.size() > kShownItems ? ",..." : "");
  }
};

std::string lineOf(const ModelNode& node) {
  std::vector<std::string> attributes;
  for (const auto& [name, data] : node.attributes) attributes.push_back(name + "=" + std::visit(AttributeText(), data));
  std::string line = fmt::format("{} = {}{}{}({})", fmt::join(node.outputs, ", "), node.domain,
                                 node.domain.empty() ? "" : ".", node.op, fmt::join(node.inputs, ", "));
  if (!attributes.empty()) line += fmt::format(" {{{}}}", fmt::join(attributes, ", "));
  return printable(node.name.empty() ? line : line + "  // " + node.name);
}

template <class Imports>
auto findOpset(Imports& imports, const std::string& domain) {
  return std::find_if(imports.begin(), imports.end(), [&](const auto& entry) {
    return entry.domain() == domain ||
           (authoring::isDefaultDomain(entry.domain()) && authoring::isDefaultDomain(domain));
  });
}

/// Whether it is an input or an initializer, dense or sparse.
bool isGiven(const Model::Content& content, const std::string& tensor) {
  const onnx::GraphProto& graph = content.header.graph();
  return content.initializers.contains(tensor) ||
         std::ranges::any_of(graph.input(), [&](const auto& input) { return input.name() == tensor; }) ||
         std::ranges::any_of(graph.sparse_initializer(),
                             [&](const auto& one) { return one.values().name() == tensor; });
}

/// Throws unless the nodes can stand in for the old one.
void checkReplacement(const Model::Content& content, const onnx::NodeProto& old, const std::vector<ModelNode>& nodes) {
  std::set<std::string> made{""};
  for (const ModelNode& node : nodes) {
    for (const std::string& output : node.outputs) {
      const bool isTaken = (content.producers.contains(output) && std::ranges::count(old.output(), output) == 0) ||
                           isGiven(content, output);
      if (!output.empty() && (isTaken || !made.insert(output).second)) fail("the tensor '{}' is defined twice", output);
    }
  }
  for (const std::string& output : old.output()) {
    if (content.isNeeded(output) && !made.contains(output)) fail("'{}' is needed, but no new node gives it", output);
  }
}

}  // namespace

Model editing::modelOf(const importer::ModelFiles& files) {
  const importer::SourceGraph source = importer::parseModel(files.model).graph;
  onnx::ModelProto model = authoring::parseWithData(files.model.bytes, files.external);
  auto& nodes = *model.mutable_graph()->mutable_node();
  std::remove_reference_t<decltype(nodes)> sorted;
  for (const importer::SourceNode* node : importer::runOrder(source))
    *sorted.Add() = std::move(nodes[static_cast<int>(node - source.nodes.data())]);
  nodes.Swap(&sorted);
  return Model(std::make_shared<Model::Content>(std::move(model)));
}

importer::ModelFiles editing::filesOf(const Model& model) {
  const std::string location = "weights";
  onnx::ModelProto proto = model.content().assemble();
  std::string data = authoring::takeExcess(proto, location);
  importer::ModelFiles files{SharedBytes::of(authoring::serialize(proto))};
  if (!data.empty()) files.external[location] = SharedBytes::of(std::move(data));
  return files;
}

Model Model::load(const fs::path& path) {
  const importer::ModelFiles files = importer::readModelFiles(path);
  return withPlace([&] { return path.string(); }, [&] { return editing::modelOf(files); });
}

Model Model::parse(std::string_view bytes) { return editing::modelOf({{bytes, nullptr}}); }

void Model::save(const fs::path& path, const fs::path& original) const {
  const WriteMode mode{.permissions = permissionsForCopies(original)};
  const fs::path location = path.filename().concat(".data");
  onnx::ModelProto proto = content_->assemble();
  if (const std::string data = authoring::takeExcess(proto, location); !data.empty())
    writeFileAtomically(path.parent_path() / location, std::array<std::string_view, 1>{data}, mode);
  writeFileAtomically(path, std::array<std::string_view, 1>{authoring::serialize(proto)}, mode);
}

std::string Model::serialize() const { return authoring::serialize(content_->assemble()); }

std::string Model::toString() const {
  std::string text;
  for (const onnx::NodeProto& node : content_->nodes) text += lineOf(editing::describeNode(node)) + "\n";
  return text;
}

int64_t Model::opset(const std::string& domain) const {
  const auto& imports = content_->header.opset_import();
  const auto found = findOpset(imports, domain);
  return found == imports.end() ? 0 : found->version();
}

void Model::setOpset(const std::string& domain, int64_t version) {
  auto& imports = *content_->header.mutable_opset_import();
  const auto found = findOpset(imports, domain);
  onnx::OperatorSetIdProto& entry = found == imports.end() ? *imports.Add() : *found;
  entry.set_domain(domain);
  entry.set_version(version);
}

std::vector<ModelNode> Model::nodes() const {
  std::vector<ModelNode> nodes;
  std::ranges::transform(content_->nodes, std::back_inserter(nodes), editing::describeNode);
  return nodes;
}

std::optional<ModelNode> Model::producer(const std::string& tensor) const {
  const auto found = content_->producers.find(tensor);
  return found == content_->producers.end() ? std::nullopt : std::optional(editing::describeNode(*found->second));
}

std::vector<ModelNode> Model::readers(const std::string& tensor) const {
  std::vector<ModelNode> nodes;
  for (const Content::Position& reader : content_->readers[tensor]) nodes.push_back(editing::describeNode(*reader));
  return nodes;
}

bool Model::isOutput(const std::string& tensor) const { return content_->outputs.contains(tensor); }

std::optional<Tensor> Model::constant(const std::string& tensor) const {
  if (const auto found = content_->initializers.find(tensor); found != content_->initializers.end())
    return importer::parseTensorProto(found->second.SerializeAsString()).tensor;
  const std::optional<ModelNode> node = producer(tensor);
  if (!node || node->op != "Constant" || !node->attributes.contains("value")) return std::nullopt;
  const Tensor* value = std::get_if<Tensor>(&node->attributes.at("value"));
  return value ? std::optional(*value) : std::nullopt;
}

std::string Model::newName(const std::string& hint) { return content_->newName(hint); }

std::string Model::addConstant(const std::string& hint, const Tensor& value) {
  std::string name = newName(hint);
  content_->initializers[name] = editing::protoOf(name, value);
  return name;
}

void Model::replace(const ModelNode& old, const std::vector<ModelNode>& nodes) {
  const auto output = std::ranges::find_if_not(old.outputs, &std::string::empty);
  const auto found = output == old.outputs.end() ? content_->producers.end() : content_->producers.find(*output);
  if (found == content_->producers.end()) fail("the model has no node that gives '{}'", fmt::join(old.outputs, "', '"));
  const Content::Position position = found->second;
  checkReplacement(*content_, *position, nodes);
  std::vector<onnx::NodeProto> protos;
  for (const ModelNode& node : nodes) protos.push_back(editing::protoOf(node));

  const auto next = std::next(position);
  std::set<std::string> read = content_->erase(position);
  for (onnx::NodeProto& proto : protos) content_->insert(next, std::move(proto));
  content_->prune(std::move(read));
}

}  // namespace willow
