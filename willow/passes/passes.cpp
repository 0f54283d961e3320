#include "willow/passes/passes.hpp"

#include <algorithm>

#include "willow/interruption.hpp"
#include "willow/ir/printer.hpp"
#include "willow/ir/verifier.hpp"
#include "willow/passes/simplify.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/log.hpp"

namespace willow::passes {
namespace {

/// Recognition comes before the passes that move and fold ops, which would take a pattern apart.
constexpr Pass kPasses[] = {
    {"eliminateDeadCode", eliminateDeadCode, Use::Always},
    {"foldShapes", foldShapes, Use::Always},
    {"foldConstants", foldConstants, Use::Always},
    {"simplify", simplify},
    {"eliminateCommonSubexpressions", eliminateCommonSubexpressions},
    {"recognizeOneHotProduct", recognizeOneHotProduct, Use::Internal},
    {"recognizeActivations", recognizeActivations},
    {"recognizeLayerNorm", recognizeLayerNorm},
    {"recognizeSoftmax", recognizeSoftmax},
    {"recognizeAttention", recognizeAttention, Use::Internal},
    {"foldPadIntoConv", foldPadIntoConv},
    {"foldBatchNorm", foldBatchNorm},
    {"moveReshapes", moveReshapes, Use::Internal},
    {"eliminateTransposes", eliminateTransposes},
};

/// Real models take under 30. A graph in which two passes take turns along a chain is left as it is by then, which is
/// correct, so that compiling stays linear in its size.
constexpr int kMostChanges = 200;

bool runAndVerify(const Pass& pass, ir::Graph& graph) {
  InterruptionCheck::poll();
  const auto run = [&] {
    const bool changed = pass.run(graph);
    if (changed) ir::verify(graph);
    return changed;
  };
  const bool changed = withPlace([&] { return fmt::format("in the pass {}", pass.name); }, run);
  if (changed && logs(LogLevel::Trace)) {
    writeLog(LogLevel::Trace, fmt::format("after {}:\n{}", pass.name, toString(graph)));
  }
  return changed;
}

}  // namespace

bool simplify(ir::Graph& graph) { return applyPatterns(graph, {simplifyArithmetic, simplifyMovement}); }

std::span<const Pass> allPasses() { return kPasses; }

void optimize(ir::Graph& graph, std::span<const std::string> disabled) {
  const auto changes = [&](const Pass& pass) {
    return std::ranges::count(disabled, pass.name) == 0 && runAndVerify(pass, graph);
  };
  for (const ir::Node& node : graph.nodes()) {
    for (ir::Graph* subgraph : subgraphsOf(node)) optimize(*subgraph, disabled);
  }
  for (int round = 0; round < kMostChanges; ++round) {
    if (std::ranges::none_of(kPasses, changes)) return;
  }
}

}  // namespace willow::passes
