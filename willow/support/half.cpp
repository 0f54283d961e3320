#include "willow/half.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace willow {
namespace {

/// Rounds once, straight from double, to a 16-bit format with that many fraction bits.
uint16_t narrow(double value, int fractionBits) {
  const int bias = (1 << (14 - fractionBits)) - 1;
  const int infinity = (2 * bias + 1) << fractionBits;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | infinity | 1 << (fractionBits - 1);
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  if (exponent > bias) return sign | infinity;
  // The significand's leading one adds to the exponent field, and so does a carry out of the rounding.
  const auto significand = static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), fractionBits - exponent)));
  return sign | (((exponent + bias - 1) << fractionBits) + significand);
}

}  // namespace

float16_t::float16_t(double value) : bits(narrow(value, 10)) {}

float16_t::operator float() const {
  const uint32_t sign = static_cast<uint32_t>(bits & 0x8000) << 16;
  const uint32_t magnitude = bits & 0x7fff;
  if (magnitude >= 0x7c00) return std::bit_cast<float>(sign | 0x7f800000 | magnitude << 13);
  if (magnitude >= 0x0400) return std::bit_cast<float>(sign | ((magnitude << 13) + ((127 - 15) << 23)));
  return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
}

bfloat16_t::bfloat16_t(double value) : bits(narrow(value, 7)) {}

bfloat16_t::operator float() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }

}  // namespace willow
