#include "willow/ir/recurrent_ops.hpp"

#include <algorithm>

#include "willow/ir/shape_rules.hpp"

namespace willow::ir {
namespace {

std::vector<Type> recur(const Operands& in) {
  using namespace recurrence;
  const Cell cell = in.attributes[key::cell];
  const int64_t directions = std::ssize(in.attributes[key::reversed]);
  if (in.size() != kStates + statesOf(cell)) fail("the cell has {} states", statesOf(cell));
  for (const size_t count :
       {in.attributes[key::activations].size(), in.attributes[key::alphas].size(), in.attributes[key::betas].size()}) {
    if (count != directions * activationsOf(cell)) fail("each direction needs {} activations", activationsOf(cell));
  }
  requireRankAtLeast(in, kInput, 4);
  requireRankAtLeast(in, kWeights, 3);
  const DataType element = in[kInput].element;
  if (!isFloat(element)) fail("it takes floating-point values, but {}", in.describe(kInput));

  const auto require = [&](size_t index, const Type& type) {
    const auto equal = [&](const Dim& a, const Dim& b) { return in.symbols.equal(a, b); };
    if (in[index].element != type.element || !std::ranges::equal(in[index].shape, type.shape, equal)) {
      fail("it needs {}, but {}", type.describe(), in.describe(index));
    }
  };
  const Dim &steps = in[kInput].dim(0), &batch = in[kInput].dim(1), &hidden = in[kWeights].dim(1);
  require(kInput, {element, {steps, batch, directions, hidden * gatesOf(cell)}});
  require(kWeights, {element, {directions, hidden, hidden * gatesOf(cell)}});
  require(kLengths, {DataType::INT32, {batch}});
  require(kVectors, {element, {directions, hidden * vectorsOf(cell)}});
  for (size_t i = kStates; i < in.size(); ++i) require(i, {element, {batch, directions, hidden}});
  return {{element, {steps + statesOf(cell), batch, directions, hidden}}};
}

}  // namespace

// clang-format off
const Op op::Recurrence{"Recurrence", OpKind::Other, recurrence::kStates + 1, recurrence::kStates + 2,
                        {"cell", "reversed", "clip", "activations", "alphas", "betas"}, recur};
// clang-format on

std::vector<const Op*> recurrentOps() { return {&op::Recurrence}; }

Direction directionOf(const Attributes& attributes, int64_t index) {
  Direction direction{attributes[key::cell], attributes[key::reversed][index] != 0,
                      static_cast<float>(attributes[key::clip])};
  const int64_t count = activationsOf(direction.cell);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t at = index * count + i;
    direction.activations[i] = {static_cast<Activation::Kind>(attributes[key::activations][at]),
                                static_cast<float>(attributes[key::alphas][at]),
                                static_cast<float>(attributes[key::betas][at])};
  }
  return direction;
}

}  // namespace willow::ir
