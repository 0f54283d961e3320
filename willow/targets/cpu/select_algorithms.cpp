// Conv and MatMul become the CPU's, with their weights packed by a node of their own.
#include <bit>

#include <algorithm>
#include <limits>

#include "willow/ir/quantized_ops.hpp"
#include "willow/kernels/winograd.hpp"
#include "willow/passes/decompose.hpp"
#include "willow/passes/matching.hpp"
#include "willow/passes/patterns.hpp"
#include "willow/targets/cpu/conv_cost.hpp"
#include "willow/targets/cpu/lowering.hpp"
#include "willow/targets/cpu/recurrence.hpp"
#include "willow/targets/cpu/steps/geometry.hpp"

namespace willow::cpu {
namespace {

namespace core = ir::op;
using ir::Dim;
using ir::Dims;
using ir::Node;
using ir::Value;
using kernels::Isa;
using kernels::Method;
using passes::Rewriter;

ir::Attributes withEmptyEpilogue(const ir::Attributes& attributes, const Node& node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return attributes.with({key::shape(node.output()->shape()), key::residual(false), key::clamp({-kInfinity, kInfinity}),
                          key::program({})});
}

Dim wholeVectors(const Dim& floats, Isa isa) { return ir::ceilDiv(floats, lanesOf(isa)) * lanesOf(isa); }

ConvChoice choose(const Node& conv, const ir::Attributes& attributes, const ir::Symbols& symbols,
                  const Arithmetic& arithmetic) {
  const Value* weights = conv.input(1);
  const int64_t groups = conv[key::groups];
  // Every choice but this one relies on the filter's sizes.
  if (!constants(weights->shape())) return {};
  const int64_t members = weights->shape()[1].example();
  const bool sharesVectors = std::has_single_bit(static_cast<uint64_t>(members)) && members < lanesOf(arithmetic.isa);
  if (weights->shape()[0] == groups * members && sharesVectors && (groups > 1 || members == 1))
    return {ConvAlgorithm::Depthwise};
  const Extents filter = exampleExtents(weights->shape()), output = exampleExtents(conv.output()->shape());
  const std::vector<int64_t> examples = examplesOf(symbols.all());
  runtime::DimValues values(examples);
  const kernels::Window window = convWindow(attributes, values, exampleExtents(conv.input(0)->shape()), output);
  return chooseDenseConv(arithmetic, window, output[0], filter[0] / groups, groups, weights->recipe() != nullptr);
}

Dim packedFilterFloats(const Dims& filter, int64_t groups, ConvChoice choice, Isa isa) {
  const Dim taps = product(std::span(filter).subspan(2));
  if (choice.algorithm == ConvAlgorithm::Depthwise) return taps * filter[1] * wholeVectors(filter[0], isa);
  const int64_t points =
      choice.algorithm == ConvAlgorithm::Winograd ? kernels::kWinogradForms[choice.form].points() : 0;
  return wholeVectors(floorDiv(filter[0], groups), isa) * groups * filter[1] * (taps + points);
}

/// What the first packing of weights is, for that method.
Method firstPackingOf(Method method) { return method == Method::Thin ? method : Method::Plain; }

/// Takes packed weights on to a method that balances them. They start with `matrices` matrices.
Value* balanced(Rewriter& rewriter, Value* packed, int64_t matrices, const kernels::Packing& each) {
  if (!each.isBalanced()) return packed;
  const int64_t growth = each.floats() - kernels::Packing(each.isa(), each.depth(), each.columns()).floats();
  return rewriter.add(op::PackBalanced, {packed},
                      {key::method(each.method()), key::filter({matrices, each.depth(), each.columns()}),
                       key::shape({packed->type().size() + matrices * growth})});
}

bool lowerConv(Rewriter& rewriter, Node& conv, const Arithmetic& arithmetic) {
  if (!conv.is(core::Conv) || conv.output()->element() != DataType::FLOAT || conv.output()->rank() > 4) return false;
  const Dims& filter = conv.input(1)->shape();
  const ir::Attributes attributes = withEmptyEpilogue(conv.attributes(), conv)
                                        .with({key::filter(filter), key::padMode(ir::PadMode::Constant),
                                               key::repeats(ir::Ints(filter.size() - 2, 1))});
  const ConvChoice choice = choose(conv, attributes, rewriter.symbols(), arithmetic);
  const auto [algorithm, method, form] = choice;
  const int64_t groups = conv[key::groups];
  Value* packed =
      rewriter.add(op::PackFilters, {conv.input(1)},
                   {key::algorithm(algorithm), key::method(firstPackingOf(method)), key::form(form),
                    key::groups(groups), key::shape({packedFilterFloats(filter, groups, choice, arithmetic.isa)})});
  const bool transforms = algorithm == ConvAlgorithm::Winograd;
  const Dim depth = transforms ? filter[1] : product(std::span(filter).subspan(1));
  packed = balanced(rewriter, packed, transforms ? kernels::kWinogradForms[form].points() : 1,
                    {arithmetic.isa, depth.example(), filter[0].example(), method});
  return rewriter.replace(
      rewriter.add(op::Conv, {conv.input(0), packed, conv.input(2)},
                   attributes.with({key::algorithm(algorithm), key::method(method), key::form(form)})));
}

Value* packedMatrix(Rewriter& rewriter, Value* b, Method method, Isa isa) {
  Dims shape(b->shape().begin(), b->shape().end() - 1);
  shape.back() = wholeVectors(b->type().dim(-1), isa) * b->type().dim(-2);
  Value* packed = rewriter.add(op::PackMatrix, {b}, {key::method(firstPackingOf(method)), key::shape(shape)});
  return balanced(rewriter, packed, 1, {isa, b->type().dim(-2).example(), b->type().dim(-1).example(), method});
}

/// Σ (a[M,1,K] − b[N,K])² along K, which as it is spelled would take M × N × K floats.
bool lowerDistances(Rewriter& rewriter, Node& sum, Isa isa) {
  if (!sum.is(core::Reduce) || sum[key::reduction] != Reduction::Sum || sum[key::axes] != ir::Ints{2}) return false;
  const Node* square = passes::soleProducer(sum.input(0), core::Mul);
  const Node* apart =
      square && square->input(0) == square->input(1) ? passes::soleProducer(square->input(0), core::Sub) : nullptr;
  if (!apart || sum.output()->element() != DataType::FLOAT || sum.output()->rank() != 3) return false;
  const Dims& all = apart->output()->shape();
  for (const auto& [a, b] : passes::bothOrders(*apart)) {
    if (a->shape() != Dims{all[0], 1, all[2]} || passes::withRank(b->shape(), 3) != Dims{1, all[1], all[2]}) continue;
    Value* packed =
        packedMatrix(rewriter, rewriter.transposeMatrix(rewriter.reshape(b, {all[1], all[2]})), Method::Plain, isa);
    const ir::Attributes attributes =
        withEmptyEpilogue({key::method(Method::Plain), key::codes({})}, sum).with({key::shape({all[0], all[1]})});
    Value* rows = rewriter.reshape(a, {all[0], all[2]});
    return rewriter.replace(
        rewriter.reshape(rewriter.add(op::Distances, {rows, packed, rewriter.scalar(DataType::FLOAT, 0)}, attributes),
                         sum.output()->shape()));
  }
  return false;
}

/// Constant weights that were dequantised block by block stay as their codes.
bool lowerCodedMatMul(Rewriter& rewriter, Node& product, Isa isa) {
  const ir::RecipePtr weights = product.is(core::MatMul) ? product.input(1)->recipe() : nullptr;
  if (!weights || weights->derivation().kernel != core::DequantizeBlocks.name) return false;
  const Shape& bytes = weights->operands()[0]->shape();
  const int64_t bits = (*weights->derivation().attributes)[key::bits];
  const kernels::Codes codes{bits, bytes[2] * 8 / bits, weights->operands().size() > 2};
  const kernels::Packing packing(isa, weights->shape()[0], weights->shape()[1], codes);
  if (codes.block % kernels::Codes::kGranule != 0 || ceilDiv(packing.depth(), codes.block) != bytes[1]) return false;
  std::vector<Value*> parts;
  for (const ir::RecipePtr& part : weights->operands()) parts.push_back(rewriter.constant(part));
  const ir::Attribute form = key::codes({codes.bits, codes.block, codes.hasZeros ? 1 : 0});
  Value* packed = rewriter.add(op::PackCodes, parts,
                               {form, key::filter(product.input(1)->shape()), key::shape({packing.floats()})});
  return rewriter.replace(rewriter.add(op::MatMul, {product.input(0), packed, rewriter.scalar(DataType::FLOAT, 0)},
                                       withEmptyEpilogue({key::method(Method::Plain), form}, product)));
}

bool lowerMatMul(Rewriter& rewriter, Node& product, const Arithmetic& arithmetic) {
  if (!product.is(core::MatMul) || product.output()->element() != DataType::FLOAT) return false;
  Value* b = product.input(1);
  const ir::Type& result = product.output()->type();
  const int64_t rows = ir::product(std::span(result.shape).first(result.rank() - 1)).example();
  const Method method = chooseMethod(arithmetic, rows, b->type().dim(-2).example(), b->type().dim(-1).example(),
                                     b->recipe() && b->rank() == 2);
  Value* packed = packedMatrix(rewriter, b, method, arithmetic.isa);
  Value* noBias = rewriter.scalar(DataType::FLOAT, 0);
  return rewriter.replace(rewriter.add(op::MatMul, {product.input(0), packed, noBias},
                                       withEmptyEpilogue({key::method(method), key::codes({})}, product)));
}

/// The producer of a convolution's input, if it is that op and the convolution can have a prologue.
const Node* feeding(const Node& conv, const ir::Op& op) {
  if (!conv.is(op::Conv) || conv[key::algorithm] == ConvAlgorithm::Depthwise) return nullptr;
  // With one tap, the work of a prologue would be multiplied rather than saved.
  if (product(std::span(conv[key::filter]).subspan(2)) == 1) return nullptr;
  return conv.input(0)->producer(op);
}

bool readThrough(Rewriter& rewriter, const Node& conv, const Node& producer,
                 std::initializer_list<ir::Attribute> changes) {
  std::vector<Value*> inputs = conv.inputs();
  inputs[0] = producer.input(0);
  return rewriter.replace(rewriter.add(op::Conv, inputs, conv.attributes().with(changes)));
}

bool absorbReflection(Rewriter& rewriter, Node& conv) {
  const Node* pad = feeding(conv, core::Pad);
  if (!pad || (*pad)[key::padMode] != ir::PadMode::Reflect) return false;
  // There is one kind of padding, outside the upsampling.
  const Dims none(conv[key::before].size());
  if (conv[key::before] != none || conv[key::after] != none || conv[key::repeats] != ir::Ints(none.size(), 1))
    return false;
  const Dims &before = (*pad)[key::before], &after = (*pad)[key::after];
  if (before[0] + before[1] + after[0] + after[1] != 0 || !passes::padsWithinSize(rewriter.symbols(), *pad))
    return false;
  return readThrough(rewriter, conv, *pad,
                     {key::padMode(ir::PadMode::Reflect), key::before({before.begin() + 2, before.end()}),
                      key::after({after.begin() + 2, after.end()})});
}

/// How often a Resize repeats each element along each axis, if that is all that it does.
std::optional<ir::Ints> repeatsOf(const Node& resize) {
  using enum ir::Coordinates;
  const ir::Coordinates coordinates = resize[key::coordinates];
  const ir::Rounding rounding = resize[key::rounding];
  const bool toNearest = rounding == ir::Rounding::RoundPreferFloor || rounding == ir::Rounding::RoundPreferCeil;
  const bool picksOwnElement = coordinates == Asymmetric
                                   ? rounding == ir::Rounding::Floor
                                   : (coordinates == HalfPixel || coordinates == PytorchHalfPixel) && toNearest;
  if (resize[key::interpolation] != ir::Interpolation::Nearest || !picksOwnElement) return std::nullopt;
  ir::Ints repeats;
  for (int axis = 0; axis < resize.output()->rank(); ++axis) {
    const Dim &from = resize.input(0)->shape()[axis], &to = resize.output()->shape()[axis];
    const int64_t repeat = floorDiv(to, from).constant().value_or(0);
    const double scale = resize[key::scales][axis];
    if (repeat < 1 || from * repeat != to || (scale != 0 && scale != static_cast<double>(repeat))) return std::nullopt;
    repeats.push_back(repeat);
  }
  return repeats;
}

bool absorbUpsampling(Rewriter& rewriter, Node& conv) {
  const Node* resize = feeding(conv, core::Resize);
  std::optional<ir::Ints> repeats = resize ? repeatsOf(*resize) : std::nullopt;
  if (!repeats || (*repeats)[0] != 1 || (*repeats)[1] != 1) return false;
  repeats->erase(repeats->begin(), repeats->begin() + 2);
  std::ranges::transform(*repeats, conv[key::repeats], repeats->begin(), std::multiplies());
  return readThrough(rewriter, conv, *resize, {key::repeats(*repeats)});
}

}  // namespace

void selectAlgorithms(ir::Graph& graph, const Arithmetic& arithmetic) {
  const Isa isa = arithmetic.isa;
  passes::applyPatterns(graph, {[&](Rewriter& rewriter, Node& node) { return lowerConv(rewriter, node, arithmetic); },
                                [&](Rewriter& rewriter, Node& node) { return lowerCodedMatMul(rewriter, node, isa); },
                                [&](Rewriter& rewriter, Node& node) { return lowerMatMul(rewriter, node, arithmetic); },
                                [&](Rewriter& rewriter, Node& node) { return lowerRecurrence(rewriter, node, isa); },
                                [&](Rewriter& rewriter, Node& node) { return lowerDistances(rewriter, node, isa); },
                                passes::simplifyReshape, passes::foldConstant, absorbReflection, absorbUpsampling});
}

}  // namespace willow::cpu
