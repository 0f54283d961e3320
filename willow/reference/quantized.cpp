// Quantisation, integer products, and the codes of the narrow types.
#include <cmath>
#include <limits>

#include "willow/ir/quantized_ops.hpp"
#include "willow/reference/elements.hpp"
#include "willow/reference/families.hpp"

namespace willow::reference {
namespace {

namespace key = ir::key;
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

template <class Function>
void mapWithParameters(const Call& call, const Function& function) {
  const View& output = call.outputs[0];
  mapElements<double>(output, function, call.inputs[0], broadcast(call.inputs[1], output.shape),
                      broadcast(call.inputs[2], output.shape));
}

void quantize(const Call& call) {
  // The store saturates.
  mapWithParameters(call, [](double x, double scale, double zero) {
    return std::nearbyint(static_cast<float>(x) / static_cast<float>(scale)) + zero;
  });
}

void dequantize(const Call& call) {
  mapWithParameters(call, [](double x, double scale, double zero) { return (x - zero) * scale; });
}

void integerMatMul(const Call& call) {
  const View& output = call.outputs[0];
  const int row = output.rank() - 2, column = row + 1;
  const int64_t depth = call.inputs[0].shape.back();
  Extents leftShape = output.shape, rightShape = output.shape;
  leftShape[column] = rightShape[row] = depth;
  const View a = broadcast(call.inputs[0], leftShape), aZero = broadcast(call.inputs[2], output.shape);
  const View b = broadcast(call.inputs[1], rightShape), bZero = broadcast(call.inputs[3], output.shape);
  forEachIndex(output.shape, [&](const Extents& index) {
    const int64_t left = offsetOf(a, index) - index[column] * a.strides[column];
    const int64_t right = offsetOf(b, index) - index[row] * b.strides[row];
    const auto leftZero = read<int64_t>(aZero, offsetOf(aZero, index));
    const auto rightZero = read<int64_t>(bZero, offsetOf(bZero, index));
    int64_t sum = 0;
    for (int64_t k = 0; k < depth; k += kBlockSize) {
      const int64_t count = std::min<int64_t>(kBlockSize, depth - k);
      const Block<int64_t> x(runOf(a, left + k * a.strides[column], column, count));
      const Block<int64_t> y(runOf(b, right + k * b.strides[row], row, count));
      for (int64_t i = 0; i < count; ++i) sum += (x[i] - leftZero) * (y[i] - rightZero);
    }
    write(output, offsetOf(output, index), sum);
  });
}

void dequantizeBlocks(const Call& call) {
  const View &codes = call.inputs[0], &output = call.outputs[0];
  const int64_t bits = call.attributes[key::bits], perByte = 8 / bits, length = codes.shape[2] * perByte;
  forEachIndex(call.inputs[1].shape, [&](const Extents& index) {
    const auto ofBlock = [&](size_t input) {
      return call.inputs[input].as<float>()[offsetOf(call.inputs[input], index)];
    };
    const float scale = ofBlock(1), zero = call.inputs.size() > 2 ? ofBlock(2) : static_cast<float>(1 << (bits - 1));
    const uint8_t* bytes = codes.as<uint8_t>() + offsetOf(codes, index);
    for (int64_t i = 0, row = index[1] * length; i < length && row < output.shape[0]; ++i, ++row) {
      const int code = bytes[i / perByte * codes.strides[2]] >> (i % perByte * bits) & ((1 << bits) - 1);
      output.as<float>()[row * output.strides[0] + index[0] * output.strides[1]] =
          (static_cast<float>(code) - zero) * scale;
    }
  });
}

/// A float with a sign bit. Codes without that bit ascend with the magnitude.
struct SmallFloat {
  int signBit, mantissaBits, bias, largest;
  /// What NaN becomes, and what an overflow does unless it saturates.
  int nan, overflow;

  /// The code of −0 then stands for NaN.
  bool lacksNegativeZero() const { return nan == signBit; }

  double decode(int code) const {
    if (code == signBit && lacksNegativeZero()) return kNaN;
    const int magnitude = code & (signBit - 1), one = 1 << mantissaBits, exponent = magnitude / one;
    double value = std::ldexp(magnitude % one + (exponent > 0 ? one : 0), std::max(exponent, 1) - bias - mantissaBits);
    if (magnitude > largest) value = magnitude == overflow && overflow != nan ? HUGE_VAL : kNaN;
    return code & signBit ? -value : value;
  }

