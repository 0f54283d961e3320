#include "willow/builder.hpp"

#include <boost/algorithm/string/case_conv.hpp>

#include "willow/onnx/builder/assembly.hpp"
#include "willow/onnx/builder/source.hpp"
#include "willow/onnx/builder/storage.hpp"
#include "willow/support/fail.hpp"

namespace willow {
namespace {

using authoring::Graph;
using onnx::AttributeProto;

const onnx::NodeProto& nodeOf(Graph& graph, const std::set<TensorId>& outputs) {
  return *graph.nodesOf(outputs).back();
}

const AttributeProto& attributeOf(Graph& graph, const std::set<TensorId>& outputs, const std::string& name,
                                  AttributeProto::AttributeType type) {
  const AttributeProto* attribute = authoring::findAttribute(nodeOf(graph, outputs), name);
  if (!attribute) fail("the node that makes '{}' has no attribute '{}'", *outputs.begin(), name);
  if (attribute->type() != type) {
    fail("the attribute '{}' of the node that makes '{}' is {}, not {}", name, *outputs.begin(),
         AttributeProto::AttributeType_Name(attribute->type()), AttributeProto::AttributeType_Name(type));
  }
  return *attribute;
}

// Metadata, since ONNX's checker and other runtimes reject attributes that a schema does not declare.
void annotate(Graph& graph, const std::set<TensorId>& outputs, const std::string& key, const std::string& value) {
  for (onnx::NodeProto* node : graph.nodesOf(outputs)) authoring::setEntry(*node->mutable_metadata_props(), key, value);
}

}  // namespace

TensorId AiOnnxOpset::constant(const ConstVoidData& value, const std::string& name) const {
  return constant(value, /*sparse=*/false, name);
}

std::vector<TensorId> AiOnnxOpset::addNode(const char* opType, const std::vector<TensorId>& inputs, int64_t outputCount,
                                           const std::vector<NodeAttribute>& attributes,
                                           const std::string& name) const {
  return builder_->addNode(version_, opType, inputs, outputCount, attributes, name);
}

Builder::Builder(std::unique_ptr<Graph> graph) : graph_(std::move(graph)) {}
Builder::~Builder() = default;

std::unique_ptr<Builder> Builder::create() { return std::unique_ptr<Builder>(new Builder(std::make_unique<Graph>())); }

std::unique_ptr<Builder> Builder::createFromOnnxModel(const std::string& modelProtoOrFilename) {
  onnx::ModelProto model = authoring::loadModel(modelProtoOrFilename);
  return withPlace([&] { return authoring::placeOf(modelProtoOrFilename); },
                   [&] { return std::unique_ptr<Builder>(new Builder(std::make_unique<Graph>(std::move(model)))); });
}

std::vector<TensorId> Builder::addNode(int opset, const std::string& opType, const std::vector<TensorId>& inputs,
                                       int64_t outputCount, const std::vector<NodeAttribute>& attributes,
                                       const std::string& name) {
  const auto subgraphOf = [&](const Builder& subgraph) {
    graph_->checkCanRun(*subgraph.graph_);
    return subgraph.graph_->proto();
  };
  return withPlace([&] { return authoring::describeCall(opType, opset, name); },
                   [&] {
                     return graph_->addNode(authoring::makeNode(opType, inputs, outputCount, attributes, subgraphOf),
                                            opset, opType, name);
                   });
}

TensorId Builder::reshapeTo(int opset, const std::vector<TensorId>& args, const Shape& shape, const std::string& name) {
  if (args.size() != 1) fail("reshape_const takes one input, and was given {}", args.size());
  return graph_->addCompound([&] {
    const TensorId sizes = AiOnnxOpset(*this, opset).constant({shape.data(), {DataType::INT64, {std::ssize(shape)}}});
    return addNode(opset, "Reshape", {args[0], sizes}, 1, {}, name);
  })[0];
}

void Builder::setOpset(int opset) {
  graph_->model().checkOpset(opset);
  graph_->model().opset = opset;
}

int Builder::getOpset() const { return graph_->model().opset.value_or(authoring::kDefaultOpset); }

TensorId Builder::addInputTensor(const TensorInfo& info, const std::string& name) {
  return graph_->addInput(authoring::typeOf(info), name.empty() ? "input" : name);
}

TensorId Builder::addInputTensor(const std::string& dataType, const Shape& shape, const std::string& name) {
  return addInputTensor(TensorInfo(dataType, shape), name);
}

TensorId Builder::addUntypedInputTensor(const std::string& name) {
  return graph_->addInput({}, name.empty() ? "input" : name);
}

TensorId Builder::addInitializedInputTensor(const ConstVoidData& value, const std::string& name) {
  const std::string base = name.empty() ? "init_input" : name;
  return withPlace([&] { return fmt::format("initializer '{}'", base); },
                   [&] { return graph_->addInitializer(authoring::tensorOf(value), base); });
}

void Builder::addOutputTensor(const TensorId& id) { graph_->addOutput(id); }

Builder& Builder::createSubgraphBuilder() {
  subgraphs_.push_back(std::unique_ptr<Builder>(new Builder(std::make_unique<Graph>(graph_.get()))));
  return *subgraphs_.back();
}

void Builder::addInputTensorFromParentGraph(const TensorId& id) {
  if (!graph_->parent() || !graph_->parent()->find(id)) fail("no graph around this one has a tensor '{}'", id);
}

void Builder::setGraphName(const std::string& name) {
  if (name.empty()) fail("a graph's name cannot be empty");
  graph_->setName(name);
}

void Builder::pushNameScope(const std::string& name) { graph_->pushScope(name); }
void Builder::popNameScope() { graph_->popScope(); }
std::string Builder::getNameScope(const std::string& name) const { return graph_->scoped(name); }

std::vector<TensorId> Builder::getInputTensorIds() const { return graph_->inputs(); }
std::vector<TensorId> Builder::getOutputTensorIds() const { return graph_->outputs(); }

std::vector<TensorId> Builder::getValueTensorIds() const {
  std::vector<TensorId> ids;
  for (const onnx::NodeProto& node : graph_->proto().node())
    ids.insert(ids.end(), node.output().begin(), node.output().end());
  std::erase(ids, "");
  return ids;
}

std::vector<TensorId> Builder::getTrainableTensorIds() const {
  std::vector<TensorId> ids = graph_->inputs();
  std::erase_if(ids, [&](const TensorId& id) { return !isInitializer(id); });
  return ids;
}

bool Builder::hasTensorInfo(const TensorId& id) const {
  const authoring::Value* value = graph_->find(id);
  return value && authoring::infoOf(value->facts.type);
}

Shape Builder::getTensorShape(const TensorId& id) const { return graph_->infoOf(id).shape(); }

DataType Builder::getTensorDataType(const TensorId& id) const {
  const onnx::TypeProto& type = graph_->at(id).facts.type;
  if (!type.tensor_type().elem_type()) fail("'{}' has no element type: it is {}", id, authoring::describe(type));
  return dataTypeFromOnnx(type.tensor_type().elem_type());
}

bool Builder::isInitializer(const TensorId& id) const {
  const authoring::Value* value = graph_->find(id);
  return value && value->isInitializer;
}

bool Builder::nodeHasAttribute(const std::string& name, const std::set<TensorId>& outputs) const {
  return authoring::findAttribute(nodeOf(*graph_, outputs), name) != nullptr;
}

std::vector<std::string> Builder::getAllNodeAttributeNames(const std::set<TensorId>& outputs) const {
  std::vector<std::string> names;
  for (const AttributeProto& attribute : nodeOf(*graph_, outputs).attribute()) names.push_back(attribute.name());
  return names;
}

int64_t Builder::getInt64NodeAttribute(const std::string& name, const std::set<TensorId>& outputs) const {
  return attributeOf(*graph_, outputs, name, AttributeProto::INT).i();
}

bool Builder::getBoolNodeAttribute(const std::string& name, const std::set<TensorId>& outputs) const {
  return getInt64NodeAttribute(name, outputs) != 0;
}

float Builder::getFloatNodeAttribute(const std::string& name, const std::set<TensorId>& outputs) const {
  return attributeOf(*graph_, outputs, name, AttributeProto::FLOAT).f();
}

std::string Builder::getStringNodeAttribute(const std::string& name, const std::set<TensorId>& outputs) const {
  return attributeOf(*graph_, outputs, name, AttributeProto::STRING).s();
}

std::vector<int64_t> Builder::getInt64VectorNodeAttribute(const std::string& name,
                                                          const std::set<TensorId>& outputs) const {
  const auto& values = attributeOf(*graph_, outputs, name, AttributeProto::INTS).ints();
  return {values.begin(), values.end()};
}

std::vector<float> Builder::getFloatVectorNodeAttribute(const std::string& name,
                                                        const std::set<TensorId>& outputs) const {
  const auto& values = attributeOf(*graph_, outputs, name, AttributeProto::FLOATS).floats();
  return {values.begin(), values.end()};
}

std::vector<std::string> Builder::getStringVectorNodeAttribute(const std::string& name,
                                                               const std::set<TensorId>& outputs) const {
  const auto& values = attributeOf(*graph_, outputs, name, AttributeProto::STRINGS).strings();
  return {values.begin(), values.end()};
}

void Builder::virtualGraph(const TensorId& id, int64_t chip) { virtualGraph(std::set{id}, chip); }

void Builder::virtualGraph(const std::set<TensorId>& outputs, int64_t chip) {
  if (chip < 0) fail("{} is not the number of a chip", chip);
  annotate(*graph_, outputs, "willow.chip", std::to_string(chip));
}

void Builder::pipelineStage(const TensorId& id, int64_t stage) { pipelineStage(std::set{id}, stage); }

void Builder::pipelineStage(const std::set<TensorId>& outputs, int64_t stage) {
  if (stage < 0) fail("{} is not the number of a pipeline stage", stage);
  annotate(*graph_, outputs, "willow.pipeline_stage", std::to_string(stage));
}

void Builder::setAvailableMemoryProportion(const TensorId& id, float share) {
  if (!(share > 0 && share <= 1)) fail("the memory proportion for '{}' is {}, and must lie in (0, 1]", id, share);
  annotate(*graph_, {id}, "willow.available_memory_proportion", fmt::format("{}", share));
}

void Builder::setPartialsType(const TensorId& id, const std::string& type) {
  const std::string name = boost::to_lower_copy(type);
  if (name != "float" && name != "half") fail("the partials type for '{}' is '{}', not FLOAT or HALF", id, type);
  annotate(*graph_, {id}, "willow.partials_type", name);
}

std::string Builder::getModelProto() const { return authoring::serializeModel(*graph_); }
void Builder::saveModelProto(const std::string& path) const { authoring::saveModel(*graph_, path); }

void Builder::saveInitializersExternally(const std::vector<TensorId>& ids, const std::string& path) {
  authoring::saveExternalData(*graph_, ids, path);
}

}  // namespace willow
