// Copying between strided layouts.
#pragma once

#include "willow/kernels/isa.hpp"
#include "willow/kernels/plane.hpp"

namespace willow::kernels {

/// Copies images × rows × columns elements of any type, with any strides, between memory that does not overlap.
/// Four-byte elements have vector paths for plain rows, for transposing, and for interleaving a few rows.
void copy(Isa isa, const Plane& from, const Plane& to, int64_t images, int64_t rows, int64_t columns);

}  // namespace willow::kernels
