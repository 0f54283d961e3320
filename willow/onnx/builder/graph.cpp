#include "willow/onnx/builder/graph.hpp"

#include <algorithm>

#include "willow/builder.gen.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/log.hpp"

namespace willow::authoring {
namespace {

// Portable nodes mean the same in every opset from 7, so any of those can check them. This one has the most types.
constexpr int kOpsetForPortableNodes = kNewestOpset;

void takeNames(const onnx::GraphProto& graph, Model& model) {
  for (const auto& input : graph.input()) model.tensorNames.take(input.name());
  for (const auto& initializer : graph.initializer()) model.tensorNames.take(initializer.name());
  for (const auto& initializer : graph.sparse_initializer()) model.tensorNames.take(initializer.values().name());
  for (const auto& node : graph.node()) {
    model.nodeNames.take(node.name());
    for (const std::string& output : node.output()) model.tensorNames.take(output);
    for (const auto& attribute : node.attribute()) {
      if (attribute.has_g()) takeNames(attribute.g(), model);
    }
  }
}

void declare(onnx::ValueInfoProto& declaration, const TensorId& id, const onnx::TypeProto& type) {
  declaration.set_name(id);
  if (isTyped(type)) *declaration.mutable_type() = type;
}

}  // namespace

std::string describeCall(const std::string& opType, std::optional<int> opset, const std::string& name) {
  const std::string op = opset ? fmt::format("{}, opset {}", opType, *opset) : opType;
  return name.empty() ? op : fmt::format("node '{}' ({})", name, op);
}

void Model::checkOpset(int wanted) const {
  if (wanted < kOldestOpset || wanted > kNewestOpset) {
    fail("there is no opset {}: the Builder writes opsets {} to {}", wanted, kOldestOpset, kNewestOpset);
  }
  if (opset && *opset != wanted) fail("the model is in opset {}, and cannot also use opset {}", *opset, wanted);
  if (!opset && hasPortableNodes && wanted == kOldestOpset) {
    fail("opset {} must be fixed, by an op of its own or by setOpset, before any aiGraphcore op", wanted);
  }
}

Graph::Graph() : model_(std::make_shared<Model>()) { proto_.set_name("main"); }

Graph::Graph(Graph* parent) : model_(parent->model_), parent_(parent) { proto_.set_name("subgraph"); }

Graph::Graph(onnx::ModelProto loaded) : model_(std::make_shared<Model>()), proto_(std::move(*loaded.mutable_graph())) {
  for (const auto& opset : loaded.opset_import()) {
    if (isDefaultDomain(opset.domain())) model_->opset = static_cast<int>(opset.version());
  }
  model_->header = std::move(loaded);
  model_->loadedNodes = proto_.node_size();
  takeNames(proto_, *model_);

  for (const auto& input : proto_.input()) inputs_.push_back(define(input.name(), {{input.type()}}));
  for (const auto& initializer : proto_.initializer()) {
    if (!values_.contains(initializer.name())) inputs_.push_back(initializer.name());
    define(initializer.name(), {{typeOf(initializer), &initializer}, /*isInitializer=*/true});
  }
  // Nodes read these as dense tensors.
  for (const auto& sparse : proto_.sparse_initializer()) {
    const TensorInfo info(dataTypeFromOnnx(sparse.values().data_type()),
                          Shape(sparse.dims().begin(), sparse.dims().end()));
    define(sparse.values().name(), {{typeOf(info)}});
  }
  for (int index = 0; index < proto_.node_size(); ++index) defineOutputs(index, inferLoaded(proto_.node(index)));
  for (const auto& output : proto_.output()) {
    if (!values_.contains(output.name())) fail("no node makes the output '{}'", output.name());
    outputs_.push_back(output.name());
  }
}

// A loaded model may hold ops of other domains, or subgraphs whose declared shapes are wrong. Those leave types
// unknown here, and compiling the model is what judges them.
std::vector<Facts> Graph::inferLoaded(const onnx::NodeProto& node) const {
  try {
    if (!model_->opset || node.output().empty()) return std::vector<Facts>(node.output_size());
    onnx::NodeProto copy = node;
    conformToSchema(copy, *model_->opset);
    return inferOutputs(copy, *model_->opset, readsOf(copy));
  } catch (const Error& error) {
    writeLog(LogLevel::Info, fmt::format("{}: its outputs' types stay unknown: {}",
                                         describeCall(node.op_type(), model_->opset, node.name()), error.what()));
    return std::vector<Facts>(node.output_size());
  }
}

const Value* Graph::find(const TensorId& id) const {
  const auto found = values_.find(id);
  if (found != values_.end()) return &found->second;
  return parent_ ? parent_->find(id) : nullptr;
}

const Value& Graph::at(const TensorId& id) const {
  const Value* value = find(id);
  if (!value) fail("there is no tensor '{}' in this graph{}", id, parent_ ? " or in those around it" : "");
  return *value;
}

TensorInfo Graph::infoOf(const TensorId& id) const {
  const onnx::TypeProto& type = at(id).facts.type;
  const auto info = authoring::infoOf(type);
  if (!info) fail("the shape of '{}' is not known: it is {}", id, describe(type));
  return *info;
}

void Graph::popScope() {
  if (scopes_.empty()) fail("there is no name scope to pop");
  scopes_.pop_back();
}

TensorId Graph::define(const std::string& id, Value value) {
  model_->tensorNames.take(id);
  values_[id] = std::move(value);
  return id;
}

TensorId Graph::addInput(onnx::TypeProto type, const std::string& name) {
  const TensorId id = model_->tensorNames.propose(scoped(name));
  declare(*proto_.add_input(), id, type);
  return inputs_.emplace_back(define(id, {{std::move(type)}}));
}

TensorId Graph::addInitializer(onnx::TensorProto tensor, const std::string& name) {
  tensor.set_name(model_->tensorNames.propose(scoped(name)));
  const onnx::TensorProto& stored = *proto_.add_initializer() = std::move(tensor);
  return inputs_.emplace_back(define(stored.name(), {{typeOf(stored), &stored}, /*isInitializer=*/true}));
}

void Graph::addOutput(const TensorId& id) {
  const Value& value = at(id);
  const bool repeated = std::ranges::find(outputs_, id) != outputs_.end();
  if (repeated && !parent_) return;
  // A subgraph's outputs go by position, and each must be a tensor that one of its own nodes makes.
  const bool needsCopy = parent_ && (repeated || !values_.contains(id) || value.endNode == 0);
  const TensorId written = needsCopy ? addNode(makeNode("Identity", {id}, 1), std::nullopt, "Identity", {})[0] : id;
  declare(*proto_.add_output(), written, value.facts.type);
  outputs_.push_back(id);
}

Reads Graph::readsOf(const onnx::NodeProto& node) const {
  Reads reads;
  for (const std::string& name : namesRead(node)) reads[name] = &at(name).facts;
  return reads;
}

void Graph::defineOutputs(int index, std::vector<Facts> facts) {
  const onnx::NodeProto& node = proto_.node(index);
  const onnx::AttributeProto* value = node.op_type() == "Constant" ? findAttribute(node, "value") : nullptr;
  for (int i = 0; i < node.output_size(); ++i) {
    if (value) facts[i].constant = &value->t();
    if (!node.output(i).empty()) define(node.output(i), {std::move(facts[i]), false, index, index + 1});
  }
}

std::vector<TensorId> Graph::addNode(onnx::NodeProto node, std::optional<int> opset, const std::string& stem,
                                     const std::string& name, int firstIndex) {
  if (opset) model_->checkOpset(*opset);
  if (!name.empty()) node.set_name(model_->nodeNames.propose(scoped(name)));
  std::vector<TensorId> outputs;
  for (int i = 0; i < node.output_size(); ++i) {
    node.set_output(i, model_->tensorNames.propose(scoped(fmt::format("{}:{}", stem, firstIndex + i))));
    outputs.push_back(node.output(i));
  }
  const int checkedIn = opset.value_or(model_->opset.value_or(kOpsetForPortableNodes));
  conformToSchema(node, checkedIn);
  std::vector<Facts> facts = inferOutputs(node, checkedIn, readsOf(node));

  if (opset) model_->opset = opset;
  if (!model_->opset && node.op_type() != "Identity") model_->hasPortableNodes = true;
  model_->nodeNames.take(node.name());
  *proto_.add_node() = std::move(node);
  defineOutputs(proto_.node_size() - 1, std::move(facts));
  return outputs;
}

std::vector<TensorId> Graph::addCompound(const std::function<std::vector<TensorId>()>& build) {
  const int firstNode = proto_.node_size();
  const auto opsetState = std::pair(model_->opset, model_->hasPortableNodes);
  try {
    std::vector<TensorId> outputs = build();
    for (const TensorId& id : outputs) {
      values_.at(id).firstNode = firstNode;
      values_.at(id).endNode = proto_.node_size();
    }
    return outputs;
  } catch (...) {
    for (; proto_.node_size() > firstNode; proto_.mutable_node()->RemoveLast()) {
      const onnx::NodeProto& node = *proto_.node().rbegin();
      model_->nodeNames.release(node.name());
      for (const std::string& id : node.output()) {
        model_->tensorNames.release(id);
        values_.erase(id);
      }
    }
    std::tie(model_->opset, model_->hasPortableNodes) = opsetState;
    throw;
  }
}

void Graph::checkCanRun(const Graph& subgraph) const {
  if (subgraph.model_ != model_) fail("a subgraph must come from createSubgraphBuilder on a builder of this model");
  for (const Graph* graph = this; graph; graph = graph->parent_) {
    if (graph == &subgraph) fail("a graph cannot run itself, or a graph around it");
  }
  if (subgraph.outputs_.empty()) fail("the subgraph has no outputs");
}

std::vector<onnx::NodeProto*> Graph::nodesOf(const std::set<TensorId>& outputs) {
  if (outputs.empty()) fail("a node is named by one or more of its outputs, and none was given");
  const Value& first = at(*outputs.begin());
  for (const TensorId& id : outputs) {
    if (at(id).endNode == 0 || !values_.contains(id)) fail("no node of this graph makes '{}'", id);
    if (at(id).endNode != first.endNode) fail("'{}' and '{}' come from different nodes", *outputs.begin(), id);
  }
  std::vector<onnx::NodeProto*> nodes;
  for (int index = first.firstNode; index < first.endNode; ++index) nodes.push_back(proto_.mutable_node(index));
  return nodes;
}

}  // namespace willow::authoring
