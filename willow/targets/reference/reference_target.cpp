#include "willow/targets/reference/reference_target.hpp"

#include <algorithm>

#include "willow/plan/unfused.hpp"
#include "willow/reference/evaluate.hpp"
#include "willow/runtime/interruption.hpp"

namespace willow::reference {
namespace {

constexpr ir::Key<ir::GraphPtr> kGraph{"graph"};

class GraphRunner final : public runtime::Runner {
 public:
  explicit GraphRunner(ir::GraphPtr graph) : graph_(std::move(graph)), memory_(plan::UnfusedMemory::of(*graph_)) {}

  void run(runtime::SymbolValues symbols, std::span<const Tensor* const> inputs, std::span<const Tensor* const> outputs,
           const RunOptions& options) const override {
    std::vector<Tensor> arguments;
    for (const Tensor* input : inputs) arguments.push_back(*input);
    const std::vector<Tensor> results =
        evaluate(*graph_, arguments, symbols, [&] { runtime::throwIfInterrupted(options); });
    for (size_t i = 0; i < results.size(); ++i) {
      std::copy_n(static_cast<const std::byte*>(results[i].data()), results[i].bytes(),
                  static_cast<std::byte*>(outputs[i]->data()));
    }
  }

  // It has no arena: each value is allocated when it is made, and freed after its last use.
  void warmUp(runtime::SymbolValues /*symbols*/) const override {}
  runtime::MemoryUse memoryUse(runtime::SymbolValues symbols) const override {
    const int64_t peak = memory_.peakBytes(symbols);
    return {peak, peak};
  }

 private:
  ir::GraphPtr graph_;
  plan::UnfusedMemory memory_;
};

class ReferenceTarget final : public runtime::Target {
 public:
  std::string name() const override { return "reference"; }
  bool wantsOptimizedGraph() const override { return false; }
  bool supports(const ir::Node& /*node*/) const override { return true; }
  bool isUntuned(const runtime::Step& /*step*/) const override { return true; }

  ir::Recipe::Step recipeStep(const ir::Derivation& derivation, DataType type, const Shape& shape) const override {
    return reference::recipeStep(derivation, type, shape);
  }

  runtime::Program lower(ir::Graph graph) const override {
    runtime::Step step{"Graph"};
    for (const ir::Node& node : graph.nodes()) {
      if (!node.inputs().empty()) std::ranges::copy(node.origin.names, std::back_inserter(step.origin.names));
    }
    step.origin.names.erase(std::ranges::unique(step.origin.names).begin(), step.origin.names.end());
    step.attributes = {kGraph(std::make_shared<ir::Graph>(std::move(graph)))};
    return {{std::move(step)}};
  }

  std::unique_ptr<runtime::Runner> load(const runtime::Program& program) const override {
    return std::make_unique<GraphRunner>(program.steps.at(0).attributes[kGraph]);
  }
};

}  // namespace

std::shared_ptr<const runtime::Target> makeTarget() { return std::make_shared<ReferenceTarget>(); }

}  // namespace willow::reference
