#include "willow/targets/cpu/ops.hpp"

#include <algorithm>

#include "willow/ir/forest_ops.hpp"
#include "willow/ir/image_ops.hpp"
#include "willow/ir/scatter_ops.hpp"
#include "willow/ir/series_ops.hpp"

namespace willow::cpu {
namespace {

using ir::kAnyNumber;
using ir::OpKind;
using Types = std::vector<ir::Type>;

constexpr size_t kInstructionNumbers = 4;

// These ops are made only from core ops whose own shape rules have passed.
Types givenShape(const ir::Operands& in) { return {{DataType::FLOAT, in.attributes[key::shape]}}; }
Types givenType(const ir::Operands& in) { return {{in.attributes[key::type], in.attributes[key::shape]}}; }
Types twoOfGivenShape(const ir::Operands& in) { return {2, givenShape(in)[0]}; }
Types sameType(const ir::Operands& in) { return {in[0]}; }

Types twoForEachChannel(const ir::Operands& in) {
  ir::Type type = in[0];
  std::fill(type.shape.begin() + 2, type.shape.end(), 1);
  return {type, type};
}

/// Only the last two axes change, and they are those after the batch and the channels.
bool resizesPictures(const ir::Node& resize) {
  const auto keeps = [&](int axis) {
    const double scale = resize[key::scales][axis];
    return resize.input(0)->shape()[axis] == resize[key::shape][axis] && (scale == 0 || scale == 1);
  };
  return resize.output()->rank() == 4 && keeps(0) && keeps(1);
}

bool hasWideKernel(const ir::Node& node) {
  const DataType type = node.output()->element();
  if (node.is(ir::op::MatMul)) return type == DataType::DOUBLE || type == DataType::INT32;
  if (!node.is(ir::op::Reduce) || node[key::reduction] == Reduction::Product) return false;
  return type == DataType::DOUBLE ||
         ((type == DataType::INT32 || type == DataType::INT64) && node[key::reduction] != Reduction::Mean);
}

}  // namespace

// clang-format off
const ir::Op op::Map{"cpu.Map", OpKind::Other, 1, kernels::kMaxMapInputs, {"program", "registers", "shape", "type"},
                     givenType};
const ir::Op op::Conv{"cpu.Conv", OpKind::Other, kMainOperands, kAnyNumber,
                      {"algorithm", "method", "form", "filter", "groups", "strides", "dilations", "before", "after", "shape",
                       "padMode", "repeats", "residual", "clamp", "program"}, givenShape};
const ir::Op op::MatMul{"cpu.MatMul", OpKind::Other, kMainOperands, kAnyNumber,
                        {"method", "codes", "shape", "residual", "clamp", "program"}, givenShape};
const ir::Op op::Distances{"cpu.Distances", OpKind::Other, kMainOperands, kAnyNumber,
                           {"method", "codes", "shape", "residual", "clamp", "program"}, givenShape};
// clang-format on
const ir::Op op::PackFilters{"cpu.PackFilters", OpKind::Other, 1, 1, {"algorithm", "method", "form", "groups", "shape"},
                             givenShape};
const ir::Op op::PackMatrix{"cpu.PackMatrix", OpKind::Other, 1, 1, {"method", "shape"}, givenShape};
const ir::Op op::PackCodes{"cpu.PackCodes", OpKind::Other, 2, 3, {"codes", "filter", "shape"}, givenShape};
const ir::Op op::PackBalanced{"cpu.PackBalanced", OpKind::Other, 1, 1, {"method", "filter", "shape"}, givenShape};
const ir::Op op::Moments{"cpu.Moments", OpKind::Other, 2, 2, {"epsilon", "members"}, twoForEachChannel};
const ir::Op op::Extremes{"cpu.Extremes", OpKind::Other, 1, 1, {"shape"}, twoOfGivenShape};
const ir::Op op::Copy{"cpu.Copy", OpKind::Other, 1, 1, {}, sameType};

ir::Ints encode(const kernels::MapProgram& program) {
  ir::Ints numbers;
  for (const auto& [function, operands] : program) {
    numbers.insert(numbers.end(), {static_cast<int64_t>(function), operands[0], operands[1], operands[2]});
  }
  return numbers;
}

kernels::MapProgram decode(const ir::Ints& numbers) {
  kernels::MapProgram program;
  for (size_t i = 0; i < numbers.size(); i += kInstructionNumbers) {
    const auto operand = [&](size_t k) { return static_cast<int>(numbers[i + k]); };
    program.push_back({static_cast<kernels::Function>(numbers[i]), {operand(1), operand(2), operand(3)}});
  }
  return program;
}

bool hasTunedKernel(const ir::Node& node) {
  namespace core = ir::op;
  if (node.op().name.starts_with("cpu.") || node.is(core::Sizes) || node.is(core::Gather) || node.is(core::Overwrite) ||
      node.is(core::Forest) || node.is(core::ScalePixels))
    return true;
  if (node.is(core::ArgExtreme)) return node.input(0)->element() == DataType::FLOAT;
  if (node.output()->element() != DataType::FLOAT) return hasWideKernel(node);
  const int rank = node.output()->rank();
  if (node.is(core::MaxPool) || node.is(core::AveragePool)) return rank <= 4;
  if (node.is(core::Resize)) return resizesPictures(node);
  if (node.is(core::Conv)) {
    // oneDNN needs some of the input in every slice that it is given, and a window in the padding has none.
    const auto isNarrow = [&](const ir::Dim& padding) {
      return node[key::dilations][0] == 1 && (node.input(1)->shape()[2] - padding - 1).provablyNonNegative();
    };
    return rank == 5 && isNarrow(node[key::before][0]) && isNarrow(node[key::after][0]);
  }
  return node.is(core::Attention) || node.is(core::Reduce) || node.is(core::Softmax) || node.is(core::LogSoftmax) ||
         node.is(core::LayerNorm);
}

}  // namespace willow::cpu
