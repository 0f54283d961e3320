#include "willow/targets/tile/graph_steps.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "willow/interruption.hpp"
#include "willow/reference/evaluate.hpp"
#include "willow/targets/tile/node_work.hpp"
#include "willow/targets/tile/ops.hpp"

namespace willow::tile {
namespace {

namespace core = ir::op;
namespace key = ir::key;
using ir::Node;
using ir::Value;
using Mappings = std::vector<Mapping>;

/// Tensors that stay in their buffers, whichever branch or turn of a loop writes them.
class Variables {
 public:
  explicit Variables(Emitter& emitter) : emitter_(emitter) {}

  void assign(const Mappings& values) {
    for (size_t i = 0; i < values.size(); ++i) {
      const bool isNew = i == tensors.size();
      const Work work = copyOf(values[i]);
      if (isNew) {
        splits_.push_back(values[i].pieces.empty() ? Split() : emitter_.choose(work));
        tensors.push_back(values[i]);
      }
      if (!values[i].pieces.empty()) tensors[i] = emitter_.run(work, splits_[i], isNew ? nullptr : &tensors[i]);
    }
  }

  Mappings tensors;

 private:
  Emitter& emitter_;
  std::vector<Split> splits_;
};

class StepWriter {
 public:
  StepWriter(Emitter& emitter, const ir::Graph& graph) : emitter_(emitter), draft_(emitter.draft()), graph_(graph) {}

  std::vector<ir::RecipePtr> write(const std::vector<ShardedNode>& nodes) && {
    draft_.beginLayer("(host)");
    for (const Value* input : graph_.inputs()) values_[input] = onHost(input, BufferKind::Activations);
    std::vector<int> outputs(graph_.outputs().size());
    for (int& buffer : outputs) buffer = addHostBuffer(BufferKind::Activations);
    for (const auto& [node, chip] : nodes) {
      for (const Value* input : node->inputs()) readersLeft_[input].insert(chip);
    }

    emitter_.beginChip(nodes.empty() ? 0 : nodes.front().chip);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Value* value = graph_.outputs()[i].value;
      if (!value->producer() || value->producer()->inputs().empty()) emitter_.sendToHost(mappingOf(value), outputs[i]);
    }
    for (const auto& [node, chip] : nodes) {
      if (chip != emitter_.chip()) moveTo(chip);
      InterruptionCheck::poll();
      lower(*node);
      for (size_t i = 0; i < outputs.size(); ++i) {
        const Value* value = graph_.outputs()[i].value;
        if (value->producer() == node) emitter_.sendToHost(values_.at(value), outputs[i]);
      }
      for (const Value* input : node->inputs()) {
        std::multiset<int>& readers = readersLeft_.at(input);
        readers.erase(readers.find(chip));
        if (readers.empty()) values_.erase(input);
      }
      std::ranges::copy(node->outputs(), std::back_inserter(made_));
    }
    return std::move(weights_);
  }

 private:
  int addHostBuffer(BufferKind kind) { return draft_.addBuffer(-1 - hostTensors_++, 0, kind); }
  Mapping onHost(const Value* value, BufferKind kind) {
    return Mapping::dense(value->element(), exampleExtents(value->shape()), addHostBuffer(kind));
  }

  const Mapping& mappingOf(const Value* value) {
    if (!values_.contains(value)) {
      weights_.push_back(reference::recipeFor(*value->producer(), {}));
      values_[value] = onHost(value, BufferKind::Weights);
    }
    return values_.at(value);
  }

  /// Hands on all that this chip or a later one will read, so that the chip before is then free for the next batch.
  void moveTo(int chip) {
    draft_.beginLayer(fmt::format("(to chip {})", chip));
    const int from = emitter_.chip();
    emitter_.beginChip(chip);
    std::vector<Mapping*> moving;
    for (const Value* value : made_) {
      const auto found = values_.find(value);
      if (found == values_.end() || found->second.chip != from || !readersLeft_.contains(value)) continue;
      if (*readersLeft_.at(value).rbegin() >= chip) moving.push_back(&found->second);
    }
    emitter_.bringHere(moving);
  }

