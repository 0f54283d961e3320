#include "willow/targets/tile/tile_target.hpp"

#include <cmath>
#include <mutex>
#include "willow/ir/scatter_ops.hpp"

#include "willow/device_sim/simulator.hpp"
#include "willow/plan/unfused.hpp"
#include "willow/runtime/interruption.hpp"
#include "willow/support/fail.hpp"
#include "willow/targets/tile/assemble.hpp"
#include "willow/targets/tile/graph_steps.hpp"
#include "willow/targets/tile/machine_description.hpp"
#include "willow/targets/tile/ops.hpp"
#include "willow/targets/tile/prepare.hpp"
#include "willow/targets/tile/report.hpp"

namespace willow::tile {
namespace {

/// The share of a tile that one op's operands may take. Where the model then does not fit, the next is tried, which
/// cuts ops into more passes.
constexpr double kBudgetShares[] = {0.6, 0.25, 0.1};
/// A row stays on one tile if it takes no more than this share of it, as floats.
constexpr int64_t kRowsInTile = 32;

constexpr ir::Key<ir::RecipePtr> kProgram{"program"}, kTileUse{"tileUse"};

ir::RecipePtr recipeOf(const void* data, size_t bytes) {
  return ir::Recipe::literal(Tensor::borrow(DataType::UINT8, {static_cast<int64_t>(bytes)}, data).clone());
}

/// Planning a tensor that is larger than a chip, even as halves, would take long only to say what is plain already.
void refuseHopeless(const ir::Graph& graph, const sim::MachineT& machine) {
  constexpr int64_t kHopelessChips = 2;
  for (const ir::Node& node : graph.nodes()) {
    for (const ir::Graph* subgraph : subgraphsOf(node)) refuseHopeless(*subgraph, machine);
    const auto check = [&](const ir::Value* value) {
      const int64_t share = plan::bytesOf(value->type()).example() / machine.tiles;
      if (value->recipe() || share <= kHopelessChips * machine.tile_bytes) return;
      refuseAsTooLarge(machine, share, fmt::format("the {} of {}", value->type().describe(), node.origin.describe()));
    };
    // A view takes no room, but laying out what a Concat or an output has of it takes as long.
    const bool isView = node.op().kind == ir::OpKind::Movement && !node.is(ir::op::Gather) && !node.is(ir::op::Pad);
    if (!isView && !node.inputs().empty()) check(node.input(0));
    if (!isView || node.is(ir::op::Concat) || node.output()->isGraphOutput()) check(node.output());
  }
}

/// Each tile that holds a stretch of a Gather's axis gives a whole result. The host takes one whose results cannot fit.
bool overflowsAsGather(const ir::Node& node, const sim::MachineT& machine) {
  const auto overflows = [&](const ir::Node& inner) { return overflowsAsGather(inner, machine); };
  for (const ir::Graph* subgraph : subgraphsOf(node)) {
    if (std::ranges::any_of(subgraph->nodes(), overflows)) return true;
  }
  const bool isFlat = node.is(ir::op::GatherAlong);
  if (!isFlat && !node.is(ir::op::Gather)) return false;
  const ir::Type& table = node.input(0)->type();
  const auto axisBytes = static_cast<double>(
      plan::bytesOf({table.element, {isFlat ? table.size() : table.dim(node[ir::key::axis])}}).example());
  const double stretches = std::floor(axisBytes / (kBudgetShares[2] * static_cast<double>(machine.tile_bytes)));
  const auto resultBytes = static_cast<double>(plan::bytesOf(node.output()->type()).example());
  return stretches > 1 && stretches * resultBytes > static_cast<double>(machine.tiles * machine.tile_bytes) / 2;
}

/// One simulated machine, on which runs take turns.
class TileRunner final : public runtime::Runner {
 public:
  TileRunner(const runtime::Program& program, const TileOptions& options, int threads)
      : program_(program), options_(options), threads_(threads) {}

  void run(runtime::SymbolValues /*symbols*/, std::span<const Tensor* const> inputs,
           std::span<const Tensor* const> outputs, const RunOptions& options) const override {
    if (options_.offline) fail("an offline device compiles and estimates, but cannot run");
    std::vector<std::span<std::byte>> host;
    const auto add = [&](const Tensor& tensor) {
      host.emplace_back(static_cast<std::byte*>(tensor.data()), tensor.bytes());
    };
    for (const auto tensors : {inputs, outputs}) {
      for (const Tensor* tensor : tensors) add(*tensor);
    }
    for (const ir::RecipePtr& weight : program_.weights) add(weight->evaluate());
    const std::lock_guard lock(mutex_);
    simulator().run(host, [&] { runtime::throwIfInterrupted(options); });
  }

