// Concrete shapes and strides, and the integer arithmetic that goes with them.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <span>
#include <string>

#include "willow/datatype.hpp"

namespace willow {

/// Holds up to N elements without allocating.
template <class T, size_t N>
using SmallVector = boost::container::small_vector<T, N>;

/// One number for each axis.
using Extents = SmallVector<int64_t, 8>;

inline std::span<const int64_t> spanOf(const Extents& extents) { return {extents.data(), extents.size()}; }

/// For a ≥ 0 and b > 0.
constexpr int64_t ceilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t roundUp(int64_t a, int64_t multiple) { return ceilDiv(a, multiple) * multiple; }

/// These throw where the result does not fit in 64 bits.
int64_t checkedAdd(int64_t a, int64_t b);
int64_t checkedMultiply(int64_t a, int64_t b);
/// Also throws on a negative size.
int64_t elementCount(std::span<const int64_t> shape);
int64_t byteCount(DataType type, std::span<const int64_t> shape);

/// The strides of a dense row-major tensor.
Extents rowMajorStrides(std::span<const int64_t> shape);

/// As in "float32[1,3,224,224]".
std::string describe(DataType type, std::span<const int64_t> shape);

}  // namespace willow
