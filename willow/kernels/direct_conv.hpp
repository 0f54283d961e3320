// Convolution as a matrix product whose rows are the windows, read where they lie.
#pragma once

#include <vector>

#include "willow/kernels/matmul.hpp"
#include "willow/kernels/window.hpp"

namespace willow::kernels {

/// The weights are packed with their depth in the order (y, x, channel). An input that needs padding or a prologue is
/// first copied, a band at a time, to scratch. Any layout of the input works, and channels-last is the fastest.
class DirectConv {
 public:
  /// Only the strides of `input` are used. No call of `run` may cover more than `maxPixels`.
  DirectConv(const Window& window, const Pictures& input, const Packing& packing, int64_t maxPixels);

  /// The length of the contiguous runs in a window on a channels-last band.
  static int64_t runLength(const Window& window) {
    return window.channels * (window.x.dilation == 1 ? window.x.taps : 1);
  }

  int64_t scratchFloats() const;

  /// Computes those output pixels, in row-major order, of the first image in `input` and `sink`.
  void run(const Pictures& input, const float* weights, Range pixels, Range panels, Sink sink, float* scratch) const;

 private:
  /// Copies those rows and columns of the padded input.
  void stage(const Pictures& input, Range rows, Range columns, float* band) const;
  /// Where the windows of those pixels are read from, and the output column whose window starts there.
  std::pair<const float*, int64_t> prepare(const Pictures& input, Range pixels, float* band) const;

  Window window_;
  Packing packing_;
  int64_t maxPixels_;
  int64_t bandFloats_ = 0;
  /// The strides of what the windows are read from: the band if there is one, or else the input.
  Pictures layout_;
  std::vector<int64_t> runs_;
  int64_t runLength_;
};

}  // namespace willow::kernels
