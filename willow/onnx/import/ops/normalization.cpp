// Softmax and the norms.
#include "willow/onnx/import/lowerings.hpp"

namespace willow::importer {
namespace {

using ir::Reduction;

template <const ir::Op& Op>
Value* softmax(NodeReader& node) {
  Value* x = node.input();
  const int64_t axis = axisWithin(node.integer("axis"), x->rank());
  // Before opset 13 it runs over `axis` and all after it.
  if (node.opset() >= 13 || flattenedAt(x->shape(), axis + 1)[1] == 1) return node.add(Op, {x}, {key::axis(axis)});
  return node.reshape(node.add(Op, {node.reshape(x, flattenedAt(x->shape(), axis))}, {key::axis(1)}), x->shape());
}

/// Puts the batch's own mean and variance among BatchNorm's operands. Returns the running ones, and then those two.
Values useBatchStatistics(NodeReader& node, Values& operands) {
  Value* x = node.widened(operands[0]);
  Ints axes = axesFrom(0, x->rank());
  std::erase(axes, 1);
  Value* mean = node.reduce(x, axes, Reduction::Mean);
  Value* centred = node.add(op::Sub, {x, mean});
  const Values own{mean, node.reduce(node.add(op::Mul, {centred, centred}), axes, Reduction::Mean)};
  const double momentum = node.real("momentum");
  Values results(2 * own.size());
  for (size_t i = 0; i < own.size(); ++i) {
    const Value* given = node.input(3 + i);
    Value* batch = node.reshape(own[i], operands[3 + i]->shape());
    Value* kept = node.add(op::Mul, {node.widened(operands[3 + i]), node.like(x, momentum)});
    Value* running = node.add(op::Add, {kept, node.add(op::Mul, {batch, node.like(x, 1 - momentum)})});
    results[i] = node.cast(node.reshape(running, given->shape()), given->element());
    results[own.size() + i] = node.cast(node.reshape(batch, given->shape()), given->element());
    operands[3 + i] = node.cast(batch, operands[0]->element());
  }
  return results;
}

Values batchNorm(NodeReader& node) {
  const Value* x = node.input();
  requireRankAtLeast(x, 1);
  Values operands = node.inputs();
  // From opset 14 the parameters may have types of their own.
  const DataType widest =
      std::ranges::max(operands, {}, [](const Value* value) { return bitsOf(value->element()); })->element();
  const bool mixed = std::ranges::any_of(operands, [&](const Value* value) { return value->element() != widest; });
  for (Value*& operand : operands) {
    if (mixed) operand = node.cast(operand, widest == DataType::DOUBLE ? widest : DataType::FLOAT);
  }
  // With spatial=0 every position is a channel.
  if (x->rank() == 1 || (node.has("spatial") && !node.flag("spatial"))) {
    operands[0] = node.reshape(operands[0], flattenedAt(x->shape(), 1));
    for (size_t i = 1; i < operands.size(); ++i) operands[i] = node.flat(operands[i]);
  }
  // Before opset 14, a node trains if it has further outputs.
  const bool trains = node.opset() < 14 ? node.hasOutput(1) || node.hasOutput(2) : node.flag("training_mode");
  Values results = trains ? useBatchStatistics(node, operands) : Values();
  Value* y = node.add(op::BatchNorm, operands, {key::epsilon(node.real("epsilon"))});
  results.insert(results.begin(), node.cast(node.reshape(y, x->shape()), x->element()));
  return results;
}

Value* instanceNorm(NodeReader& node) {
  return node.add(op::InstanceNorm, node.inputs(), {key::epsilon(node.real("epsilon"))});
}

Value* groupNorm(NodeReader& node) {
  Value* x = node.widened(node.input(0));
  Value* scale = node.widened(node.input(1));
  Value* bias = node.widened(node.input(2));
  requireRankAtLeast(x, 2);
  const int64_t groups = node.integer("num_groups");
  const Dim& channels = x->shape()[1];
  if (groups < 1 || !node.symbols().equal(floorDiv(channels, groups) * groups, channels)) {
    fail("the channels cannot be split into {} groups, since {}", groups, describe(node.input()));
  }
  const auto normalize = [&](Value* groupScale, Value* groupBias) {
    Value* grouped =
        node.reshape(x, {x->shape()[0], groups, floorDiv(channels, groups) * flattenedAt(x->shape(), 2)[1]});
    return node.reshape(
        node.add(op::InstanceNorm, {grouped, groupScale, groupBias}, {key::epsilon(node.real("epsilon"))}), x->shape());
  };
  // Opset 18 has a scale and a bias for each group, and opset 21 for each channel.
  if (node.opset() < 21) return node.cast(normalize(scale, bias), node.input()->element());
  const auto perChannel = [&](Value* values) { return node.perChannel(node.reshape(values, {channels}), x->rank()); };
  Value* ones = node.filled(x->element(), 1, {groups});
  Value* y = normalize(ones, node.filled(x->element(), 0, {groups}));
  return node.cast(node.add(op::Add, {node.add(op::Mul, {y, perChannel(scale)}), perChannel(bias)}),
                   node.input()->element());
}

Values layerNorm(NodeReader& node) {
  Value* x = node.input(0);
  Value* scale = node.input(1);
  Value* bias = node.optionalInput(2) ? node.input(2) : node.filled(x->element(), 0, scale->shape());
  const int64_t axis = axisWithin(node.integer("axis"), x->rank());
  const double epsilon = node.real("epsilon");
  Value* y = node.add(op::LayerNorm, {x, scale, bias}, {key::axis(axis), key::epsilon(epsilon)});
  if (!node.hasOutput(1) && !node.hasOutput(2)) return {y};

  x = node.widened(x);
  const Ints axes = axesFrom(axis, x->rank());
  Value* mean = node.reduce(x, axes, Reduction::Mean);
  Value* centred = node.add(op::Sub, {x, mean});
  Value* variance = node.reduce(node.add(op::Mul, {centred, centred}), axes, Reduction::Mean);
  Value* deviation = node.add(op::Sqrt, {node.add(op::Add, {variance, node.like(x, epsilon)})});
  const DataType stash = node.type("stash_type");
  return {y, node.cast(mean, stash), node.cast(node.add(op::Reciprocal, {deviation}), stash)};
}

Value* lpNorm(NodeReader& node) {
  Value* x = node.widened(node.input());
  const int64_t p = node.integer("p");
  if (p != 1 && p != 2) fail("p must be 1 or 2, but is {}", p);
  Value* terms = p == 1 ? node.add(op::Abs, {x}) : node.add(op::Mul, {x, x});
  Value* norm = node.reduce(terms, {axisWithin(node.integer("axis"), x->rank())}, Reduction::Sum);
  if (p == 2) norm = node.add(op::Sqrt, {norm});
  Value* zero = node.like(x, 0);
  Value* y = node.add(op::Where, {node.add(op::Equal, {norm, zero}), zero, node.add(op::Div, {x, norm})});
  return node.cast(y, node.input()->element());
}

/// The mean of the squares over neighbouring channels is a pool, with the channels as a spatial axis.
Value* localResponseNorm(NodeReader& node) {
  Value* x = node.widened(node.input());
  requireRankAtLeast(x, 2);
  const int64_t size = node.integer("size");
  if (size < 1) fail("the size must be positive");
  const Dims plane{x->shape()[1], flattenedAt(x->shape(), 2)[1]};
  Value* squares = node.reshape(node.add(op::Mul, {x, x}), {x->shape()[0], 1, plane[0], plane[1]});
  Value* means =
      node.add(op::AveragePool, {squares},
               {key::window({size, 1}), key::strides({1, 1}), key::dilations({1, 1}), key::before({(size - 1) / 2, 0}),
                key::after({size / 2, 0}), key::shape(plane), key::countPadding(true)});
  Value* scaled = node.add(op::Mul, {node.reshape(means, x->shape()), node.like(x, node.real("alpha"))});
  Value* base = node.add(op::Add, {scaled, node.like(x, node.real("bias"))});
  return node.cast(node.add(op::Div, {x, node.add(op::Pow, {base, node.like(x, node.real("beta"))})}),
                   node.input()->element());
}

/// ONNX's own body has constants of float32, whatever the input's type.
Value* meanVarianceNorm(NodeReader& node) {
  constexpr double kEpsilon = 1e-9;
  Value* x = node.widened(node.input());
  const Ints axes =
      node.integers("axes").empty() ? axesFrom(0, x->rank()) : axesWithin(node.integers("axes"), x->rank());
  Value* centred = node.add(op::Sub, {x, node.reduce(x, axes, Reduction::Mean)});
  Value* deviation = node.add(op::Sqrt, {node.reduce(node.add(op::Mul, {centred, centred}), axes, Reduction::Mean)});
  return node.cast(node.add(op::Div, {centred, node.add(op::Add, {deviation, node.like(x, kEpsilon)})}),
                   node.input()->element());
}

constexpr Lowering kLowerings[] = {
    {"BatchNormalization", batchNorm},
    {"GroupNormalization", groupNorm},
    {"InstanceNormalization", instanceNorm},
    {"LayerNormalization", layerNorm},
    {"LogSoftmax", softmax<op::LogSoftmax>},
    {"LpNormalization", lpNorm},
    {"LRN", localResponseNorm},
    {"MeanVarianceNormalization", meanVarianceNorm},
    {"Softmax", softmax<op::Softmax>},
};

}  // namespace

std::span<const Lowering> normalizationLowerings() { return kLowerings; }

}  // namespace willow::importer
