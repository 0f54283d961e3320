// The ops and shapes that have no kernel of their own, in terms of those that have.
#include <algorithm>

#include "willow/passes/decompose.hpp"
#include "willow/passes/matching.hpp"
#include "willow/targets/cpu/lowering.hpp"
#include "willow/targets/cpu/ops.hpp"

namespace willow::cpu {
namespace {

namespace core = ir::op;
using ir::Dim;
using ir::Dims;
using ir::Node;
using ir::Value;
using passes::Rewriter;

/// Normalises each `members` neighbouring channels of x together, with the norm's scale and bias for each such group.
Value* normalizedByGroups(Rewriter& rewriter, const Node& norm, Value* x, int64_t members) {
  const auto perMember = [&](Value* values) {
    const Dim& groups = values->shape()[0];
    return rewriter.reshape(rewriter.expand(rewriter.reshape(values, {groups, 1}), {groups, members}),
                            {groups * members});
  };
  const auto operand = [&](size_t index) { return members == 1 ? norm.input(index) : perMember(norm.input(index)); };
  const Node& moments = rewriter.addNode(op::Moments, {x, operand(1)}, norm.attributes().with({key::members(members)}));
  return normalized(rewriter, x, moments.output(0), moments.output(1), rewriter.perChannel(operand(2), x->rank()));
}

bool decomposeInstanceNorm(Rewriter& rewriter, Node& norm) {
  if (!norm.is(core::InstanceNorm) || norm.output()->element() != DataType::FLOAT) return false;
  Value* x = norm.input(0);
  if (!liesInPlanes(x, norm.output())) return rewriter.replace(normalizedByGroups(rewriter, norm, x, 1));
  Value* rows =
      rewriter.add(core::LayerNorm, {x, rewriter.scalar(DataType::FLOAT, 1), rewriter.scalar(DataType::FLOAT, 0)},
                   {key::axis(2), key::epsilon(norm[key::epsilon])});
  return passes::finishNorm(rewriter, norm, rows);
}

/// Float64 has kernels only for reductions and elementwise ops.
bool decomposeWide(Rewriter& rewriter, Node& node) {
  return node.outputCount() == 1 && node.output()->element() == DataType::DOUBLE &&
         (passes::decomposeNorm(rewriter, node) || passes::decomposeSoftmax(rewriter, node));
}

/// A group norm is spelled as an InstanceNorm between two Reshapes, which would each copy a channels-last picture.
bool decomposeGroupNorm(Rewriter& rewriter, Node& back) {
  const Node* norm = back.is(core::Reshape) ? passes::soleProducer(back.input(0), core::InstanceNorm) : nullptr;
  const Node* grouping = norm ? norm->input(0)->producer(core::Reshape) : nullptr;
  if (!grouping || back.output()->element() != DataType::FLOAT) return false;
  Value* x = grouping->input(0);
  if (x->rank() < 3 || x->shape() != back.output()->shape() || x->shape()[0] != norm->output()->shape()[0])
    return false;
  const auto counts = ir::constants(Dims{x->shape()[1], norm->output()->shape()[1]});
  if (!counts || counts->front() == 0 || counts->back() == 0 || counts->front() % counts->back() != 0) return false;
  return rewriter.replace(normalizedByGroups(rewriter, *norm, x, counts->front() / counts->back()));
}

/// The kernel takes one axis, with a scale and a bias that are vectors along it.
bool flattenLayerNorm(Rewriter& rewriter, Node& norm) {
  if (!norm.is(core::LayerNorm)) return false;
  Value *x = norm.input(0), *scale = norm.input(1), *bias = norm.input(2);
  const int64_t axis = norm[key::axis];
  const Dims trailing(x->shape().begin() + axis, x->shape().end()), row{product(trailing)};
  if (trailing.size() == 1 && scale->shape() == row && bias->shape() == row) return false;

  const auto variesWithLeadingAxes = [&](const Value* operand) {
    const int64_t leading = std::max<int64_t>(operand->rank() - std::ssize(trailing), 0);
    return product(std::span(operand->shape()).first(leading)) != 1;
  };
  const bool apart = variesWithLeadingAxes(scale) || variesWithLeadingAxes(bias);
  const auto asRow = [&](Value* operand, double neutral) {
    if (apart) return rewriter.filled(x->element(), neutral, row);
    const Dims own(operand->shape().end() - std::min<int64_t>(operand->rank(), std::ssize(trailing)),
                   operand->shape().end());
    return rewriter.reshape(rewriter.expand(rewriter.reshape(operand, own), trailing), row);
  };
  Dims flat(x->shape().begin(), x->shape().begin() + axis);
  flat.push_back(row[0]);
  Value* result =
      rewriter.add(core::LayerNorm, {rewriter.reshape(x, flat), asRow(scale, 1), asRow(bias, 0)}, norm.attributes());
  result = rewriter.reshape(result, x->shape());
  return rewriter.replace(apart ? rewriter.add(core::Add, {rewriter.add(core::Mul, {result, scale}), bias}) : result);
}

/// Dynamic quantisation needs a tensor's least and greatest element. Each becomes the same node, and those are merged
/// later.
bool foldBothExtremes(Rewriter& rewriter, Node& reduce) {
  const auto folds = [](const Node* node, Reduction extreme) {
    return node->is(core::Reduce) && (*node)[key::reduction] == extreme &&
           node->output()->element() == DataType::FLOAT && node->output()->rank() > 0 &&
           std::ssize((*node)[key::axes]) == node->output()->rank();
  };
  const bool isMax = folds(&reduce, Reduction::Max);
  if (!isMax && !folds(&reduce, Reduction::Min)) return false;
  const auto isOther = [&](const Node* user) {
    return user->is(op::Extremes) || folds(user, isMax ? Reduction::Min : Reduction::Max);
  };
  return std::ranges::any_of(reduce.input(0)->users(), isOther) &&
         rewriter.replace(
             rewriter.addNode(op::Extremes, reduce.inputs(), {key::shape(reduce.output()->shape())}).output(isMax));
}

/// An integer convolution copies a slice of its channels-last input for each tap. Planes are better turned once.
bool turnWindowsOnce(Rewriter& rewriter, Node& transpose) {
  if (!transpose.is(core::Transpose) || bitsOf(transpose.output()->element()) != 8) return false;
  const Node* pad = transpose.input(0)->producer(core::Pad);
  if ((pad ? pad : &transpose)->input(0)->producer()) return false;
  const auto cuts = [](const Node* user) { return user->is(core::Slice); };
  return std::ranges::any_of(transpose.output()->users(), cuts) &&
         rewriter.replace(
             rewriter.add(op::Copy, {rewriter.add(core::Transpose, transpose.inputs(), transpose.attributes())}));
}

/// With several filters for each channel, repeating the channels makes it an ordinary depthwise convolution.
bool repeatDepthwiseChannels(Rewriter& rewriter, Node& conv) {
  if (!conv.is(core::Conv) || conv.output()->element() != DataType::FLOAT || conv.output()->rank() > 4) return false;
  const Dims& filter = conv.input(1)->shape();
  const int64_t groups = conv[key::groups], filters = filter[0].constant().value_or(groups);
  // With many filters in a group, the matrix kernel fills its vectors.
  constexpr int64_t kFewFilters = 4;
  if (filter[1] != 1 || groups == 1 || filters <= groups || filters > kFewFilters * groups) return false;
  Dims single = conv.input(0)->shape(), merged = single;
  single.insert(single.begin() + 2, 1);
  Dims repeated = single;
  repeated[2] = filters / groups;
  merged[1] = filters;
  Value* x = rewriter.reshape(rewriter.expand(rewriter.reshape(conv.input(0), single), repeated), merged);
  return rewriter.replace(
      rewriter.add(core::Conv, {x, conv.input(1), conv.input(2)}, conv.attributes().with({key::groups(filters)})));
}

/// With a wide dilation on a small picture, the outer taps meet nothing but padding.
bool dropIdleTaps(Rewriter& rewriter, Node& conv) {
  if (!conv.is(core::Conv)) return false;
  Value* weights = conv.input(1);
  Dims before = conv[key::before], after = conv[key::after];
  for (int64_t i = 0; i < std::ssize(before); ++i) {
    const auto known = ir::constants(Dims{conv.input(0)->shape()[2 + i], conv.output()->shape()[2 + i],
                                          weights->shape()[2 + i], before[i], after[i]});
    if (!known || (*known)[0] == 0) continue;
    const int64_t size = (*known)[0], taps = (*known)[2], lead = (*known)[3], trail = (*known)[4];
    const int64_t dilation = conv[key::dilations][i], travel = ((*known)[1] - 1) * conv[key::strides][i];
    const int64_t first = std::min({ceilDiv(std::max<int64_t>(lead - travel, 0), dilation), lead / dilation, taps - 1});
    const int64_t dropped =
        std::min({taps - std::min(taps, ceilDiv(lead + size, dilation)), trail / dilation, taps - 1 - first});
    if (first + dropped == 0) continue;
    weights = rewriter.slice(weights, 2 + i, first, taps - first - dropped);
    before[i] = lead - first * dilation;
    after[i] = trail - dropped * dilation;
  }
  return weights != conv.input(1) &&
         rewriter.replace(rewriter.add(core::Conv, {conv.input(0), weights, conv.input(2)},
                                       conv.attributes().with({key::before(before), key::after(after)})));
}

}  // namespace

void decompose(ir::Graph& graph) {
  passes::applyPatterns(graph, {decomposeGroupNorm});
  passes::applyPatterns(graph, {passes::decomposeBatchNorm, decomposeWide, decomposeInstanceNorm, flattenLayerNorm,
                                foldBothExtremes, turnWindowsOnce, dropIdleTaps, repeatDepthwiseChannels});
  decomposeResampling(graph);
}

}  // namespace willow::cpu
