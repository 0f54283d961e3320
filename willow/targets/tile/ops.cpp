#include "willow/targets/tile/ops.hpp"

#include <algorithm>

#include "willow/ir/image_ops.hpp"
#include "willow/ir/scatter_ops.hpp"
#include "willow/kernels/map.hpp"
#include "willow/passes/matching.hpp"

namespace willow::tile {
namespace {

namespace core = ir::op;
namespace key = ir::key;
using ir::Value;

std::vector<ir::Type> givenShape(const ir::Operands& in) { return {{DataType::FLOAT, in.attributes[key::shape]}}; }
std::vector<ir::Type> sameType(const ir::Operands& in) { return {in[0]}; }

/// Tiles have no float64.
bool isNarrowFloat(const Value* value) { return isFloat(value->element()) && value->element() != DataType::DOUBLE; }
bool isBool(const Value* value) { return value->element() == DataType::BOOL; }
bool fitsInt64(const Value* value) {
  return isBool(value) || (isInteger(value->element()) && value->element() != DataType::UINT64);
}
bool isEmpty(const Value* value) { return value->type().size().example() == 0; }

/// As a Loop does with its stacks.
bool fillsOneRow(const ir::Node& overwrite) {
  return overwrite[key::axis] == 0 && overwrite.input(1)->shape()[0] == 1 && !overwrite[key::clears] &&
         overwrite.input(0)->shape() == overwrite[key::shape];
}

/// The host scales pictures. Cutting them up on tiles first would send them there and back, and tie a program to their
/// size.
bool leadsToScaling(const ir::Node* node) {
  return node->is(core::ScalePixels) ||
         (node->op().kind == ir::OpKind::Movement && node->output()->element() == DataType::UINT8 &&
          !node->output()->users().empty() && leadsToScaling(node->output()->users().front()));
}

bool padsWithinExample(const ir::Node& pad) {
  for (int axis = 0; axis < pad.output()->rank(); ++axis) {
    const int64_t widest = std::max(pad[key::before][axis].example(), pad[key::after][axis].example());
    if (widest > 0 && widest >= pad.input(0)->shape()[axis].example()) return false;
  }
  return true;
}

}  // namespace

const ir::Op op::MatMul{"tile.MatMul", ir::OpKind::Other, 2, 2, {"shape"}, givenShape};
const ir::Op op::Conv{"tile.Conv", ir::OpKind::Other, 2, 2, {"strides", "dilations", "before", "after", "shape"},
                      givenShape};
const ir::Op op::Normalize{"tile.Normalize", ir::OpKind::Other, 1, 1, {"epsilon"}, sameType};

std::optional<std::pair<sim::Codelet, int64_t>> elementwiseCodeletOf(const ir::Node& node) {
  const std::optional<kernels::Function> function =
      node.is(core::Cast) ? kernels::Function::Copy : kernels::functionNamed(node.op().name);
  if (!function) return std::nullopt;
  const auto number = static_cast<int64_t>(*function);
  const auto isFloatOrBool = [](const Value* value) { return isNarrowFloat(value) || isBool(value); };
  // A cast's operand, and an exponent, may be an integer, which is converted as it is loaded.
  const bool converts = node.is(core::Cast) ? isInteger(node.input(0)->element())
                                            : node.is(core::Pow) && passes::holdsSmallIntegers(node.input(1));
  if (isFloatOrBool(node.output()) &&
      std::all_of(node.inputs().begin(), node.inputs().end() - (converts ? 1 : 0), isFloatOrBool)) {
    return std::pair(sim::Codelet::Map, number);
  }
  if (fitsInt64(node.output()) && std::ranges::all_of(node.inputs(), fitsInt64) && sim::hasIntegerFunction(number)) {
    return std::pair(sim::Codelet::IntegerMap, number);
  }
  return std::nullopt;
}

bool isSupported(const ir::Node& node) {
  if (const std::vector<ir::Graph*> subgraphs = subgraphsOf(node); !subgraphs.empty()) {
    return std::ranges::all_of(subgraphs,
                               [](const ir::Graph* graph) { return std::ranges::all_of(graph->nodes(), isSupported); });
  }
  if (node.inputs().empty()) return true;
  if (leadsToScaling(&node)) return false;
  if (node.op().kind == ir::OpKind::Elementwise) return elementwiseCodeletOf(node).has_value();
  // A sum of no terms has no tile to run on.
  if (!node.is(core::Concat) && !isEmpty(node.output()) && std::ranges::any_of(node.inputs(), isEmpty)) return false;
  if (node.is(core::Pad)) return node[key::padMode] == ir::PadMode::Constant || padsWithinExample(node);
  if (node.op().kind == ir::OpKind::Movement || node.is(core::GatherAlong)) return true;
  if (node.is(core::Overwrite)) return fillsOneRow(node) && (isNarrowFloat(node.output()) || fitsInt64(node.output()));
  if (!isNarrowFloat(node.output())) return false;
  if (node.is(core::Conv) || node.is(core::MaxPool) || node.is(core::AveragePool)) return node.output()->rank() <= 4;
  return std::ranges::any_of(
      std::array{&core::MatMul, &core::Attention, &core::Reduce, &core::Softmax, &core::LogSoftmax, &core::Resize,
                 &core::BatchNorm, &core::InstanceNorm, &core::LayerNorm},
      [&](const ir::Op* op) { return node.is(*op); });
}

}  // namespace willow::tile
