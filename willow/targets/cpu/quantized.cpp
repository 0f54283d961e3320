#include "willow/targets/cpu/quantized.hpp"

#include <cmath>
#include <limits>

#include "willow/ir/quantized_ops.hpp"
#include "willow/kernels/integer_matmul.hpp"
#include "willow/passes/patterns.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/steps/products.hpp"

namespace willow::cpu {
namespace {

namespace core = ir::op;
using ir::Node;
using ir::Value;
using kernels::IntegerPacking;
using passes::Rewriter;

/// How many ops that only move elements may lie between two roundings. A channel shuffle and a split take five.
constexpr int kMostMoves = 6;

/// Whether two of Quantize and Dequantize have one constant scale and zero point, at which a value survives the way
/// to floats and back.
bool shareGrid(const Node& a, const Node& b) {
  constexpr float kMostSteps = 1 << 16;
  const std::optional<double> scale = a.input(1)->scalar(), zero = a.input(2)->scalar();
  return scale && zero && scale == b.input(1)->scalar() && zero == b.input(2)->scalar() &&
         a.input(2)->element() == b.input(2)->element() && std::isnormal(static_cast<float>(*scale)) &&
         std::isfinite(static_cast<float>(*scale) * kMostSteps);
}

bool liesOnGrid(const Value* x, const Node& grid, int moves) {
  const Node* source = x->producer();
  if (!source) return false;
  if (source->is(core::Dequantize)) return shareGrid(*source, grid);
  const bool onlyMoves =
      source->is(core::Reshape) || source->is(core::Transpose) || source->is(core::Slice) || source->is(core::Concat);
  return onlyMoves && moves > 0 &&
         std::ranges::all_of(source->inputs(), [&](const Value* part) { return liesOnGrid(part, grid, moves - 1); });
}

// dequantize(quantize(x)) → x, where x has been rounded that way before.
bool dropRepeatedRounding(Rewriter& rewriter, Node& node) {
  const Node* quantize = node.is(core::Dequantize) ? node.input(0)->producer(core::Quantize) : nullptr;
  return quantize && shareGrid(node, *quantize) && liesOnGrid(quantize->input(0), node, kMostMoves) &&
         rewriter.replace(quantize->input(0));
}

bool lowerProduct(Rewriter& rewriter, Node& product, kernels::Isa isa) {
  if (!product.is(core::IntegerMatMul) || product.input(2)->type().size() != 1) return false;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Value* b = product.input(1);
  ir::Dims packedShape(b->shape().begin(), b->shape().end() - 1);
  const int64_t width = IntegerPacking::panelColumns(isa);
  packedShape.back() = (ir::ceilDiv(b->type().dim(-2), IntegerPacking::kStepsPerWord) + IntegerPacking::kTrailingRows) *
                       ir::ceilDiv(b->type().dim(-1), width) * width;
  Value* packed = rewriter.add(op::PackIntegers, {b, product.input(3)}, {key::shape(packedShape)});
  return rewriter.replace(rewriter.add(op::IntegerMatMul, {product.input(0), packed, product.input(2)},
                                       {key::shape(product.output()->shape()), key::type(DataType::INT32),
                                        key::residual(false), key::clamp({-kInfinity, kInfinity}), key::program({})}));
}

bool absorbCast(Rewriter& rewriter, Node& cast) {
  if (!cast.is(core::Cast) || cast[key::type] != DataType::FLOAT || !cast.input(0)->soleUser()) return false;
  const Node* product = cast.input(0)->producer(op::IntegerMatMul);
  return product && rewriter.replace(rewriter.add(op::IntegerMatMul, product->inputs(),
                                                  product->attributes().with({key::type(DataType::FLOAT)})));
}

std::vector<ir::Type> productType(const ir::Operands& in) {
  return {{in.attributes[key::type], in.attributes[key::shape]}};
}

std::vector<ir::Type> packedType(const ir::Operands& in) { return {{DataType::INT32, in.attributes[key::shape]}}; }

}  // namespace

// clang-format off
const ir::Op op::IntegerMatMul{"cpu.IntegerMatMul", ir::OpKind::Other, kMainOperands, ir::kAnyNumber,
                               {"shape", "type", "residual", "clamp", "program"}, productType};
// clang-format on
const ir::Op op::PackIntegers{"cpu.PackIntegers", ir::OpKind::Other, 2, 2, {"shape"}, packedType};

void lowerQuantized(ir::Graph& graph, kernels::Isa isa) {
  passes::applyPatterns(graph, {multiplyBytes, passes::foldConstant});
  passes::applyPatterns(graph, {dropRepeatedRounding, absorbCast,
                                [&](Rewriter& rewriter, Node& node) { return lowerProduct(rewriter, node, isa); }});
}

Kernel makePackIntegers(const Request& request) {
  const View& b = request.inputs[0];
  const int rank = b.rank();
  const std::array views{b, withLeadingAxes(request.inputs[1], spanOf(b.shape), 0), request.outputs[0]};
  const IntegerPacking packing{request.isa, b.shape[rank - 2]};
  const LoopNest nest(views, ir::identityPermutation(rank - 2));
  const Plane matrix = planeOf(b, b.strides[rank - 2], b.strides.back());
  const Plane zeros = planeOf(views[1], 0, views[1].strides.back());
  const int64_t columns = b.shape.back(), width = IntegerPacking::panelColumns(request.isa);
  const Blocks blocks(nest.count(), ceilDiv(columns, width), 1,
                      taskCount(static_cast<double>(b.size()) * 2, request.threads));
  return {{{blocks.tasks(), [=](int64_t task, const Frame& frame) {
              blocks.visit(task, [&](int64_t turn, Range panels, Range) {
                for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
                  const int64_t first = panel * width;
                  packIntegers(
                      packing, withData(matrix, frame.inputs[0], nest.offsetOf(0, turn)).at(0, first),
                      withData(zeros, frame.inputs[1], nest.offsetOf(1, turn)).at(0, first),
                      std::min(width, columns - first),
                      static_cast<int32_t*>(frame.outputs[0]) + nest.offsetOf(2, turn) + panel * packing.panelWords());
                }
              });
            }}}};
}

