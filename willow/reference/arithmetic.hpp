// Arithmetic on the wide types that is defined for all operands: integers wrap, and NaN propagates.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

namespace willow::reference {

/// The type in which sums and products of T cannot overflow.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
T plus(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <class T>
T negated(T a) {
  return static_cast<T>(-static_cast<Wrapping<T>>(a));
}

template <class T>
T times(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

// A comparison with NaN is false, so these return `a` where that is NaN.
template <class T>
T larger(T a, T b) {
  return a < b || std::isnan(b) ? b : a;
}

template <class T>
T smaller(T a, T b) {
  return b < a || std::isnan(b) ? b : a;
}

}  // namespace willow::reference
