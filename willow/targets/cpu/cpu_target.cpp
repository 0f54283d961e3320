#include "willow/targets/cpu/cpu_target.hpp"

#include "willow/ir/printer.hpp"
#include "willow/ir/verifier.hpp"
#include "willow/passes/decompose.hpp"
#include "willow/passes/passes.hpp"
#include "willow/runtime/executor.hpp"
#include "willow/support/log.hpp"
#include "willow/support/memory.hpp"
#include "willow/targets/cpu/layout.hpp"
#include "willow/targets/cpu/lowering.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/steps/steps.hpp"

namespace willow::cpu {
namespace {

class CpuTarget final : public runtime::Target {
 public:
  CpuTarget(kernels::Isa isa, int threads, std::vector<std::string> disabled)
      : isa_(isa),
        threads_(threads),
        disabled_(std::move(disabled)),
        kernels_([isa](std::string_view name, const runtime::KernelRequest& request) {
          return makeKernel(name, {request, isa});
        }) {}

  std::string name() const override { return "cpu/" + std::string(toString(isa_)); }
  bool supports(const ir::Node& node) const override { return subgraphsOf(node).empty(); }
  bool isUntuned(const runtime::Step& step) const override { return step.kernel.starts_with(kReferencePrefix); }

  runtime::Program lower(ir::Graph graph) const override {
    passes::widenHalves(graph);
    decompose(graph);
    passes::foldConstants(graph);
    selectAlgorithms(graph, isa_);
    passes::applyPatterns(graph, {passes::padWithConcats});
    passes::applyPatterns(graph,
                          {[this](passes::Rewriter& rewriter, ir::Node& node) { return foldPacking(rewriter, node); }});
    passes::eliminateCommonSubexpressions(graph);
    lowerElementwise(graph, isEnabled(kFuseElementwise));
    passes::foldConstants(graph);
    passes::eliminateDeadCode(graph);
    verify(graph);
    if (logs(LogLevel::Debug)) writeLog(LogLevel::Debug, "lowered for the CPU: " + toString(graph));

    runtime::Program program = assignLayouts(graph);
    if (!isEnabled(kUpdateInPlace)) {
      for (runtime::Step& step : program.steps) step.mayOverwrite.clear();
    }
    scheduleAndPlan(program, kernels_, graph.symbols());
    return program;
  }

  std::unique_ptr<runtime::Runner> load(const runtime::Program& program) const override {
    return std::make_unique<runtime::Executor>(program, kernels_, threads_);
  }

  /// Constant weights are packed by the same kernel as those that are fed, but once, as the last step of their recipe.
  ir::Recipe::Step recipeStep(const ir::Derivation& derivation, DataType type, const Shape& shape) const override {
    if (derivation.kernel != op::PackFilters.name && derivation.kernel != op::PackMatrix.name) return nullptr;
    return [=, factory = kernels_, threads = threads_](std::span<const Tensor> weights) {
      Tensor packed(type, shape);
      if (packed.size() == 0) return packed;
      const runtime::Kernel packer =
          factory(derivation.kernel, {*derivation.attributes, {View::of(weights[0])}, {View::of(packed)}, threads});
      void *const input = weights[0].data(), *const output = packed.data();
      Team team(threads);
      packer.run(team, {&input, 1}, {&output, 1}, allocate(packer.workspaceBytes(threads)).get());
      return packed;
    };
  }

 private:
  bool isEnabled(std::string_view rewrite) const { return std::ranges::count(disabled_, rewrite) == 0; }

  bool foldPacking(passes::Rewriter& rewriter, const ir::Node& node) const {
    if (!(node.is(op::PackFilters) || node.is(op::PackMatrix)) || !node.input(0)->recipe()) return false;
    const Shape shape = ir::examples(node.output()->shape());
    const ir::Derivation derivation{std::string(node.op().name), std::make_shared<ir::Attributes>(node.attributes())};
    return rewriter.replace(
        rewriter.constant(ir::Recipe::derived(DataType::FLOAT, shape, derivation, {node.input(0)->recipe()},
                                              recipeStep(derivation, DataType::FLOAT, shape))));
  }

  kernels::Isa isa_;
  int threads_;
  std::vector<std::string> disabled_;
  runtime::KernelFactory kernels_;
};

}  // namespace

std::shared_ptr<const runtime::Target> makeTarget(kernels::Isa isa, int threads, std::vector<std::string> disabled) {
  return std::make_shared<CpuTarget>(isa, threads, std::move(disabled));
}

}  // namespace willow::cpu
