#include "willow/plan/partition.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "willow/ir/ops.hpp"

namespace willow::plan {
namespace {

using ir::Node;
using ir::Value;

/// Even stages are the device's and odd ones the host's. Each node runs in the first that it can.
class Partitioner {
 public:
  explicit Partitioner(const ir::Graph& graph) : graph_(graph), symbolStages_(graph.symbols().all().size()) {
    noteObservations();
    for (const Value* input : graph.inputs()) slots_[input] = addSlot(input);
    for (const ir::GraphOutput& output : graph.outputs()) addSlot(output.value);
  }

  void add(const Node& node, bool onDevice) {
    int stage = 0;
    for (const Value* input : node.inputs()) stage = std::max({stage, stageOf(input), stageOf(input->shape())});
    for (const Value* output : node.outputs()) stage = std::max(stage, stageOf(output->shape()));
    stage = std::max(stage, stageOfAttributes(node));
    if ((stage % 2 == 0) != onDevice) ++stage;
    copy(node, stage);
    for (const Value* output : node.outputs()) homes_[output] = stage;
    if (std::ranges::any_of(node.outputs(), &Value::isGraphOutput)) noteObservations();
  }

  Partitioning finish() && {
    int slot = static_cast<int>(graph_.inputs().size());
    for (const ir::GraphOutput& output : graph_.outputs()) publish(output.value, slot++);
    for (auto& [number, stage] : stages_) result_.parts.push_back(std::move(stage.part));
    return std::move(result_);
  }

 private:
  struct Stage {
    Part part;
    std::unordered_map<const Value*, Value*> copies;
  };

  int addSlot(const Value* value) {
    result_.slots.push_back(value->type());
    return static_cast<int>(result_.slots.size()) - 1;
  }

  int stageOf(const Value* value) const { return homes_.contains(value) ? homes_.at(value) : 0; }

  /// An observed symbol is known from the stage after its value's.
  void noteObservations() {
    const std::vector<ir::Symbol>& symbols = graph_.symbols().all();
    for (size_t i = 0; i < symbolStages_.size(); ++i) {
      if (symbols[i].source == ir::Symbol::Source::Observed)
        symbolStages_[i] = stageOf(graph_.outputs().at(symbols[i].input).value) + 1;
    }
  }

  int stageOf(const ir::Dims& dims) const {
    int stage = 0;
    for (const ir::Dim& dim : dims) stage = std::max(stage, levelOf(dim, symbolStages_));
    return stage;
  }

  int stageOfAttributes(const Node& node) const {
    int stage = 0;
    for (const ir::Attribute& attribute : node.attributes()) {
      if (const auto* dims = std::get_if<ir::Dims>(&attribute.value)) stage = std::max(stage, stageOf(*dims));
    }
    for (const ir::Graph* subgraph : subgraphsOf(node)) {
      for (const Node& inner : subgraph->nodes()) stage = std::max(stage, stageOfAttributes(inner));
    }
    return stage;
  }

  Stage& stageAt(int number) {
    return stages_.try_emplace(number, Stage{{number % 2 == 0, ir::Graph(graph_.sharedSymbols())}}).first->second;
  }

  void copy(const Node& node, int number) {
    std::vector<Value*> inputs;
    for (const Value* input : node.inputs()) inputs.push_back(reach(input, number));
    Stage& stage = stageAt(number);
    const Node& twin = stage.part.graph.insert(nullptr, node.op(), inputs, node.attributes(), node.origin);
    for (size_t i = 0; i < node.outputCount(); ++i) {
      twin.output(i)->name = node.output(i)->name;
      stage.copies[node.output(i)] = twin.output(i);
    }
  }

  /// The value as that stage sees it.
  Value* reach(const Value* value, int number) {
    Stage& stage = stageAt(number);
    if (stage.copies.contains(value)) return stage.copies.at(value);
    if (const Node* constant = value->producer(ir::op::Constant)) {
      copy(*constant, number);
      return stage.copies.at(value);
    }
    if (!slots_.contains(value)) publish(value, slots_[value] = addSlot(value));
    stage.part.inputSlots.push_back(slots_.at(value));
    return stage.copies[value] = stage.part.graph.addInput(value->name, value->type());
  }

  void publish(const Value* value, int slot) {
    Part& part = stageAt(stageOf(value)).part;
    part.graph.addOutput(value->name, reach(value, stageOf(value)));
    part.outputSlots.push_back(slot);
  }

  const ir::Graph& graph_;
  std::vector<int> symbolStages_;
  Partitioning result_;
  std::map<int, Stage> stages_;
  std::unordered_map<const Value*, int> homes_;
  std::unordered_map<const Value*, int> slots_;
};

}  // namespace

Partitioning partition(const ir::Graph& graph, const std::function<bool(const Node&)>& supports) {
  Partitioner partitioner(graph);
  for (const Node& node : graph.nodes()) {
    if (!node.is(ir::op::Constant)) partitioner.add(node, supports(node));
  }
  return std::move(partitioner).finish();
}

}  // namespace willow::plan
