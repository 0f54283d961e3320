// Finds Softmax and LogSoftmax where they are spelled out.
#include "willow/passes/matching.hpp"
#include "willow/passes/passes.hpp"
#include "willow/passes/rewriter.hpp"

namespace willow::passes {
using namespace ir;
namespace {

/// The Reduce along one axis that `value` is a reshaping of, or null.
const Node* reductionIn(Value* value, Reduction reduction) {
  const Node* reduce = beforeReshapes(value)->producer(op::Reduce);
  return reduce && (*reduce)[key::reduction] == reduction && (*reduce)[key::axes].size() == 1 ? reduce : nullptr;
}

/// Replaces the matched node by `softmax` of x, if `sum` adds up exp(x − max(x)) and reaches that node as `statistic`.
bool replaceBySoftmax(Rewriter& rewriter, const Op& softmax, const Node& sum, const Value* statistic) {
  const Node* exp = sum.input(0)->producer(op::Exp);
  const Node* shift = exp ? exp->input(0)->producer(op::Sub) : nullptr;
  // Without the shift the model overflows where Softmax does not.
  const Node* max = shift ? reductionIn(shift->input(1), Reduction::Max) : nullptr;
  if (!max || max->input(0) != shift->input(0) || (*max)[key::axes] != sum[key::axes]) return false;
  if (!linesUpWith(shift->input(1), *max) || !linesUpWith(statistic, sum)) return false;
  return rewriter.replace(rewriter.add(softmax, {max->input(0)}, {key::axis(sum[key::axes].front())}));
}

// e / sum(e) and e·(1 / sum(e)) → softmax(x), where e is exp(x − max(x)).
bool recognizeQuotient(Rewriter& rewriter, Node& node) {
  const auto replaceIfSum = [&](const Value* terms, Value* divisor, const Value* statistic) {
    const Node* sum = reductionIn(divisor, Reduction::Sum);
    return sum && sum->input(0) == terms && replaceBySoftmax(rewriter, op::Softmax, *sum, statistic);
  };
  if (node.is(op::Div)) return replaceIfSum(node.input(0), node.input(1), node.input(1));
  if (!node.is(op::Mul)) return false;
  for (const auto& [terms, factor] : bothOrders(node)) {
    const Node* reciprocal = beforeReshapes(factor)->producer(op::Reciprocal);
    if (reciprocal && replaceIfSum(terms, reciprocal->input(0), factor)) return true;
  }
  return false;
}

// d − log(sum(exp(d))) → logSoftmax(x), where d is x − max(x).
bool recognizeDifference(Rewriter& rewriter, Node& node) {
  const Node* log = node.is(op::Sub) ? beforeReshapes(node.input(1))->producer(op::Log) : nullptr;
  const Node* sum = log ? reductionIn(log->input(0), Reduction::Sum) : nullptr;
  const Node* exp = sum ? sum->input(0)->producer(op::Exp) : nullptr;
  return exp && exp->input(0) == node.input(0) && replaceBySoftmax(rewriter, op::LogSoftmax, *sum, node.input(1));
}

}  // namespace

bool recognizeSoftmax(Graph& graph) { return applyPatterns(graph, {recognizeQuotient, recognizeDifference}); }

}  // namespace willow::passes
