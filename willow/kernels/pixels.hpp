// Scaling pictures of bytes into planes of floats.
#pragma once

#include <span>
#include <vector>

#include "willow/kernels/isa.hpp"

namespace willow::kernels {

/// For each column of the result, where the pixels that it blends start in a row, and the share of the right one.
struct PixelColumns {
  std::vector<int32_t> left, right;
  std::vector<float> shares;
  /// The lists go on past this to whole vectors, with zeros.
  int64_t count = 0;
  int64_t channels = 0;
};

/// One row of the result, rounded to whole numbers: a blend of two rows of interleaved channels, in which the lower has
/// `share`. Channel c goes to `output + c·planeStride`. The scratch holds a row as floats.
void scalePixelRow(Isa isa, std::span<const uint8_t> upper, const uint8_t* lower, float share,
                   const PixelColumns& columns, float* scratch, float* output, int64_t planeStride);

}  // namespace willow::kernels