  void warmUp(runtime::SymbolValues /*symbols*/) const override {
    const std::lock_guard lock(mutex_);
    simulator();
  }

  /// A tile's memory is the device's, and is in the report.
  runtime::MemoryUse memoryUse(runtime::SymbolValues /*symbols*/) const override { return {}; }

  std::string report() const override {
    const Tensor tiles = program_.steps.at(0).attributes[kTileUse]->evaluate();
    const std::lock_guard lock(mutex_);
    return writeReport(simulator().program(), simulator().timing(),
                       {static_cast<const TileUse*>(tiles.data()), tiles.bytes() / sizeof(TileUse)}, options_);
  }

 private:
  sim::Simulator& simulator() const {
    if (!simulator_) {
      const Tensor bytes = tileProgramOf(program_);
      simulator_.emplace(std::string_view(static_cast<const char*>(bytes.data()), bytes.bytes()), threads_);
    }
    return *simulator_;
  }

  const runtime::Program& program_;
  TileOptions options_;
  int threads_;
  mutable std::mutex mutex_;
  mutable std::optional<sim::Simulator> simulator_;
};

class TileTarget final : public runtime::Target {
 public:
  explicit TileTarget(const CompileOptions& options)
      : machine_(readMachine(options.device)),
        options_(options.tile),
        half_(options.precision == "half"),
        threads_(options.threads) {
    if (machine_.chips % options_.replicas != 0) {
      fail("{} replicas cannot share {} chip{} equally", options_.replicas, machine_.chips,
           machine_.chips == 1 ? "" : "s");
    }
    // Replicas are alike, so the program is that of one.
    machine_.chips /= options_.replicas;
  }

  std::string name() const override { return "tile/" + machine_.name; }
  Hash identity() const override {
    return Hash::of(describeMachine(machine_))
        .then(static_cast<int64_t>(options_.sharding))
        .then(int64_t{options_.streamWeights});
  }
  bool supports(const ir::Node& node) const override { return isSupported(node) && !overflowsAsGather(node, machine_); }
  bool isUntuned(const runtime::Step& /*step*/) const override { return false; }

  runtime::Program lower(ir::Graph graph) const override {
    refuseHopeless(graph, machine_);
    const ir::Graph prepared = prepare(graph, half_, machine_.tile_bytes / kRowsInTile / int64_t{sizeof(float)});
    const std::vector<ShardedNode> nodes = shard(prepared, machine_, options_.sharding);
    // The first failure says the most, since the later attempts are swollen with the code of their passes.
    std::exception_ptr first;
    for (const double share : kBudgetShares) {
      try {
        return compile(prepared, nodes, share);
      } catch (const MemoryError&) {
        if (!first) first = std::current_exception();
      }
    }
    std::rethrow_exception(first);
  }

  std::unique_ptr<runtime::Runner> load(const runtime::Program& program) const override {
    return std::make_unique<TileRunner>(program, options_, threads_);
  }

 private:
  runtime::Program compile(const ir::Graph& graph, const std::vector<ShardedNode>& nodes, double budgetShare) const {
    Draft draft(machine_);
    Emitter emitter(draft, static_cast<int64_t>(budgetShare * static_cast<double>(machine_.tile_bytes)),
                    options_.streamWeights);
    std::vector<ir::RecipePtr> weights = writeSteps(emitter, graph, nodes);
    const TilePlan plan = planTiles(draft, threads_);
    runtime::Step step{"tile.Program"};
    step.origin.names = draft.program.layers;
    const std::string program = assemble(std::move(draft), plan);
    step.attributes = {kProgram(recipeOf(program.data(), program.size())),
                       kTileUse(recipeOf(plan.tiles.data(), plan.tiles.size() * sizeof(TileUse)))};
    return {{std::move(step)}, std::move(weights)};
  }

  sim::MachineT machine_;
  TileOptions options_;
  bool half_;
  int threads_;
};

}  // namespace

std::shared_ptr<const runtime::Target> makeTarget(const CompileOptions& options) {
  return std::make_shared<TileTarget>(options);
}

Tensor tileProgramOf(const runtime::Program& program) { return program.steps.at(0).attributes[kProgram]->evaluate(); }

}  // namespace willow::tile