  void lower(const Node& node) {
    const std::vector<std::string>& names = node.origin.names;
    draft_.beginLayer(names.empty() ? std::string(node.op().name) : fmt::to_string(fmt::join(names, ", ")));
    Mappings inputs;
    for (const Value* input : node.inputs()) {
      Mapping* tensor = &inputs.emplace_back(mappingOf(input));
      if (tensor->chip != kHost && tensor->chip != emitter_.chip()) emitter_.bringHere({&tensor, 1});
    }
    const Mappings results = node.is(core::If)     ? branch(node, inputs)
                             : node.is(core::Loop) ? loop(node, inputs)
                                                   : Mappings{lowerNode(emitter_, node, std::move(inputs))};
    for (size_t i = 0; i < results.size(); ++i) values_[node.output(i)] = results[i];
  }

  Mappings inlined(const ir::Graph& graph, std::span<const Mapping> arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) values_[graph.inputs()[i]] = arguments[i];
    for (const Node& node : graph.nodes()) {
      if (!node.inputs().empty()) lower(node);
    }
    Mappings results;
    for (const ir::GraphOutput& output : graph.outputs()) results.push_back(mappingOf(output.value));
    return results;
  }

  /// Takes a condition that a copy has put on one tile. The step's target is left to the caller.
  int addBranch(const Mapping& condition) {
    const int step = draft_.addStep(sim::StepKind::Branch);
    draft_.steps[step].step.condition = std::make_unique<sim::Address>(condition.pieces.at(0).buffer, 0);
    return step;
  }

  void pointHere(int step) { draft_.steps[step].step.target = static_cast<int>(draft_.steps.size()); }

  Mappings branch(const Node& node, const Mappings& inputs) {
    Variables results(emitter_);
    const int toElse = addBranch(emitter_.run(copyOf(inputs[0])));
    results.assign(inlined(*node[key::thenBranch], std::span(inputs).subspan(1)));
    const int toEnd = draft_.addStep(sim::StepKind::Jump);
    pointHere(toElse);
    results.assign(inlined(*node[key::elseBranch], std::span(inputs).subspan(1)));
    pointHere(toEnd);
    return results.tensors;
  }

  Mappings loop(const Node& node, Mappings inputs) {
    const auto captured = inputs.begin() + 1 + static_cast<int64_t>(node.outputCount());
    inputs[0] = reshaped(inputs[0], {});
    Variables state(emitter_);
    state.assign({inputs.begin(), captured});
    const int top = addBranch(state.tensors[0]);
    std::ranges::copy(state.tensors, inputs.begin());
    Mappings next = inlined(*node[key::body], std::span(inputs).subspan(1));
    next[0] = reshaped(next[0], {});
    // A new value may be a view of an old one, so all are copied before any is overwritten.
    Variables staged(emitter_);
    staged.assign(next);
    state.assign(staged.tensors);
    const int back = draft_.addStep(sim::StepKind::Jump);
    draft_.steps[back].step.target = top;
    pointHere(top);
    draft_.loops.push_back({top, back + 1});
    return {state.tensors.begin() + 1, state.tensors.end()};
  }

  Emitter& emitter_;
  Draft& draft_;
  const ir::Graph& graph_;
  int hostTensors_ = 0;
  std::vector<ir::RecipePtr> weights_;
  std::unordered_map<const Value*, Mapping> values_;
  /// The main graph's results so far, and the chips of the nodes that have yet to read each value.
  std::vector<const Value*> made_;
  std::unordered_map<const Value*, std::multiset<int>> readersLeft_;
};

}  // namespace

std::vector<ir::RecipePtr> writeSteps(Emitter& emitter, const ir::Graph& graph, const std::vector<ShardedNode>& nodes) {
  return StepWriter(emitter, graph).write(nodes);
}

}  // namespace willow::tile