  int encode(double x, bool saturate) const {
    const int sign = std::signbit(x) ? signBit : 0;
    if (std::isnan(x)) return sign | nan;
    int magnitude = largest + 1;
    if (std::isfinite(x)) {
      const int exponent = std::max(std::ilogb(x), 1 - bias);
      const double steps = std::nearbyint(std::ldexp(std::abs(x), mantissaBits - exponent));
      magnitude = ((exponent + bias - 1) << mantissaBits) + static_cast<int>(steps);
    }
    if (magnitude > largest) return sign | (saturate ? largest : overflow);
    return magnitude == 0 && lacksNegativeZero() ? 0 : sign | magnitude;
  }
};

SmallFloat formatOf(DataType type) {
  switch (type) {
    case DataType::FLOAT8E4M3FN: return {0x80, 3, 7, 0x7e, 0x7f, 0x7f};
    case DataType::FLOAT8E4M3FNUZ: return {0x80, 3, 8, 0x7f, 0x80, 0x80};
    case DataType::FLOAT8E5M2: return {0x80, 2, 15, 0x7b, 0x7e, 0x7c};
    case DataType::FLOAT8E5M2FNUZ: return {0x80, 2, 16, 0x7f, 0x80, 0x80};
    // float4_e2m1fn has neither NaN nor infinity.
    default: return {0x8, 1, 1, 0x7, 0, 0x7};
  }
}

// float8_e8m0fnu is the exponent of a float32 alone.
constexpr int kPowerBias = 127;
constexpr int kPowerNaN = 0xff;

int encodePower(double x, bool saturate, ir::PowerRounding rounding) {
  if (std::isnan(x)) return kPowerNaN;
  int code = x == 0 ? -1 : kPowerNaN;
  if (x != 0 && std::isfinite(x)) {
    const double mantissa = std::ldexp(std::abs(x), -std::ilogb(x));
    const bool up =
        rounding == ir::PowerRounding::Up ? mantissa > 1 : rounding == ir::PowerRounding::Nearest && mantissa >= 1.5;
    code = std::ilogb(x) + kPowerBias + (up ? 1 : 0);
  }
  const int within = std::clamp(code, 0, kPowerNaN - 1);
  return saturate || within == code ? within : kPowerNaN;
}

double valueOf(DataType type, int code) {
  if (isInteger(type)) return code > ir::rangeOf(type).high ? code - (1 << bitsOf(type)) : code;
  if (type == DataType::FLOAT8E8M0) return code == kPowerNaN ? kNaN : std::ldexp(1, code - kPowerBias);
  return formatOf(type).decode(code);
}

void encode(const Call& call) {
  const View& output = call.outputs[0];
  const DataType type = output.type;
  const bool saturate = call.attributes[key::saturate];
  const ir::PowerRounding rounding = call.attributes[key::powerRounding];
  const int bits = bitsOf(type), codes = 1 << bits;
  const auto codeOf = [&](double x) {
    if (isInteger(type)) return std::isfinite(x) ? static_cast<int>(std::fmod(x, codes)) & (codes - 1) : 0;
    return type == DataType::FLOAT8E8M0 ? encodePower(x, saturate, rounding) : formatOf(type).encode(x, saturate);
  };
  int64_t bit = 0;
  forEachElement<double>(call.inputs[0], [&](double x) {
    uint8_t& byte = output.as<uint8_t>()[bit / 8];
    byte = (bit % 8 == 0 ? 0 : byte) | codeOf(x) << bit % 8;
    bit += bits;
  });
}

void decode(const Call& call) {
  const View& input = call.inputs[0];
  const int bits = bitsOf(input.type), codes = 1 << bits;
  std::array<double, 256> values{}, block{};
  for (int code = 0; code < codes; ++code) values[code] = valueOf(input.type, code);
  int64_t bit = 0;
  for (Runs runs({&call.outputs[0]}, block.size()); runs.next();) {
    for (int64_t i = 0; i < runs.length(); ++i, bit += bits)
      block[i] = values[input.as<uint8_t>()[bit / 8] >> bit % 8 & (codes - 1)];
    narrow(block.data(), runs[0]);
  }
}

constexpr OpEvaluator kEvaluators[] = {{&ir::op::Quantize, quantize},
                                       {&ir::op::Dequantize, dequantize},
                                       {&ir::op::IntegerMatMul, integerMatMul},
                                       {&ir::op::DequantizeBlocks, dequantizeBlocks},
                                       {&ir::op::Encode, encode},
                                       {&ir::op::Decode, decode}};

}  // namespace

std::span<const OpEvaluator> quantizedEvaluators() { return kEvaluators; }

}  // namespace willow::reference
