#include "willow/ir/quantized_ops.hpp"

#include "willow/ir/shape_rules.hpp"
#include "willow/support/fail.hpp"

namespace willow::ir {
namespace {

void requireFloat32(const Operands& in, size_t index) {
  if (in[index].element != DataType::FLOAT) fail("it takes float32, but {}", in.describe(index));
}

void requireQuantized(const Operands& in, size_t index, int mostBits) {
  const DataType type = in[index].element;
  if (!isInteger(type) || isNarrow(type) || bitsOf(type) > mostBits)
    fail("it takes integers of at most {} bits, but {}", mostBits, in.describe(index));
}

void requireZeroPoint(const Operands& in, size_t zero, size_t operand, const Dims& shape) {
  if (in[zero].element != in[operand].element)
    fail("a zero point must have its tensor's type, but {} and {}", in.describe(zero), in.describe(operand));
  requireBroadcastsTo(in, zero, shape);
}

std::vector<Type> quantize(const Operands& in) {
  requireFloat32(in, 0);
  requireFloat32(in, 1);
  requireQuantized(in, 2, 16);
  requireBroadcastsTo(in, 1, in[0].shape);
  requireBroadcastsTo(in, 2, in[0].shape);
  return {{in[2].element, in[0].shape}};
}

std::vector<Type> dequantize(const Operands& in) {
  requireQuantized(in, 0, 16);
  requireFloat32(in, 1);
  requireBroadcastsTo(in, 1, in[0].shape);
  requireZeroPoint(in, 2, 0, in[0].shape);
  return {{DataType::FLOAT, in[0].shape}};
}

std::vector<Type> integerMatMul(const Operands& in) {
  for (size_t i = 0; i < 2; ++i) {
    requireQuantized(in, i, 8);
    requireRankAtLeast(in, i, 2);
    Dims withoutDepth = in[i].shape;
    withoutDepth[withoutDepth.size() - 1 - i] = 1;
    requireZeroPoint(in, i + 2, i, withoutDepth);
  }
  if (!in.symbols.equal(in[0].dim(-1), in[1].dim(-2)))
    fail("the inner sizes must agree, but {} and {}", in.describe(0), in.describe(1));
  const auto batchOf = [](const Type& type) { return Dims(type.shape.begin(), type.shape.end() - 2); };
  Dims shape = in.symbols.broadcast(batchOf(in[0]), batchOf(in[1]));
  shape.insert(shape.end(), {in[0].dim(-2), in[1].dim(-1)});
  return {{DataType::INT32, shape}};
}

std::vector<Type> dequantizeBlocks(const Operands& in) {
  const int64_t bits = in.attributes[key::bits];
  const Dims& shape = in.attributes[key::shape];
  if (bits != 2 && bits != 4 && bits != 8) fail("codes have 2, 4 or 8 bits, not {}", bits);
  if (in[0].element != DataType::UINT8 || in[0].rank() != 3 || shape.size() != 2 || shape[1] != in[0].dim(0) ||
      !in.symbols.lessOrEqual(shape[0], in[0].dim(1) * in[0].dim(2) * (8 / bits))) {
    fail("it needs bytes for each block of each column, but {}", in.describe(0));
  }
  for (size_t i = 1; i < in.size(); ++i) {
    requireFloat32(in, i);
    if (in[i].shape != Dims{in[0].dim(0), in[0].dim(1)})
      fail("it needs a value for each block, but {}", in.describe(i));
  }
  return {{DataType::FLOAT, shape}};
}

std::vector<Type> encode(const Operands& in) {
  requireFloat32(in, 0);
  const DataType type = in.attributes[key::type];
  if (!isNarrow(type)) fail("{} is not a narrow type", type);
  return {{type, in[0].shape}};
}

std::vector<Type> decode(const Operands& in) {
  if (!isNarrow(in[0].element)) fail("it takes a narrow type, but {}", in.describe(0));
  return {{DataType::FLOAT, in[0].shape}};
}

}  // namespace

const Op op::Quantize{"Quantize", OpKind::Other, 3, 3, {}, quantize};
const Op op::Dequantize{"Dequantize", OpKind::Other, 3, 3, {}, dequantize};
const Op op::IntegerMatMul{"IntegerMatMul", OpKind::Other, 4, 4, {}, integerMatMul};
const Op op::DequantizeBlocks{"DequantizeBlocks", OpKind::Other, 2, 3, {"bits", "shape"}, dequantizeBlocks};
const Op op::Encode{"Encode", OpKind::Other, 1, 1, {"type", "saturate", "powerRounding"}, encode};
const Op op::Decode{"Decode", OpKind::Other, 1, 1, {}, decode};

std::vector<const Op*> quantizedOps() {
  return {&op::Quantize, &op::Dequantize, &op::IntegerMatMul, &op::DequantizeBlocks, &op::Encode, &op::Decode};
}

}  // namespace willow::ir
