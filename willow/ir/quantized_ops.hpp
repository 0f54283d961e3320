// The core ops of quantised models, and the conversions of the types that only store numbers.
#pragma once

#include "willow/ir/ops.hpp"

namespace willow::ir {

/// How a number becomes a power of two, for float8_e8m0fnu.
enum class PowerRounding { Up, Down, Nearest };

namespace key {
inline constexpr Key<int64_t> bits{"bits"};
inline constexpr Key<PowerRounding> powerRounding{"powerRounding"};
inline constexpr Key<bool> saturate{"saturate"};
}  // namespace key

namespace op {

/// (x, scale, zero): Round(x / scale) + zero in float32, saturated to the type of `zero`, which is an integer of 8 or
/// 16 bits. NaN gives 0. Scale and zero broadcast to x.
extern const Op Quantize;
/// (x, scale, zero): (x − zero)·scale in float32, where x and zero are integers of one such type.
extern const Op Dequantize;
/// (a[…,M,K], b[…,K,N], aZero[…,M,1], bZero[…,1,N]): the int32 product of a − aZero and b − bZero, which wraps. The
/// operands are 8-bit integers, and each zero point broadcasts to its operand.
extern const Op IntegerMatMul;

/// (uint8 codes[N,blocks,bytes], scales[N,blocks], optional zeros[N,blocks]) {bits, shape}: the float32 matrix [K,N]
/// whose columns are (code − zero)·scale, block after block. A block's bytes hold codes of 2, 4 or 8 bits, the low bits
/// first. Scales and zeros are float32, and without zeros the middle code stands for 0.
extern const Op DequantizeBlocks;

// Only these two touch a value of a narrow type, so its elements always lie packed, in row-major order.

/// (float32 x) {type, saturate, powerRounding}: ONNX's Cast to a narrow type.
extern const Op Encode;
/// (x): from a narrow type to float32, which is exact.
extern const Op Decode;

}  // namespace op

/// The floats of at most 8 bits, and the integers of fewer.
inline bool isNarrow(DataType type) { return type >= DataType::FLOAT8E4M3FN && type <= DataType::INT2; }

struct IntegerRange {
  int64_t low, high;
};

/// Of an integer type of at most 32 bits.
inline IntegerRange rangeOf(DataType type) {
  const int64_t count = int64_t{1} << bitsOf(type), low = isSignedInteger(type) ? -count / 2 : 0;
  return {low, low + count - 1};
}

std::vector<const Op*> quantizedOps();

}  // namespace willow::ir
