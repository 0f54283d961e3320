// The 16-bit floating-point element types. They store and convert; arithmetic happens in float.
#pragma once

#include <cstdint>

namespace willow {

/// IEEE 754 binary16.
struct float16_t {
  float16_t() = default;
  /// Rounds to the nearest value, ties to even.
  float16_t(double value);  // NOLINT(google-explicit-constructor): stands in for a built-in number
  operator float() const;   // NOLINT(google-explicit-constructor)

  uint16_t bits = 0;
};

/// The upper half of a float.
struct bfloat16_t {
  bfloat16_t() = default;
  /// Rounds to the nearest value, ties to even.
  bfloat16_t(double value);  // NOLINT(google-explicit-constructor): stands in for a built-in number
  operator float() const;    // NOLINT(google-explicit-constructor)

  uint16_t bits = 0;
};

}  // namespace willow
