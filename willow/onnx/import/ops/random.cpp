// The ops that draw random numbers.
#include <bit>

#include "willow/ir/random_ops.hpp"
#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/reduction.hpp"

namespace willow::importer {
namespace {

using ir::Distribution;

Value* draw(NodeReader& node, Distribution distribution, const Dims& shape, DataType type) {
  const int64_t bits = !node.has("seed")                       ? 0
                       : distribution == Distribution::Twister ? node.integer("seed")
                                                               : std::bit_cast<int64_t>(node.real("seed"));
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

/// In training, a seed gives the mask that ONNX's reference does.
Values dropout(NodeReader& node) {
  constexpr double kDefaultRatio = 0.5;
  Value* x = node.input();
  if (!node.optionalInput(2) || node.realsOf(node.asScalar(node.input(2))).at(0) == 0)
    return {x, node.filled(node.opset() < 10 ? x->element() : DataType::BOOL, 1, x->shape())};
  Value* uniform = draw(node, Distribution::Twister, x->shape(), DataType::DOUBLE);
  Value* ratio = node.optionalInput(1) ? node.cast(node.asScalar(node.input(1)), DataType::DOUBLE)
                                       : node.like(uniform, kDefaultRatio);
  Value* mask = node.add(op::LessOrEqual, {ratio, uniform});
  Value* wide = node.widened(x);
  Value* keptShare = node.cast(node.add(op::Sub, {node.like(ratio, 1), ratio}), wide->element());
  Value* kept = node.add(op::Mul, {wide, node.cast(mask, wide->element())});
  return {node.cast(node.add(op::Div, {kept, keptShare}), x->element()), mask};
}

constexpr Lowering kLowerings[] = {
    {"Bernoulli", bernoulli},
    {"Dropout", dropout},
    {"Multinomial", multinomial},
    {"RandomNormal", random<Distribution::Normal>},
    {"RandomNormalLike", random<Distribution::Normal>},
    {"RandomUniform", random<Distribution::Uniform>},
    {"RandomUniformLike", random<Distribution::Uniform>},
};

}  // namespace

std::span<const Lowering> randomLowerings() { return kLowerings; }

}  // namespace willow::importer
