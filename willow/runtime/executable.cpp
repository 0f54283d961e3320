#include "willow/runtime/executable.hpp"

#include "willow/ir/printer.hpp"
#include "willow/passes/passes.hpp"
#include "willow/plan/partition.hpp"
#include "willow/support/log.hpp"

namespace willow::runtime {

Executable compile(ir::Graph graph, const Targets& targets, std::span<const std::string> disabledPasses) {
  Executable executable;
  executable.unfused = plan::UnfusedMemory::of(graph);
  for (const ir::Value* input : graph.inputs()) executable.inputNames.push_back(input->name);
  for (const ir::GraphOutput& output : graph.outputs()) executable.outputNames.push_back(output.name);

  if (targets.device->wantsOptimizedGraph()) passes::optimize(graph, disabledPasses);
  if (logs(LogLevel::Debug)) writeLog(LogLevel::Debug, "after the passes: " + toString(graph));

  plan::Partitioning split =
      plan::partition(graph, [&](const ir::Node& node) { return targets.device->supports(node); });
  executable.slots = std::move(split.slots);
  for (plan::Part& part : split.parts) {
    executable.partitions.push_back({part.onDevice, std::move(part.inputSlots), std::move(part.outputSlots),
                                     targets.of(part.onDevice).lower(std::move(part.graph))});
  }
  // Last, since lowering may add guards.
  executable.symbols = graph.symbols().all();
  executable.guards = graph.symbols().guards();
  return executable;
}

}  // namespace willow::runtime
