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
  for (const Type& type : types) byteCount(type.element, examples(type.shape));

  const auto place = nodes_.emplace(position ? position->position_ : nodes_.end());
  Node& node = *place;
  node.op_ = &op;
  node.attributes_ = std::move(attributes);
  node.inputs_ = std::move(inputs);
  node.origin = std::move(origin);
  node.position_ = place;
  for (Value* input : node.inputs_) input->users_.push_back(&node);
  for (Type& type : types) node.outputs_.push_back(std::make_unique<Value>(std::move(type), &node));
  return node;
}

void Graph::replaceUses(Value* from, Value* to) {
  if (from == to) return;
  if (from->element() != to->element() || examples(from->shape()) != examples(to->shape())) {
    fail("a value of type {} cannot stand for one of {}", to->type().toString(), from->type().toString());
  }
  for (Node* user : std::exchange(from->users_, {})) {
    *std::ranges::find(user->inputs_, from) = to;
    to->users_.push_back(user);
  }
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
  for (Value* input : node.inputs_) input->users_.erase(std::ranges::find(input->users_, &node));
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
