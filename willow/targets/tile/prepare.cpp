#include "willow/targets/tile/prepare.hpp"

#include <algorithm>
#include <unordered_map>

#include "willow/ir/scatter_ops.hpp"
#include "willow/passes/decompose.hpp"
#include "willow/passes/passes.hpp"
#include "willow/targets/tile/ops.hpp"

namespace willow::tile {
namespace {

namespace core = ir::op;
namespace key = ir::key;
using ir::Dim;
using ir::Dims;
using ir::Node;
using ir::Value;
using passes::Rewriter;

/// Taking such a node apart could give sums of no terms, which have no tile to run on.
bool dropEmptyResult(Rewriter& rewriter, Node& node) {
  if (node.inputs().empty() || !subgraphsOf(node).empty() || node.output()->type().size() != 0) return false;
  return rewriter.replace(rewriter.constant(Tensor(node.output()->element(), ir::examples(node.output()->shape()))));
}

bool lowerNorm(Rewriter& rewriter, Node& norm, int64_t longestRow) {
  if (!norm.is(core::InstanceNorm) && !norm.is(core::LayerNorm)) return false;
  Value* x = norm.input(0);
  if (passes::firstNormalizedAxis(norm) + 1 != x->rank() || x->type().dim(-1).example() > longestRow)
    return passes::decomposeNorm(rewriter, norm);
  return passes::finishNorm(rewriter, norm, rewriter.add(op::Normalize, {x}, {key::epsilon(norm[key::epsilon])}));
}

bool lowerLongSoftmax(Rewriter& rewriter, Node& softmax, int64_t longestRow) {
  if (!softmax.is(core::Softmax) && !softmax.is(core::LogSoftmax)) return false;
  return softmax.input(0)->type().dim(softmax[key::axis]).example() > longestRow &&
         passes::decomposeSoftmax(rewriter, softmax);
}

/// An operand of a product, in the type that the matrix unit takes it in.
Value* asFactor(Rewriter& rewriter, Value* x, bool half) {
  return rewriter.cast(x, half || x->element() == DataType::FLOAT16 ? DataType::FLOAT16 : DataType::FLOAT);
}

/// The scores stay float32, since they can pass float16's range where the result does not.
bool lowerAttention(Rewriter& rewriter, Node& attention, bool half) {
  if (!attention.is(core::Attention)) return false;
  Value *queries = asFactor(rewriter, attention.input(0), half), *values = attention.input(2);
  Value* keys = asFactor(rewriter, rewriter.transposeMatrix(attention.input(1)), half);
  Dims shape = queries->shape();
  shape.back() = keys->shape().back();
  Value* scores = rewriter.add(op::MatMul, {queries, keys}, {key::shape(shape)});
  scores = rewriter.add(core::Mul, {scores, rewriter.scalar(DataType::FLOAT, attention[key::scale])});
  if (attention.inputs().size() == 4)
    scores = rewriter.add(core::Add, {scores, rewriter.cast(attention.input(3), DataType::FLOAT)});
  Value* shares = rewriter.add(core::Softmax, {scores}, {key::axis(scores->rank() - 1)});
  if (attention[key::zeroNaNs]) {
    Value* isNumber = rewriter.add(core::Equal, {shares, shares});
    shares = rewriter.add(core::Where, {isNumber, shares, rewriter.scalar(DataType::FLOAT, 0)});
  }
  return rewriter.replace(rewriter.add(core::MatMul, {rewriter.cast(shares, values->element()), values}));
}

/// One spatial axis becomes a picture of one row.
bool addSecondAxis(Rewriter& rewriter, Node& node) {
  const bool slides = node.is(core::Conv) || node.is(core::MaxPool) || node.is(core::AveragePool);
  if (!slides || node.output()->rank() != 3) return false;
  ir::Attributes attributes;
  for (ir::Attribute attribute : node.attributes()) {
    if (auto* numbers = std::get_if<ir::Ints>(&attribute.value)) numbers->insert(numbers->begin(), 1);
    if (auto* dims = std::get_if<Dims>(&attribute.value))
      dims->insert(dims->begin(), attribute.name == key::shape.name ? 1 : 0);
    attributes.set(attribute);
  }
  std::vector<Value*> inputs = node.inputs();
  for (Value*& input : inputs) {
    if (input->rank() == 3)
      input = rewriter.reshape(input, {input->shape()[0], input->shape()[1], 1, input->shape()[2]});
  }
  return rewriter.replace(rewriter.reshape(rewriter.add(node.op(), inputs, attributes), node.output()->shape()));
}

bool lowerProduct(Rewriter& rewriter, Node& node, bool half) {
  if (!node.is(core::MatMul) && !node.is(core::Conv)) return false;
  const DataType declared = node.output()->element();
  Value *x = asFactor(rewriter, node.input(0), half), *w = asFactor(rewriter, node.input(1), half);
  const Dims& shape = node.output()->shape();
  if (node.is(core::MatMul))
    return rewriter.replace(rewriter.cast(rewriter.add(op::MatMul, {x, w}, {key::shape(shape)}), declared));

  const Dims &in = node.input(0)->shape(), &filter = node.input(1)->shape();
  const Dim groups = node[key::groups], filters = floorDiv(filter[0], groups);
  x = rewriter.reshape(rewriter.transpose(x, {0, 2, 3, 1}), {in[0], in[2], in[3], groups, filter[1]});
  w = rewriter.transpose(rewriter.reshape(w, {groups, filters, filter[1], filter[2], filter[3]}), {0, 3, 4, 2, 1});
  Value* sums = rewriter.add(
      op::Conv, {x, w},
      {key::strides(node[key::strides]), key::dilations(node[key::dilations]), key::before(node[key::before]),
       key::after(node[key::after]), key::shape({shape[0], shape[2], shape[3], groups, filters})});
  sums = rewriter.reshape(sums, {shape[0], shape[2], shape[3], shape[1]});
  sums = rewriter.add(core::Add, {sums, rewriter.cast(node.input(2), DataType::FLOAT)});
  return rewriter.replace(rewriter.transpose(rewriter.cast(sums, declared), {0, 3, 1, 2}));
}

/// A tile's code has no addresses that depend on data, so every row is asked whether it is the one.
bool lowerOverwrite(Rewriter& rewriter, Node& node) {
  if (!node.is(core::Overwrite)) return false;
  ir::Dims column(node.output()->rank(), 1);
  column[0] = node.output()->shape()[0];
  Value* chosen = rewriter.add(core::Equal, {rewriter.add(core::Iota, {}, {key::shape(column)}), node.input(2)});
  return rewriter.replace(rewriter.add(core::Where, {chosen, node.input(1), node.input(0)}));
}

}  // namespace

ir::Graph prepare(const ir::Graph& graph, bool half, int64_t longestRow) {
  // Sizes that only the host's partitions see, such as a picture's, stay open.
  const auto tie = [&](const ir::Dims& dims) {
    for (const ir::Dim& dim : dims) graph.symbols().specialize(dim);
  };
  for (const Value* input : graph.inputs()) tie(input->shape());
  const std::vector<int64_t> examples = examplesOf(graph.symbols().all());

  ir::Graph fixed;
  std::unordered_map<const Value*, Value*> twins;
  for (const Value* input : graph.inputs())
    twins[input] = fixed.addInput(input->name, {input->element(), ir::toDims(ir::examples(input->shape()))});
  for (const Node& node : graph.nodes()) {
    std::vector<Value*> inputs;
    for (const Value* input : node.inputs()) inputs.push_back(twins.at(input));
    ir::Attributes attributes = node.attributes().bound(examples);
    for (const auto& [name, value] : node.attributes()) {
      if (const auto* dims = std::get_if<ir::Dims>(&value)) tie(*dims);
      if (const auto* inner = std::get_if<ir::GraphPtr>(&value))
        attributes.set({name, std::make_shared<ir::Graph>(prepare(**inner, half, longestRow))});
    }
    const Node& twin = fixed.insert(nullptr, node.op(), inputs, attributes, node.origin);
    for (size_t i = 0; i < node.outputCount(); ++i) twins[node.output(i)] = twin.output(i);
  }
  for (const auto& [name, value] : graph.outputs()) fixed.addOutput(name, twins.at(value));

  passes::applyPatterns(
      fixed, {dropEmptyResult, [&](Rewriter& rewriter, Node& node) { return lowerAttention(rewriter, node, half); },
              lowerOverwrite, passes::flattenGatherAlong, addSecondAxis,
              [&](Rewriter& rewriter, Node& node) { return lowerProduct(rewriter, node, half); }});
  passes::widenHalves(fixed, [](const Node& node) {
    return node.is(op::MatMul) || node.is(op::Conv) || node.is(core::Cast) || node.op().kind == ir::OpKind::Movement;
  });
  passes::applyPatterns(fixed,
                        {passes::decomposeBatchNorm, passes::padWithConcats, passes::resizeByGathers,
                         [&](Rewriter& rewriter, Node& node) { return lowerNorm(rewriter, node, longestRow); },
                         [&](Rewriter& rewriter, Node& node) { return lowerLongSoftmax(rewriter, node, longestRow); }});
  passes::foldConstants(fixed);
  passes::eliminateCommonSubexpressions(fixed);
  passes::eliminateDeadCode(fixed);
  return fixed;
}

}  // namespace willow::tile
