#include "willow/runtime/executable.hpp"

#include <algorithm>

#include "willow/ir/printer.hpp"
#include "willow/passes/passes.hpp"
#include "willow/plan/partition.hpp"
#include "willow/support/log.hpp"

namespace willow::runtime {

Executable compile(ir::Graph graph, const Targets& targets, std::span<const std::string> disabledPasses) {
  Executable executable;
  executable.unfused = plan::UnfusedMemory::of(graph);
  for (const ir::Value* input : graph.inputs()) executable.inputNames.push_back(input->name);
  for (const ir::GraphOutput& output : graph.outputs()) {
    output.name.empty() ? void(++executable.observedValues) : executable.outputNames.push_back(output.name);
  }

  if (targets.front()->wantsOptimizedGraph()) passes::optimize(graph, disabledPasses);
  if (logs(LogLevel::Debug)) writeLog(LogLevel::Debug, "after the passes: " + toString(graph));

  plan::Partitioning split =
      plan::partition(graph, [&](const ir::Node& node) { return targets.front()->supports(node); });
  executable.slots = std::move(split.slots);
  for (plan::Part& part : split.parts) {
    const auto takesAll = [&](const auto& target) {
      return std::ranges::all_of(part.graph.nodes(), [&](const ir::Node& node) { return target->supports(node); });
    };
    const auto target = part.onDevice ? targets.begin() : std::find_if(targets.begin() + 1, targets.end(), takesAll);
    executable.partitions.push_back({static_cast<int>(target - targets.begin()), std::move(part.inputSlots),
                                     std::move(part.outputSlots), (*target)->lower(std::move(part.graph))});
  }
  // Last, since lowering may add guards.
  executable.symbols = graph.symbols().all();
  executable.guards = graph.symbols().guards();
  return executable;
}

}  // namespace willow::runtime
