#include "willow/reference/evaluate.hpp"

#include <unordered_map>
#include <unordered_set>

#include "willow/ir/custom_op.hpp"
#include "willow/ir/random_ops.hpp"
#include "willow/ir/text_ops.hpp"
#include "willow/reference/elements.hpp"
#include "willow/reference/families.hpp"
#include "willow/support/fail.hpp"

namespace willow::reference {
namespace {

std::vector<Tensor> applyEvaluator(Evaluator evaluator, const ir::Attributes& attributes,
                                   std::span<const Tensor> inputs, std::vector<Tensor> results) {
  std::vector<View> from(inputs.size()), to(results.size());
  std::ranges::transform(inputs, from.begin(), View::of);
  std::ranges::transform(results, to.begin(), View::of);
  evaluator({attributes, from, to});
  return results;
}

std::string placeOf(const ir::Node& node) { return fmt::format("{} ({})", node.origin.describe(), node.op().name); }

/// Gives each output elements of its own, so that the caller may write to them.
std::vector<Tensor> outputsOf(const ir::Graph& graph, const std::unordered_map<const ir::Value*, Tensor>& tensors) {
  std::vector<Tensor> outputs;
  std::unordered_set<const ir::Value*> returned;
  for (const auto& [name, value] : graph.outputs()) {
    const bool fresh = value->producer() && !value->recipe() && returned.insert(value).second;
    outputs.push_back(fresh ? tensors.at(value) : tensors.at(value).clone());
  }
  return outputs;
}

bool holds(const Tensor& condition) { return read<int64_t>(View::of(condition), 0) != 0; }

std::vector<Tensor> evaluateLoop(const ir::Node& loop, std::span<const Tensor> inputs, std::span<const int64_t> symbols,
                                 const Checkpoint& checkpoint) {
  std::vector<Tensor> state(inputs.begin(), inputs.end());
  const std::span<Tensor> carried = std::span(state).subspan(1, loop.outputCount());
  // Even after no turn at all, the results have elements of their own.
  for (Tensor& tensor : carried) tensor = tensor.clone();
  while (holds(state[0])) {
    if (checkpoint) checkpoint();
    std::ranges::move(evaluate(*loop[ir::key::body], std::span(state).subspan(1), symbols, checkpoint), state.begin());
  }
  return {carried.begin(), carried.end()};
}

}  // namespace

Evaluator evaluatorFor(const ir::Op& op) {
  for (const auto family :
       {elementwiseEvaluators, forestEvaluators, movementEvaluators, productEvaluators, quantizedEvaluators,
        recurrentEvaluators, scatterEvaluators, reductionEvaluators, samplingEvaluators, filteringEvaluators,
        fourierEvaluators, randomEvaluators, regionEvaluators, seriesEvaluators, selectionEvaluators, lookupEvaluators,
        pictureEvaluators, textEvaluators, customEvaluators}) {
    for (const OpEvaluator& entry : family()) {
      if (entry.op == &op) return entry.evaluator;
    }
  }
  return nullptr;
}

std::vector<Tensor> evaluate(const ir::Node& node, std::span<const Tensor> inputs, std::span<const int64_t> symbols,
                             const Checkpoint& checkpoint) {
  if (checkpoint) checkpoint();
  if (node.is(ir::op::Constant)) return {node[ir::key::recipe]->evaluate()};
  if (node.is(ir::op::If)) {
    return evaluate(*node[holds(inputs[0]) ? ir::key::thenBranch : ir::key::elseBranch], inputs.subspan(1), symbols,
                    checkpoint);
  }
  if (node.is(ir::op::Loop)) return evaluateLoop(node, inputs, symbols, checkpoint);
  return withPlace([&] { return placeOf(node); },
                   [&]() -> std::vector<Tensor> {
                     const Evaluator evaluator = evaluatorFor(node.op());
                     if (!evaluator) fail("the op has no reference evaluation");
                     std::vector<Tensor> results;
                     for (const ir::Value* output : node.outputs())
                       results.emplace_back(output->element(), ir::evaluate(output->shape(), symbols));
                     return applyEvaluator(evaluator, node.attributes().bound(symbols), inputs, std::move(results));
                   });
}

std::vector<Tensor> evaluate(const ir::Graph& graph, std::span<const Tensor> inputs, std::span<const int64_t> symbols,
                             const Checkpoint& checkpoint) {
  const std::vector<ir::Value*> parameters = graph.inputs();
  if (inputs.size() != parameters.size()) fail("the graph takes {} inputs, not {}", parameters.size(), inputs.size());
  std::unordered_map<const ir::Value*, Tensor> tensors;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::Value& parameter = *parameters[i];
    const Shape shape = ir::evaluate(parameter.shape(), symbols);
    if (inputs[i].type() != parameter.element() || inputs[i].shape() != shape) {
      fail("input '{}' must be {}, but is {}", parameter.name, describe(parameter.element(), shape),
           inputs[i].describe());
    }
    tensors[&parameter] = inputs[i];
  }

  std::unordered_map<const ir::Value*, size_t> reads;
  for (const ir::Node& node : graph.nodes()) {
    std::vector<Tensor> operands;
    for (const ir::Value* input : node.inputs()) {
      operands.push_back(tensors.at(input));
      if (++reads[input] == input->users().size() && !input->isGraphOutput()) tensors.erase(input);
    }
    std::vector<Tensor> results = evaluate(node, operands, symbols, checkpoint);
    for (size_t i = 0; i < results.size(); ++i) tensors[node.output(i)] = std::move(results[i]);
  }
  return outputsOf(graph, tensors);
}

bool isStatic(const ir::Node& node) {
  for (const ir::Attribute& attribute : node.attributes()) {
    const auto* dims = std::get_if<ir::Dims>(&attribute.value);
    if (dims && !ir::constants(*dims)) return false;
  }
  return std::ranges::all_of(node.outputs(),
                             [](const ir::Value* value) { return ir::constants(value->shape()).has_value(); });
}

ir::Recipe::Step recipeStep(const ir::Derivation& derivation, DataType type, const Shape& shape) {
  const ir::Op& op = ir::coreOp(derivation.kernel);
  if (op == ir::op::Reshape) return [shape](std::span<const Tensor> operands) { return operands[0].reshaped(shape); };
  return [=, evaluator = evaluatorFor(op), attributes = derivation.attributes](std::span<const Tensor> operands) {
    return applyEvaluator(evaluator, *attributes, operands, {Tensor(type, shape)}).front();
  };
}

ir::RecipePtr recipeFor(const ir::Node& node, std::vector<ir::RecipePtr> inputs) {
  if (node.is(ir::op::Constant)) return node[ir::key::recipe];
  if (node.is(ir::op::FreshSeed) || node.is(ir::op::Custom) || usesStringTable(node.op()) || !evaluatorFor(node.op()) ||
      !isStatic(node))
    return nullptr;
  const DataType type = node.output()->element();
  const Shape shape = ir::examples(node.output()->shape());
  const ir::Derivation derivation{std::string(node.op().name), std::make_shared<ir::Attributes>(node.attributes())};
  const auto step = [plain = recipeStep(derivation, type, shape),
                     place = placeOf(node)](std::span<const Tensor> operands) {
    return withPlace([&] { return place; }, [&] { return plain(operands); });
  };
  return ir::Recipe::derived(type, shape, derivation, std::move(inputs), step);
}

}  // namespace willow::reference
