// Products of dequantised operands become products of their integers.
#include "willow/ir/quantized_ops.hpp"
#include "willow/passes/matching.hpp"
#include "willow/targets/cpu/quantized.hpp"

namespace willow::cpu {
namespace {

namespace core = ir::op;
using ir::Node;
using ir::RecipePtr;
using ir::Value;
using passes::Rewriter;

/// An int32 sums this many products of differences of bytes: 2³¹ / 255².
constexpr int64_t kMostDepth = 33025;

/// The Dequantize that makes x from bytes, with one scale and one zero point. Otherwise null.
const Node* activationBytes(const Value* x) {
  const Node* source = x->producer(core::Dequantize);
  const bool fits = source && bitsOf(source->input(0)->element()) == 8 && source->input(1)->rank() == 0 &&
                    source->input(2)->rank() == 0;
  return fits ? source : nullptr;
}

/// Whether a constant was dequantised from bytes, with scales and zero points that vary along `axis` at most.
bool hasWeightBytes(const Value* weights, int axis) {
  const RecipePtr recipe = weights->recipe();
  if (!recipe || recipe->derivation().kernel != core::Dequantize.name) return false;
  const auto isPerChannel = [&](const RecipePtr& parameter) {
    const ir::Dims shape = passes::withRank(ir::toDims(parameter->shape()), weights->rank());
    return ir::product(shape) == shape[axis];
  };
  const std::vector<RecipePtr>& parts = recipe->operands();
  const int64_t channels = recipe->shape()[axis];
  return bitsOf(parts[0]->type()) == 8 && isPerChannel(parts[1]) && isPerChannel(parts[2]) && channels > 0 &&
         weights->type().size().example() / channels <= kMostDepth;
}

/// The float product of `a` and `b`, which are the bytes of `source` and of `weights`, laid out as matrices.
Value* scaledProduct(Rewriter& rewriter, Value* a, const Node& source, Value* b, const ir::Recipe& weights) {
  const auto row = [&](size_t index) {
    Value* parameter = rewriter.constant(weights.operands()[index]);
    return rewriter.reshape(parameter, {parameter->type().size()});
  };
  Value* sums = rewriter.add(core::IntegerMatMul, {a, b, source.input(2), row(2)});
  return rewriter.add(core::Mul,
                      {rewriter.cast(sums, DataType::FLOAT), rewriter.add(core::Mul, {source.input(1), row(1)})});
}

bool isPointwise(const Node& conv) {
  const ir::Dims& filter = conv.input(1)->shape();
  const ir::Dims none(filter.size() - 2);
  return conv[ir::key::groups] == 1 && ir::product(std::span(filter).subspan(2)) == 1 &&
         conv[ir::key::before] == none && conv[ir::key::after] == none &&
         conv[ir::key::strides] == ir::Ints(none.size(), 1);
}

}  // namespace

bool multiplyBytes(Rewriter& rewriter, Node& node) {
  const bool isConv = node.is(core::Conv) && isPointwise(node);
  if (!isConv && !(node.is(core::MatMul) && node.input(1)->rank() == 2)) return false;
  const Node* source = activationBytes(node.input(0));
  if (!source || !hasWeightBytes(node.input(1), isConv ? 0 : 1)) return false;
  const ir::Recipe& weights = *node.input(1)->recipe();
  Value *a = source->input(0), *b = rewriter.constant(weights.operands()[0]);
  if (!isConv) return rewriter.replace(scaledProduct(rewriter, a, *source, b, weights));

  ir::Ints channelsLast = ir::identityPermutation(a->rank());
  std::rotate(channelsLast.begin() + 1, channelsLast.begin() + 2, channelsLast.end());
  b = rewriter.transposeMatrix(rewriter.reshape(b, {b->shape()[0], b->shape()[1]}));
  Value* product = scaledProduct(rewriter, rewriter.transpose(a, channelsLast), *source, b, weights);
  return rewriter.replace(
      rewriter.transpose(rewriter.add(core::Add, {product, node.input(2)}), ir::inversePermutation(channelsLast)));
}

}  // namespace willow::cpu
