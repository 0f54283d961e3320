#include "willow/ir/graph.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "willow/interruption.hpp"
#include "willow/ir/ops.hpp"
#include "willow/support/extents.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::ir {
namespace {

/// How many of a fused node's names an error shows.
constexpr size_t kNamesShown = 4;

void checkSignature(const Op& op, const std::vector<Value*>& inputs, const Attributes& attributes) {
  if (std::ssize(inputs) < op.minInputs || std::ssize(inputs) > op.maxInputs || std::ranges::count(inputs, nullptr)) {
    fail("{} cannot take these {} inputs", op.name, inputs.size());
  }
  const auto isGiven = [&](std::string_view name) { return attributes.has(name); };
  if (attributes.size() != op.attributes.size() || !std::ranges::all_of(op.attributes, isGiven)) {
    fail("{} takes exactly the attributes {{{}}}", op.name, fmt::join(op.attributes, ", "));
  }
}

/// Kernels and cost models multiply sizes, strides and small factors freely, which this keeps within 64 bits. An empty
/// tensor has strides too.
void checkSize(const Type& type) {
  constexpr int64_t kMostElements = int64_t{1} << 40;
  int64_t elements = 1;
  for (const Dim& dim : type.shape) {
    const int64_t size = dim.example();
    if (size < 0) elementCount(examples(type.shape));
    if (size > kMostElements / elements) {
      throw MemoryError(fmt::format("a tensor of {} has more than {} elements",
                                    describe(type.element, examples(type.shape)), kMostElements));
    }
    elements *= std::max<int64_t>(size, 1);
  }
}

std::vector<Value*> pointersTo(const std::vector<std::unique_ptr<Value>>& owned) {
  std::vector<Value*> values(owned.size());
  std::ranges::transform(owned, values.begin(), &std::unique_ptr<Value>::get);
  return values;
}

}  // namespace

const Type& Operands::operator[](size_t index) const { return values[index]->type(); }

std::string Operands::describe(size_t index) const {
  const Value& value = *values[index];
  const std::string name = value.name.empty() ? fmt::format("operand {}", index) : fmt::format("'{}'", value.name);
  return fmt::format("{} is {}", name, value.type().describe());
}

Node* Value::producer(const Op& op) const { return node_ && node_->is(op) ? node_ : nullptr; }

Node* Value::soleUser() const {
  if (isGraphOutput() || users_.empty()) return nullptr;
  return std::ranges::all_of(users_, [&](Node* user) { return user == users_.front(); }) ? users_.front() : nullptr;
}

RecipePtr Value::recipe() const { return producer(op::Constant) ? (*node_)[key::recipe] : nullptr; }

std::optional<double> Value::scalar() const {
  const RecipePtr constant = recipe();
  if (!constant || constant->isVariable() || elementCount(constant->shape()) != 1) return std::nullopt;
  return elementAs<double>(constant->type(), constant->evaluate().data(), 0);
}

void Origin::merge(const Origin& other) {
  for (const std::string& name : other.names) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  if (!chip) chip = other.chip;
  if (!pipelineStage) pipelineStage = other.pipelineStage;
}

std::string Origin::describe() const {
  if (names.empty()) return "an unnamed node";
  const std::span shown(names.data(), std::min(names.size(), kNamesShown));
  return fmt::format("{} '{}'{}", names.size() == 1 ? "node" : "nodes", fmt::join(shown, "', '"),
                     names.size() > shown.size() ? " and others" : "");
}

std::vector<Value*> Node::outputs() const { return pointersTo(outputs_); }

bool Node::isUsed() const {
  return std::ranges::any_of(outputs_,
                             [](const auto& value) { return value->isGraphOutput() || !value->users().empty(); });
}

Value* Graph::addInput(std::string name, Type type) {
  checkSize(type);
  Value* value = inputs_.emplace_back(std::make_unique<Value>(std::move(type), nullptr)).get();
  value->name = std::move(name);
  return value;
}

void Graph::addOutput(std::string name, Value* value) {
  ++value->outputCount_;
  outputs_.push_back({std::move(name), value});
}

std::vector<Value*> Graph::inputs() const { return pointersTo(inputs_); }

Node& Graph::insert(const Node* position, const Op& op, std::vector<Value*> inputs, Attributes attributes,
                    Origin origin) {
  // Every stage of a compile up to the lowering comes by here.
  InterruptionCheck::poll();
  checkSignature(op, inputs, attributes);
  std::vector<Type> types = op.shapeRule({inputs, attributes, *symbols_});
  std::ranges::for_each(types, checkSize);

  const auto place = nodes_.emplace(position ? position->position_ : nodes_.end());
  Node& node = *place;
  node.op_ = &op;
  node.attributes_ = std::move(attributes);
  node.inputs_ = std::move(inputs);
  node.origin = std::move(origin);
  node.position_ = place;
  node.places_.resize(node.inputs_.size());
  for (int i = 0; i < std::ssize(node.inputs_); ++i) link(node, i, node.inputs_[i]);
  for (Type& type : types) node.outputs_.push_back(std::make_unique<Value>(std::move(type), &node));
  return node;
}

void Graph::link(Node& node, int operand, Value* value) {
  node.inputs_[operand] = value;
  node.places_[operand] = static_cast<int>(value->users_.size());
  value->users_.push_back(&node);
  value->operands_.push_back(operand);
}

void Graph::replaceUses(Value* from, Value* to) {
  if (from == to) return;
  if (from->element() != to->element() || examples(from->shape()) != examples(to->shape())) {
    fail("a value of type {} cannot stand for one of {}", to->type().toString(), from->type().toString());
  }
  for (size_t i = 0; i < from->users_.size(); ++i) link(*from->users_[i], from->operands_[i], to);
  from->users_.clear();
  from->operands_.clear();
  if (from->isGraphOutput()) {
    for (GraphOutput& output : outputs_) {
      if (output.value == from) output.value = to;
    }
    to->outputCount_ += std::exchange(from->outputCount_, 0);
  }
  if (to->name.empty()) to->name = from->name;
}

void Graph::erase(Node& node) {
  if (node.isUsed()) fail("{} ({}) is erased while in use", node.origin.describe(), node.op().name);
  for (size_t i = 0; i < node.inputs_.size(); ++i) {
    // The input's last user takes this one's place.
    Value& input = *node.inputs_[i];
    const int place = node.places_[i];
    Node* last = input.users_[place] = input.users_.back();
    last->places_[input.operands_[place] = input.operands_.back()] = place;
    input.users_.pop_back();
    input.operands_.pop_back();
  }
  nodes_.erase(node.position_);
}

void Graph::reorder(const std::vector<Node*>& order) {
  for (Node* node : order) nodes_.splice(nodes_.end(), nodes_, node->position_);
}

std::vector<Graph*> subgraphsOf(const Node& node) {
  std::vector<Graph*> graphs;
  for (const Attribute& attribute : node.attributes()) {
    if (const auto* graph = std::get_if<GraphPtr>(&attribute.value)) graphs.push_back(graph->get());
  }
  return graphs;
}

}  // namespace willow::ir
