// The most that this machine can compute and read, measured, to hold kernels against.
#pragma once

#include "willow/kernels/isa.hpp"

namespace willow::kernels {

struct Peaks {
  /// Of float32 multiply-adds on registers, each of which counts twice.
  double flopsPerSecond = 0;
  /// Read from a block that is larger than the caches.
  double bytesPerSecond = 0;
  /// Read from blocks that stay in each core's level-2 cache.
  double cachedBytesPerSecond = 0;
};

/// The best of several trials on that many threads. It takes some tenths of a second.
Peaks measurePeaks(Isa isa, int threads);

}  // namespace willow::kernels