Kernel makeIntegerMatMul(const Request& request) {
  const Extents& shape = request.outputs[0].shape;
  const std::span<const int64_t> batch = spanOf(shape).first(shape.size() - 2);
  std::vector<View> views = sinkViewsOf(request);
  const size_t left = views.size(), packed = left + 1;
  views.push_back(withLeadingAxes(request.inputs[0], batch, 2));
  views.push_back(withLeadingAxes(request.inputs[1], batch, 1));
  views[packed].strides.back() = 0;
  LoopNest nest = LoopNest::inMemoryOrder(views, [&](int64_t axis) { return axis + 1 < std::ssize(shape); });
  const Loop rows = nest.takeInnermostIf(nest.innermost().strides[packed] == 0);
  std::vector<Plane> planes;
  for (size_t i = 0; i < left; ++i) planes.push_back(planeOf(views[i], rows.strides[i], views[i].strides.back()));
  const SinkShape sinkShape(request, planes);

  const IntegerPacking packing{request.isa, views[left].shape.back()};
  const Plane a = planeOf(views[left], rows.strides[left], 1);
  const int64_t width = IntegerPacking::panelColumns(request.isa);
  const double cycles = static_cast<double>(request.outputs[0].size() * (packing.depthWords() + 1)) /
                        static_cast<double>(lanesOf(request.isa));
  // Each task reads all the weights, so it should have rows enough to make up for that.
  const int64_t fullTasks = nest.count() * rows.size / IntegerPacking::kStagedRows / request.threads * request.threads;
  const int64_t tasks = std::min(taskCount(cycles, request.threads), std::max<int64_t>(fullTasks, request.threads));
  const Blocks blocks(nest.count(), rows.size, shape.back(), tasks, width);
  const auto run = [=](int64_t task, const Frame& frame) {
    blocks.visit(task, [&](int64_t turn, Range blockRows, Range columns) {
      kernels::Sink sink = sinkShape.in(frame, [&](size_t i) { return nest.offsetOf(i, turn); });
      sink.bias = nullptr;
      sink.shift(blockRows.begin, columns.begin);
      const int32_t* panels = static_cast<const int32_t*>(frame.inputs[1]) + nest.offsetOf(packed, turn);
      multiplyIntegers(packing, withData(a, frame.inputs[0], nest.offsetOf(left, turn)).at(blockRows.begin, 0),
                       frame.inputs[2], panels + columns.begin / width * packing.panelWords(), blockRows.size(),
                       columns.size(), sink, reinterpret_cast<int32_t*>(frame.scratch));
    });
  };
  return {{{blocks.tasks(), run}}, packing.scratchWords() * static_cast<int64_t>(sizeof(int32_t))};
}

}  // namespace willow::cpu
