// The ops that draw random numbers.
#include <bit>

#include "willow/ir/random_ops.hpp"
#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/reduction.hpp"

namespace willow::importer {
namespace {

using ir::Distribution;

Value* draw(NodeReader& node, Distribution distribution, const Dims& shape, DataType type) {
  const int64_t bits = node.has("seed") ? std::bit_cast<int64_t>(node.real("seed")) : 0;
  Value* seed = node.constant(Tensor::of<int64_t>({}, {bits}));
  if (!node.has("seed")) seed = node.add(op::FreshSeed, {seed});
  return node.add(op::Random, {seed}, {key::shape(shape), key::type(type), key::distribution(distribution)});
}

DataType resultType(const NodeReader& node) {
  return node.optionalInput(0) && !node.has("dtype") ? node.input()->element() : node.type("dtype");
}

/// The shape is that of the input, if there is one.
template <Distribution Kind>
Value* random(NodeReader& node) {
  const DataType type = resultType(node);
  if (!isFloat(type)) fail("it gives floating-point values, not {}", type);
  const Dims shape = node.optionalInput(0) ? node.input()->shape() : ir::toDims(node.integers("shape"));
  Value* x = draw(node, Kind, shape, type == DataType::DOUBLE ? type : DataType::FLOAT);
  const double offset = node.real(Kind == Distribution::Normal ? "mean" : "low");
  const double scale = Kind == Distribution::Normal ? node.real("scale") : node.real("high") - offset;
  return node.cast(node.add(op::Add, {node.add(op::Mul, {x, node.like(x, scale)}), node.like(x, offset)}), type);
}

Value* bernoulli(NodeReader& node) {
  Value* chance = node.widened(node.input());
  Value* uniform = draw(node, Distribution::Uniform, chance->shape(), chance->element());
  return node.cast(node.add(op::Less, {uniform, chance}), resultType(node));
}

/// With Gumbel noise added to each, a log-probability is the largest with just that probability.
Value* multinomial(NodeReader& node) {
  Value* x = node.widened(node.input());
  if (x->rank() != 2) fail("it takes two axes, but {}", describe(node.input()));
  const Dim batch = x->shape()[0], classes = x->shape()[1], count = node.integer("sample_size");
  Value* uniform = draw(node, Distribution::Uniform, {batch, count, classes}, x->element());
  Value* noise = node.add(op::Log, {node.add(op::Neg, {node.add(op::Log, {uniform})})});
  Value* scores = node.add(op::Sub, {node.reshape(x, {batch, 1, classes}), noise});
  Value* chosen = positionOfExtreme(node, scores, 2, ir::Reduction::Max, false);
  return node.cast(node.reshape(chosen, {batch, count}), node.type("dtype"));
}

constexpr Lowering kLowerings[] = {
    {"Bernoulli", bernoulli},
    {"Multinomial", multinomial},
    {"RandomNormal", random<Distribution::Normal>},
    {"RandomNormalLike", random<Distribution::Normal>},
    {"RandomUniform", random<Distribution::Uniform>},
    {"RandomUniformLike", random<Distribution::Uniform>},
};

}  // namespace

std::span<const Lowering> randomLowerings() { return kLowerings; }

}  // namespace willow::importer
