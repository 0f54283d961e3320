// The ops that write into a copy of a tensor. Where they write one block, they become a Concat of Slices.
#include <unordered_map>

#include "willow/ir/scatter_ops.hpp"
#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/offsets.hpp"
#include "willow/reference/evaluate.hpp"

namespace willow::importer {
namespace {

using ir::Update;

/// How many nodes back constant indices are followed. PyTorch's slice assignments take about 20.
constexpr int kMostIndexDepth = 64;

Update updateOf(const NodeReader& node) {
  using enum Update;
  if (!node.has("reduction")) return Replace;
  return node.choice<Update>("reduction",
                             {{"none", Replace}, {"add", Add}, {"mul", Multiply}, {"max", Max}, {"min", Min}});
}

/// Null unless the value follows from constants alone.
ir::RecipePtr recipeOf(const Value* value, std::unordered_map<const Value*, ir::RecipePtr>& known, int depth = 0) {
  if (const auto found = known.find(value); found != known.end()) return found->second;
  const ir::Node* producer = value->producer();
  if (!producer || producer->outputCount() != 1 || depth == kMostIndexDepth) return nullptr;
  std::vector<ir::RecipePtr> operands;
  for (const Value* input : producer->inputs()) {
    operands.push_back(recipeOf(input, known, depth + 1));
    if (!operands.back() || operands.back()->isVariable()) return nullptr;
  }
  return known[value] = reference::recipeFor(*producer, std::move(operands));
}

/// Along the first axes of a tensor.
struct Block {
  Dims starts;
  Dims shape;
};

/// The block whose positions the index tuples list in row-major order, if they are constant and there is one.
std::optional<Block> blockOf(NodeReader& node, const Value* indices, std::span<const Dim> sizes) {
  std::unordered_map<const Value*, ir::RecipePtr> known;
  const ir::RecipePtr recipe = recipeOf(indices, known);
  if (!recipe || recipe->isVariable() || indices->type().size() == 0) return std::nullopt;
  const Tensor tensor = recipe->evaluate();
  const std::span<const int64_t> all = tensor.values<const int64_t>();
  const int64_t depth = std::ssize(sizes), tuples = tensor.size() / depth;

  Block block{Dims(depth), Dims(depth)};
  int64_t period = 1;
  for (int64_t axis = depth - 1; axis >= 0; --axis) {
    const int64_t first = all[axis], last = all.last(depth)[axis], size = sizes[axis].example();
    if (first < -size || last >= size || last < first || (first < 0) != (last < 0)) return std::nullopt;
    const int64_t count = last - first + 1;
    for (int64_t tuple = 0; tuple < tuples; ++tuple) {
      if (all[tuple * depth + axis] != first + tuple / period % count) return std::nullopt;
    }
    period *= count;
    block.starts[axis] = first < 0 ? sizes[axis] + first : first;
    block.shape[axis] = count;
    node.symbols().lessOrEqual(first < 0 ? -first : last + 1, sizes[axis]);
  }
  return period == tuples ? std::optional(block) : std::nullopt;
}

/// x with `updates` in place of as many elements from `starts` on.
Value* assigned(NodeReader& node, Value* x, Value* updates, const Dims& starts, int64_t axis = 0) {
  if (axis == std::ssize(starts)) return updates;
  const Dim &start = starts[axis], &count = updates->shape()[axis], rest = x->shape()[axis] - start - count;
  Values parts{assigned(node, node.slice(x, axis, start, count), updates, starts, axis + 1)};
  if (start != 0) parts.insert(parts.begin(), node.slice(x, axis, 0, start));
  if (rest != 0) parts.push_back(node.slice(x, axis, start + count, rest));
  return parts.size() == 1 ? parts[0] : node.add(op::Concat, parts, {key::axis(axis)});
}

Value* scatterElements(NodeReader& node) {
  return node.add(op::Scatter, node.inputs(),
                  {key::axis(axisWithin(node.integer("axis"), node.input()->rank())), key::update(updateOf(node))});
}

/// A Scatter of rows, with the indexed axes flattened into one and the others into another.
Value* scatterND(NodeReader& node) {
  Value *x = node.input(0), *indices = node.input(1), *updates = node.input(2);
  requireRankAtLeast(indices, 1);
  const int64_t depth = node.symbols().specialize(indices->shape().back());
  if (depth < 1 || depth > x->rank()) {
    fail("an index must have 1 to {} coordinates, but {}", x->rank(), describe(indices));
  }
  const std::span<const Dim> indexed = std::span(x->shape()).first(depth);
  const auto withSlices = [&](Dims shape) {
    shape.insert(shape.end(), x->shape().begin() + depth, x->shape().end());
    return shape;
  };
  const Dims tuples = withoutAxes(indices->shape(), {indices->rank() - 1});
  if (!node.hasShape(updates, withSlices(tuples))) {
    fail("it needs a slice of updates for each index, but {}, {} and {}", describe(x), describe(indices),
         describe(updates));
  }
  const Update update = updateOf(node);
  if (const auto block = update == Update::Replace ? blockOf(node, indices, indexed) : std::nullopt) {
    return assigned(node, x, node.reshape(updates, withSlices(block->shape)), block->starts);
  }
  const Dims flat = flattenedAt(x->shape(), depth), rows{ir::product(tuples), flat[1]};
  Value* offsets = node.expand(node.reshape(withAxes(node, nullptr, indexed, indices), {rows[0], 1}), rows);
  return node.reshape(node.add(op::Scatter, {node.reshape(x, flat), offsets, node.reshape(updates, rows)},
                               {key::axis(0), key::update(update)}),
                      x->shape());
}

Value* tensorScatter(NodeReader& node) {
  Value *cache = node.input(0), *updates = node.input(1), *starts = node.optionalInput(2);
  const int rank = cache->rank();
  const int64_t axis = axisWithin(node.integer("axis"), rank);
  if (axis == 0) fail("the sequence axis cannot be the batch axis");
  const bool circular = node.choice<bool>("mode", {{"linear", false}, {"circular", true}});
  const Dim& room = cache->shape()[axis];
  Dims shape = cache->shape();
  if (updates->rank() == rank) shape[axis] = updates->shape()[axis];
  if (!node.hasShape(updates, shape) || !node.symbols().lessOrEqual(shape[axis], room)) {
    fail("the update must fit the cache along axis {}, but {} and {}", axis, describe(cache), describe(updates));
  }
  if (!starts) return assigned(node, cache, updates, Dims(axis + 1));

  if (!node.hasShape(starts, {shape[0]}))
    fail("it needs {} write indices, but {}", shape[0].example(), describe(starts));
  if (!circular) {
    return node.add(op::Overwrite, {cache, updates, node.perChannel(starts, static_cast<int>(axis) + 1)},
                    {key::axis(axis), key::shape(cache->shape()), key::clears(false)});
  }
  Value* indices = node.add(op::Add, {node.perChannel(starts, rank + 1), node.positions(shape[axis], axis, rank)});
  indices = node.add(op::Mod, {indices, node.sizes({room}, {})});
  return node.add(op::Scatter, {cache, node.expand(indices, shape), updates},
                  {key::axis(axis), key::update(Update::Replace)});
}

constexpr Lowering kLowerings[] = {{"Scatter", scatterElements},
                                   {"ScatterElements", scatterElements},
                                   {"ScatterND", scatterND},
                                   {"TensorScatter", tensorScatter}};

}  // namespace

std::span<const Lowering> scatterLowerings() { return kLowerings; }

}  // namespace willow::importer
