// The product of float64 matrices, or of int32 ones, whose sums wrap.
#pragma once

#include "willow/kernels/isa.hpp"
#include "willow/kernels/plane.hpp"

namespace willow::kernels {

/// It holds a slab of one panel of `b`, which then stays in the level-1 cache.
inline constexpr int64_t kWideScratchBytes = 32 << 10;

/// The operands have any strides, but for the output's columns, which are contiguous. Sums are taken in order of depth.
void multiplyWide(Isa isa, const Plane& a, const Plane& b, const Plane& output, int64_t rows, int64_t depth,
                  int64_t columns, std::byte* scratch);

}  // namespace willow::kernels
