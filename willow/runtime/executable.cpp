#include "willow/runtime/executable.hpp"

#include <algorithm>

#include "willow/ir/printer.hpp"
#include "willow/passes/passes.hpp"
#include "willow/plan/partition.hpp"
#include "willow/support/log.hpp"

namespace willow::runtime {

Executable compile(ir::Graph graph, const Targets& targets, std::span<const std::string> disabledPasses,
                   Survey (*survey)(const ir::Graph&)) {
  Executable executable;
  executable.unfused = plan::UnfusedMemory::of(graph);
  for (const ir::Value* input : graph.inputs()) executable.inputNames.push_back(input->name);
  for (const ir::GraphOutput& output : graph.outputs()) {
    output.name.empty() ? void(++executable.observedValues) : executable.outputNames.push_back(output.name);
  }

  if (targets.front()->wantsOptimizedGraph()) passes::optimize(graph, disabledPasses);
  if (logs(LogLevel::Debug)) writeLog(LogLevel::Debug, "after the passes: " + toString(graph));
  if (survey) executable.survey = survey(graph);

  plan::Partitioning split =
      plan::partition(graph, [&](const ir::Node& node) { return targets.front()->supports(node); });
  executable.slots = std::move(split.slots);
  for (plan::Part& part : split.parts) {
    const int target = part.onDevice ? 0 : 1;
    executable.partitions.push_back({target, std::move(part.inputSlots), std::move(part.outputSlots),
                                     targets.at(target)->lower(std::move(part.graph))});
  }
  // Last, since lowering may add guards.
  executable.symbols = graph.symbols().all();
  executable.guards = graph.symbols().guards();
  return executable;
}

}  // namespace willow::runtime
