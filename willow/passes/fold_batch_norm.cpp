// Folds constant scales and shifts per channel into the weights and bias of the layer before them.
#include <algorithm>
#include <cmath>

#include "willow/passes/matching.hpp"
#include "willow/passes/passes.hpp"
#include "willow/passes/patterns.hpp"

namespace willow::passes {
using namespace ir;
namespace {

/// A Conv, a MatMul with or without an Add after it, or a BatchNorm: each channel is linear in weights of its own.
struct Layer {
  const Node* node;
  /// Null for a MatMul without one.
  Value* bias;
  int channelAxis;

  Value* weights() const { return node->input(1); }
  const Dim& channels() const { return node->output()->shape()[channelAxis]; }
};

/// y·scale + shift, with vectors or scalars of doubles. Null stands for no change.
struct Affine {
  Value* scale = nullptr;
  Value* shift = nullptr;
};

bool isConstantPerChannel(const Symbols& symbols, const Value* value, const Layer& layer) {
  Dims shape(layer.node->output()->rank(), 1);
  shape[layer.channelAxis] = layer.channels();
  return isConstant(value) && fitsInto(symbols, value->shape(), shape);
}

std::optional<Layer> matMulGiving(const Symbols& symbols, Value* y) {
  const Node* add = soleProducer(y, op::Add);
  const Node* matMul = soleProducer(add ? add->input(0) : y, op::MatMul);
  if (!matMul) return std::nullopt;
  const Layer layer{matMul, add ? add->input(1) : nullptr, matMul->output()->rank() - 1};
  return !add || isConstantPerChannel(symbols, layer.bias, layer) ? std::optional(layer) : std::nullopt;
}

/// Absent if something else reads the layer's result too, or if folding would add work to every run.
std::optional<Layer> layerGiving(const Symbols& symbols, Value* y) {
  // Integer division and overflow do not distribute over a sum.
  if (!isFloat(y->element())) return std::nullopt;
  const Node* node = y->producer(op::Conv) ? soleProducer(y, op::Conv) : soleProducer(y, op::BatchNorm);
  const std::optional<Layer> layer = node ? Layer{node, node->input(2), 1} : matMulGiving(symbols, y);
  if (!layer || !isConstant(layer->weights()) || (layer->bias && !isConstant(layer->bias))) return std::nullopt;
  return layer;
}

Value* asDoubles(Editor& editor, Value* x) {
  return editor.cast(editor.reshape(x, {x->type().size()}), DataType::DOUBLE);
}

Value* scaledWeights(Editor& editor, const Layer& layer, Value* scale) {
  const DataType type = layer.weights()->element();
  // A scale that is rounded to 16 bits would double the error of each weight.
  const DataType working = type == DataType::DOUBLE ? type : DataType::FLOAT;
  scale = editor.cast(scale, working);
  if (layer.node->is(op::Conv)) scale = editor.perChannel(scale, layer.weights()->rank() + 1);
  return editor.cast(editor.add(op::Mul, {editor.cast(layer.weights(), working), scale}), type);
}

/// The layer, followed by `affine`.
Value* folded(Editor& editor, const Layer& layer, const Affine& affine) {
  Value* bias = layer.bias ? asDoubles(editor, layer.bias) : nullptr;
  if (bias && affine.scale) bias = editor.add(op::Mul, {bias, affine.scale});
  if (affine.shift) bias = bias ? editor.add(op::Add, {bias, affine.shift}) : affine.shift;
  if (bias) bias = editor.cast(bias, layer.weights()->element());

  std::vector<Value*> inputs = layer.node->inputs();
  if (affine.scale) inputs[1] = scaledWeights(editor, layer, affine.scale);
  if (!layer.node->is(op::MatMul)) inputs[2] = std::exchange(bias, nullptr);
  Value* result = withInputs(editor, *layer.node, inputs);
  return bias ? editor.add(op::Add, {result, bias}) : result;
}

// batchNorm(layer(x)) → layer(x).
bool foldNorm(Rewriter& rewriter, Node& norm) {
  if (!norm.is(op::BatchNorm)) return false;
  const std::optional<Layer> layer = layerGiving(rewriter.symbols(), norm.input(0));
  // After a MatMul of higher rank, axis 1 is not the one that the weights' columns give.
  if (!layer || layer->channelAxis != 1) return false;
  if (!std::all_of(norm.inputs().begin() + 1, norm.inputs().end(), isConstant)) return false;

  Value* gain = asDoubles(rewriter, norm.input(1));
  Value* bias = asDoubles(rewriter, norm.input(2));
  Value* mean = asDoubles(rewriter, norm.input(3));
  Value* variance = asDoubles(rewriter, norm.input(4));
  Value* epsilon = rewriter.scalar(DataType::DOUBLE, norm[key::epsilon]);
  Value* scale = rewriter.add(op::Div, {gain, rewriter.add(op::Sqrt, {rewriter.add(op::Add, {variance, epsilon})})});
  Value* shift = rewriter.add(op::Sub, {bias, rewriter.add(op::Mul, {mean, scale})});
  return rewriter.replace(folded(rewriter, *layer, {scale, shift}));
}

bool scalesFinitely(const Node& node) {
  const std::optional<std::vector<double>> constants = smallConstant(node.input(1));
  const auto isFinite = [&](double constant) { return std::isfinite(node.is(op::Div) ? 1 / constant : constant); };
  return constants && std::ranges::all_of(*constants, isFinite);
}

// layer(x) ∘ constant → layer(x), for the four arithmetic operations.
bool foldArithmetic(Rewriter& rewriter, Node& node) {
  const bool scales = node.is(op::Mul) || node.is(op::Div);
  if (!scales && !node.is(op::Add) && !node.is(op::Sub)) return false;
  const std::optional<Layer> layer = layerGiving(rewriter.symbols(), node.input(0));
  if (!layer || !isConstantPerChannel(rewriter.symbols(), node.input(1), *layer)) return false;
  // This Add is the MatMul's bias.
  if (node.is(op::Add) && !layer->bias) return false;
  // Infinite weights of both signs would sum to NaN.
  if (scales && !scalesFinitely(node)) return false;

  Value* constant = asDoubles(rewriter, node.input(1));
  if (node.is(op::Div)) constant = rewriter.add(op::Reciprocal, {constant});
  if (node.is(op::Sub)) constant = rewriter.add(op::Neg, {constant});
  return rewriter.replace(folded(rewriter, *layer, scales ? Affine{.scale = constant} : Affine{.shift = constant}));
}

}  // namespace

bool foldBatchNorm(Graph& graph) { return applyPatterns(graph, {foldConstant, foldNorm, foldArithmetic}); }

}  // namespace willow::passes
