#include "willow/targets/cpu/cpu_target.hpp"

#include "willow/ir/printer.hpp"
#include "willow/ir/verifier.hpp"
#include "willow/passes/decompose.hpp"
#include "willow/passes/matching.hpp"
#include "willow/passes/passes.hpp"
#include "willow/reference/evaluate.hpp"
#include "willow/runtime/bands.hpp"
#include "willow/runtime/executor.hpp"
#include "willow/runtime/ordering.hpp"
#include "willow/support/log.hpp"
#include "willow/support/memory.hpp"
#include "willow/targets/cpu/fuse_bands.hpp"
#include "willow/targets/cpu/layout.hpp"
#include "willow/targets/cpu/lowering.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/quantized.hpp"
#include "willow/targets/cpu/steps/steps.hpp"

namespace willow::cpu {
namespace {

bool isPacker(std::string_view name) { return name.starts_with("cpu.Pack"); }

class CpuTarget final : public runtime::Target {
 public:
  CpuTarget(kernels::Isa isa, int threads, bool half, std::vector<std::string> disabled)
      : isa_(isa),
        threads_(threads),
        half_(half),
        disabled_(std::move(disabled)),
        kernels_([isa](std::string_view name, const runtime::KernelRequest& request) {
          return makeKernel(name, {request, isa});
        }) {}

  std::string name() const override { return "cpu/" + std::string(toString(isa_)); }
  Hash identity() const override { return Hash::of(name()).then(static_cast<int64_t>(fastestMethod())); }
  bool supports(const ir::Node& /*node*/) const override { return true; }
  bool isUntuned(const runtime::Step& step) const override { return step.kernel.starts_with(kReferencePrefix); }

  runtime::Program lower(ir::Graph graph) const override { return lowerGraph(graph, true); }

  std::unique_ptr<runtime::Runner> load(const runtime::Program& program) const override {
    return std::make_unique<runtime::Executor>(program, kernels_, threads_);
  }

  /// Constant weights are packed by the same kernel as those that are fed, but once, as the last step of their recipe.
  ir::Recipe::Step recipeStep(const ir::Derivation& derivation, DataType type, const Shape& shape) const override {
    if (!isPacker(derivation.kernel)) return reference::recipeStep(derivation, type, shape);
    return [=, factory = kernels_, threads = threads_](std::span<const Tensor> weights) {
      Tensor packed(type, shape);
      if (packed.size() == 0) return packed;
      runtime::DimValues none({});
      runtime::KernelRequest request{*derivation.attributes, none, {}, {View::of(packed)}, threads};
      std::vector<void*> inputs;
      for (const Tensor& weight : weights) {
        request.inputs.push_back(View::of(weight));
        inputs.push_back(weight.data());
      }
      const runtime::Kernel packer = factory(derivation.kernel, request);
      void* const output = packed.data();
      Team team(threads);
      packer.run(team, inputs, {&output, 1}, packer.workspaceIn(allocate(packer.workspaceBytes(threads)).get()));
      return packed;
    };
  }

 private:
  runtime::Program lowerGraph(ir::Graph& graph, bool isMain) const {
    passes::widenHalves(graph);
    decompose(graph);
    passes::foldConstants(graph);
    lowerQuantized(graph, isa_);
    mergeHeads(graph, isa_);
    selectAlgorithms(graph, {isa_, fastestMethod(), isEnabled(kWinograd)});
    passes::applyPatterns(graph, {passes::padWithConcats});
    passes::applyPatterns(graph,
                          {[this](passes::Rewriter& rewriter, ir::Node& node) { return foldPacking(rewriter, node); }});
    passes::eliminateCommonSubexpressions(graph);
    lowerElementwise(graph, isEnabled(kFuseElementwise));
    passes::foldConstants(graph);
    passes::eliminateDeadCode(graph);
    verify(graph);
    if (logs(LogLevel::Debug)) writeLog(LogLevel::Debug, "lowered for the CPU: " + toString(graph));

    runtime::Program program =
        assignLayouts(graph, edgesOf(graph, isMain), [&](ir::Graph& body) { return lowerGraph(body, false); });
    if (!isEnabled(kUpdateInPlace)) {
      for (runtime::Step& step : program.steps) step.mayOverwrite.clear();
    }
    if (isEnabled(kFuseBands)) fuseBands(program, graph.symbols(), isa_);
    for (runtime::Step& step : program.steps) {
      if (step.kernel == runtime::kBandsKernel) scheduleAndPlan(step.bodies[0], kernels_, graph.symbols());
    }
    scheduleAndPlan(program, kernels_, graph.symbols());
    return program;
  }

  bool isEnabled(std::string_view rewrite) const { return std::ranges::count(disabled_, rewrite) == 0; }

  kernels::Method fastestMethod() const {
    if (half_) return kernels::Method::Halved;
    const bool pairs = isa_ != kernels::Isa::Baseline && kernels::hostHasSpareAdders() && isEnabled(kPairProducts);
    return pairs ? kernels::Method::Paired : kernels::Method::Plain;
  }

  bool foldPacking(passes::Rewriter& rewriter, const ir::Node& node) const {
    if (!isPacker(node.op().name) || !std::ranges::all_of(node.inputs(), passes::isConstant)) return false;
    std::vector<ir::RecipePtr> weights;
    for (const ir::Value* input : node.inputs()) weights.push_back(input->recipe());
    const DataType type = node.output()->element();
    const Shape shape = ir::examples(node.output()->shape());
    const ir::Derivation derivation{std::string(node.op().name), std::make_shared<ir::Attributes>(node.attributes())};
    return rewriter.replace(
        rewriter.constant(ir::Recipe::derived(type, shape, derivation, weights, recipeStep(derivation, type, shape))));
  }

  kernels::Isa isa_;
  int threads_;
  bool half_;
  std::vector<std::string> disabled_;
  runtime::KernelFactory kernels_;
};

}  // namespace

std::shared_ptr<const runtime::Target> makeTarget(kernels::Isa isa, int threads, bool half,
                                                  std::vector<std::string> disabled) {
  return std::make_shared<CpuTarget>(isa, threads, half, std::move(disabled));
}

}  // namespace willow::cpu
