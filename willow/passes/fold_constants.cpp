// Turns nodes on constants into recipes.
#include <algorithm>

#include "willow/passes/matching.hpp"
#include "willow/passes/passes.hpp"
#include "willow/passes/patterns.hpp"
#include "willow/reference/evaluate.hpp"

namespace willow::passes {
using namespace ir;
namespace {

/// A result of this many elements costs less to store than to make on every run: any bias, and most masks.
constexpr int64_t kAlwaysFolded = 1 << 16;
/// Looking a table up, as for a transformer's relative positions, is slow enough to be worth this many.
constexpr int64_t kFoldedLookups = 1 << 20;
/// Leaves room for padding a weight.
constexpr int64_t kLargestGrowth = 2;

bool isReadAsWeights(const Value* value) {
  return std::ranges::any_of(value->users(), [&](const Node* user) {
    return (user->is(op::Conv) || user->is(op::MatMul)) && user->input(1) == value;
  });
}

bool isWorthStoring(const Node& node) {
  const Value* result = node.output();
  // Kernels pack their weights at full size anyway.
  if (isReadAsWeights(result)) return true;
  // Elementwise ops broadcast for nothing, and patterns look for scalars.
  const auto broadcasts = [](const Node* user) { return user->op().kind == OpKind::Elementwise; };
  if (node.is(op::Expand) && !result->isGraphOutput() && std::ranges::all_of(result->users(), broadcasts)) return false;

  int64_t given = 0;
  for (const Value* input : node.inputs()) given += input->type().size().example();
  return result->type().size().example() <=
         std::max(node.is(op::Gather) ? kFoldedLookups : kAlwaysFolded, kLargestGrowth * given);
}

}  // namespace

bool foldConstant(Rewriter& rewriter, Node& node) {
  if (node.is(op::Constant) || node.outputCount() != 1) return false;
  if (!std::ranges::all_of(node.inputs(), isConstant) || !isWorthStoring(node)) return false;

  std::vector<RecipePtr> operands;
  for (const Value* input : node.inputs()) operands.push_back(input->recipe());
  RecipePtr recipe;
  try {
    recipe = reference::recipeFor(node, std::move(operands));
  } catch (const Error&) {
    // A bad index or divisor is an error only if the node runs, and it may be in a branch that is never taken.
    return false;
  }
  return recipe && rewriter.replace(rewriter.constant(std::move(recipe)));
}

bool foldConstants(Graph& graph) { return applyPatterns(graph, {foldConstant}); }

}  // namespace willow::passes
