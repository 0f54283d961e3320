#include "willow/onnx/model/content.hpp"

#include "willow/onnx/builder/protos.hpp"
#include "willow/onnx/builder/storage.hpp"
#include "willow/support/fail.hpp"

namespace willow {

using authoring::eraseIf;

Model::Content::Content(onnx::ModelProto model) : header(std::move(model)) {
  onnx::GraphProto& graph = *header.mutable_graph();
  noteNames(graph);
  for (const auto& output : graph.output()) outputs.insert(output.name());
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) {
    const std::string name = tensor.name();
    initializers[name] = std::move(tensor);
  }
  graph.clear_initializer();
  for (onnx::NodeProto& node : *graph.mutable_node()) insert(nodes.end(), std::move(node));
  graph.clear_node();
}

onnx::ModelProto Model::Content::assemble() const {
  onnx::ModelProto model = header;
  model.set_ir_version(std::max(model.ir_version(), authoring::kFirstIrWithUnlistedInitializers));
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.mutable_node()->Add(nodes.begin(), nodes.end());
  for (const auto& [name, tensor] : initializers) *graph.add_initializer() = tensor;
  eraseIf(*graph.mutable_value_info(), [&](const auto& hint) { return !producers.contains(hint.name()); });
  return model;
}

void Model::Content::noteNames(const onnx::GraphProto& graph) {
  for (const auto& input : graph.input()) names_.insert(input.name());
  for (const auto& hint : graph.value_info()) names_.insert(hint.name());
  for (const auto& tensor : graph.initializer()) names_.insert(tensor.name());
  for (const auto& tensor : graph.sparse_initializer()) names_.insert(tensor.values().name());
  for (const auto& node : graph.node()) noteNames(node);
}

void Model::Content::noteNames(const onnx::NodeProto& node) {
  names_.insert(node.name());
  names_.insert(node.output().begin(), node.output().end());
  for (const auto& attribute : node.attribute()) {
    if (attribute.has_g()) noteNames(attribute.g());
  }
}

std::string Model::Content::newName(const std::string& hint) {
  std::string name = hint;
  while (name.empty() || !names_.insert(name).second) name = fmt::format("{}_{}", hint, ++suffix_);
  return name;
}

void Model::Content::insert(Position before, onnx::NodeProto node) {
  for (const std::string& output : node.output()) {
    if (producers.contains(output) || initializers.contains(output)) fail("the tensor '{}' is defined twice", output);
  }
  noteNames(node);
  const auto position = nodes.insert(before, std::move(node));
  for (const std::string& output : position->output()) {
    if (!output.empty()) producers[output] = position;
  }
  for (const std::string& input : authoring::namesRead(*position)) readers[input].push_back(position);
}

std::set<std::string> Model::Content::erase(Position node) {
  std::set<std::string> read = authoring::namesRead(*node);
  for (const std::string& input : read) std::erase(readers[input], node);
  for (const std::string& output : node->output()) producers.erase(output);
  nodes.erase(node);
  return read;
}

bool Model::Content::isNeeded(const std::string& tensor) const {
  const auto found = readers.find(tensor);
  return outputs.contains(tensor) || (found != readers.end() && !found->second.empty());
}

void Model::Content::prune(std::set<std::string> tensors) {
  std::set<std::string> removed;
  while (!tensors.empty()) {
    const std::string tensor = std::move(tensors.extract(tensors.begin()).value());
    if (isNeeded(tensor)) continue;
    if (initializers.erase(tensor) > 0) removed.insert(tensor);
    const auto producer = producers.find(tensor);
    if (producer != producers.end() &&
        std::ranges::none_of(producer->second->output(), [&](const std::string& output) { return isNeeded(output); }))
      tensors.merge(erase(producer->second));
  }
  if (!removed.empty())
    eraseIf(*header.mutable_graph()->mutable_input(),
            [&](const auto& input) { return removed.contains(input.name()); });
}

}  // namespace willow
