#include "willow/onnx/import/ops/ml.hpp"

#include <cmath>
#include <numbers>

#include "willow/onnx/import/ops/reduction.hpp"
#include "willow/onnx/import/ops/text.hpp"

namespace willow::importer::ml {
namespace {

/// By Winitzki's approximation of erf⁻¹, to 0.2%, as ONNX's reference has it.
Value* probit(NodeReader& node, Value* p) {
  constexpr double kWinitzki = 0.147;
  const auto affine = [&](Value* x, double scale, double offset) {
    return node.add(op::Add, {node.add(op::Mul, {x, node.like(p, scale)}), node.like(p, offset)});
  };
  Value* log = node.add(op::Log, {node.add(op::Mul, {p, affine(p, -4, 4)})});
  Value* half = affine(log, 0.5, 2 / (std::numbers::pi * kWinitzki));
  Value* root =
      node.add(op::Sqrt, {node.add(op::Sub, {node.add(op::Mul, {half, half}), affine(log, 1 / kWinitzki, 0)})});
  Value* size = node.add(op::Sqrt, {node.add(op::Relu, {affine(node.add(op::Sub, {root, half}), 2, 0)})});
  return node.add(op::Mul, {node.add(op::Sign, {affine(p, 2, -1)}), size});
}

}  // namespace

Transform transformOf(const NodeReader& node) {
  return node.choice<Transform>("post_transform", {{"NONE", Transform::None},
                                                   {"SOFTMAX", Transform::Softmax},
                                                   {"LOGISTIC", Transform::Logistic},
                                                   {"SOFTMAX_ZERO", Transform::SoftmaxZero},
                                                   {"PROBIT", Transform::Probit}});
}

Value* transformed(NodeReader& node, Value* scores, Transform transform) {
  switch (transform) {
    case Transform::None: return scores;
    case Transform::Softmax: return node.add(op::Softmax, {scores}, {key::axis(1)});
    case Transform::Logistic: return node.add(op::Sigmoid, {scores});
    case Transform::Probit: return probit(node, scores);
    case Transform::SoftmaxZero: break;
  }
  Value* isZero = node.add(op::Equal, {scores, node.like(scores, 0)});
  Value* others = node.add(op::Where, {isZero, node.like(scores, -HUGE_VAL), scores});
  return node.add(op::Where, {isZero, scores, transformed(node, others, Transform::Softmax)});
}

Value* rowsOf(NodeReader& node, DataType type) {
  Value* x = node.input();
  if (x->rank() != 1 && x->rank() != 2) fail("it takes rows of features, but {}", describe(x));
  return node.cast(node.reshape(x, flattenedAt(x->shape(), x->rank() - 1)), type);
}

ir::Floats numbersOf(NodeReader& node, std::string_view name) {
  const std::string asTensor = fmt::format("{}_as_tensor", name);
  if (node.has(asTensor)) return node.realsOf(node.constant(node.tensor(asTensor)));
  return node.has(name) ? node.reals(name) : ir::Floats();
}

Value* listOf(NodeReader& node, const ir::Floats& numbers, DataType type) {
  return node.cast(node.constant(Tensor::of<double>({std::ssize(numbers)}, numbers)), type);
}

Value* integerList(NodeReader& node, std::string_view name) {
  return node.constant(Tensor::of<int64_t>({std::ssize(node.integers(name))}, node.integers(name)));
}

Value* withOffsets(NodeReader& node, Value* scores, const ir::Floats& offsets) {
  if (offsets.empty()) return scores;
  Value* list = listOf(node, offsets, scores->element());
  node.requireBroadcastsTo(list, scores->shape());
  return node.add(op::Add, {scores, list});
}

Labels labelsOf(NodeReader& node, std::string_view name) {
  if (node.has("classlabels_strings") && !node.texts("classlabels_strings").empty())
    return {stringList(node, node.texts("classlabels_strings")), false};
  const Ints labels = node.integers(name, {});
  if (labels.empty()) fail("it has no labels");
  return {integerList(node, name), labels == axesFrom(0, std::ssize(labels))};
}

Value* bestLabels(NodeReader& node, Value* scores, const Labels& labels) {
  if (scores->shape()[1] != std::ssize(labels))
    fail("there are {} labels, but scores for {} classes", labels.size(), scores->shape()[1].example());
  Value* best = node.reshape(positionOfExtreme(node, scores, 1, ir::Reduction::Max, false), {scores->shape()[0]});
  return labels.arePositions ? best : node.add(op::Gather, {labels.list, best}, {key::axis(0)});
}

Value* withComplement(NodeReader& node, Value* scores, double total) {
  return node.add(op::Concat, {node.add(op::Sub, {node.like(scores, total), scores}), scores}, {key::axis(1)});
}

}  // namespace willow::importer::ml
