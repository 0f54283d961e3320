// Winograd's minimal filtering: a convolution with stride 1 in a fraction of the multiplications.
#pragma once

#include "willow/kernels/matmul.hpp"
#include "willow/kernels/window.hpp"

namespace willow::kernels {

/// Along each axis, `outputs` results of a filter with `taps` come from `outputs + taps − 1` products.
struct WinogradForm {
  int outputsY, tapsY, outputsX, tapsX;

  constexpr int pointsY() const { return outputsY + tapsY - 1; }
  constexpr int pointsX() const { return outputsX + tapsX - 1; }
  constexpr int points() const { return pointsY() * pointsX(); }
};

/// Eight points on both axes would lose too many bits for float32.
inline constexpr WinogradForm kWinogradForms[] = {{4, 3, 4, 3}, {2, 3, 2, 3}, {2, 5, 2, 5}, {1, 1, 4, 3}, {4, 3, 1, 1},
                                                  {1, 1, 4, 5}, {4, 5, 1, 1}, {1, 1, 2, 7}, {2, 7, 1, 1}};

/// A tile has that many outputs along an axis, as far apart as the taps are. So with dilation, tiles interleave.
inline int64_t tilesAlong(const WindowAxis& axis, int64_t outputs) {
  const int64_t span = outputs * axis.dilation;
  return axis.outputs / span * axis.dilation + std::min(axis.outputs % span, axis.dilation);
}

/// The output is cut into tiles, numbered across the batch. A block of tiles goes through the input transform, one
/// product for each point, and the output transform, while it is in cache.
///
/// The transforms mix a tile's values, so one infinity, NaN or huge number would spoil outputs that it has no part in.
/// Such a tile is done again directly.
struct Winograd {
  /// An index into kWinogradForms.
  int form;
  Window window;
  /// Of one point's matrix: the input channels by the filters.
  Packing packing;

  /// The weights are first packed as these two, one after the other: each panel's matrices point by point, and the
  /// filters as DirectConv packs them. Where `packing` is balanced, and so one slab, each point's matrix then takes the
  /// place of the first.
  Packing transformedPacking() const;
  Packing directPacking() const;
  int64_t transformedFloats() const;
  /// Fills one panel's transformed weights from its direct ones.
  void transformWeights(int64_t panel, float* weights) const;

  int64_t tilesPerImage() const;
  int64_t scratchFloats(int64_t tiles) const;
  /// The input is channels-last.
  void run(const Pictures& input, const float* weights, Range tiles, Range panels, const Sink& sink,
           float* scratch) const;
};

}  // namespace willow::kernels
