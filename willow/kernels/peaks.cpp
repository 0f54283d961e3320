#include "willow/kernels/peaks.hpp"

#include <atomic>
#include <chrono>
#include <limits>

#include "willow/support/memory.hpp"
#include "willow/support/thread_pool.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/peaks.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {

/// Does at least `count` multiply-adds of floats. The factor is an argument, so that the compiler cannot fold them.
float multiplyAdd(int64_t count, float factor) {
  // More chains than the pipes times their latency, and few enough for 16 registers.
  constexpr int64_t kChains = 12;
  const Vec by = splat(factor);
  Vec sums[kChains];
  WILLOW_UNROLL for (int i = 0; i < kChains; ++i) sums[i] = splat(static_cast<float>(i));
  for (; count > 0; count -= kChains * kLanes) {
    WILLOW_UNROLL for (Vec& sum : sums) sum = hn::MulAdd(sum, by, by);
  }
  Vec total = zeros();
  WILLOW_UNROLL for (const Vec& sum : sums) total = hn::Add(total, sum);
  return sumOfLanes(total);
}

/// `count` is a multiple of 4 vectors.
float readAll(const float* data, int64_t count) {
  // One core keeps more lines in flight when it follows several streams.
  constexpr int64_t kStreams = 4;
  const int64_t length = count / kStreams;
  Vec sums[kStreams];
  WILLOW_UNROLL for (Vec& sum : sums) sum = zeros();
  for (int64_t i = 0; i < length; i += kLanes) {
    WILLOW_UNROLL for (int s = 0; s < kStreams; ++s) sums[s] = hn::Add(sums[s], load(data + s * length + i));
  }
  Vec total = zeros();
  WILLOW_UNROLL for (const Vec& sum : sums) total = hn::Add(total, sum);
  return sumOfLanes(total);
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {
namespace {

/// A neighbour can only slow a trial, so the best of them is the peak.
constexpr int kTrials = 8;
/// Some milliseconds of work for a thread, beside which waking it is nothing.
constexpr int64_t kMultiplyAdds = int64_t{1} << 28;
/// Several times the last-level cache that a core of a server processor reaches.
constexpr int64_t kReadBytes = 256 << 20;

/// The least time in which that many threads each call `probe(thread)`.
template <class Probe>
double bestSeconds(int threads, const Probe& probe) {
  Team team(threads);
  // Storing the results keeps the compiler from dropping the work.
  std::atomic<float> result;
  double best = std::numeric_limits<double>::infinity();
  for (int trial = 0; trial < kTrials; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    team.run(threads, [&](int64_t thread, int) { result = probe(thread); });
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

/// Bytes a second, where each thread reads a block of its own that many times.
double readingRate(Isa isa, int threads, int64_t blockBytes, int64_t passes) {
  blockBytes = roundUp(blockBytes, 4 * kAlignment);
  const int64_t floats = blockBytes / int64_t{sizeof(float)};
  const std::shared_ptr<std::byte> blocks = allocatePages(blockBytes * threads, threads);
  auto* data = reinterpret_cast<float*>(blocks.get());
  // Pages that were never written may all be one page of zeros.
  Team(threads).run(threads, [&](int64_t thread, int) { std::fill_n(data + thread * floats, floats, 1.0F); });
  const double seconds = bestSeconds(threads, [&](int64_t thread) {
    float sum = 0;
    for (int64_t pass = 0; pass < passes; ++pass) {
      sum += WILLOW_DISPATCH(isa, readAll)(data + thread * floats, floats);
      // Otherwise the compiler may take one pass for all.
      std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    return sum;
  });
  return static_cast<double>(blockBytes * passes * threads) / seconds;
}

}  // namespace

Peaks measurePeaks(Isa isa, int threads) {
  const double computing = bestSeconds(threads, [&](int64_t thread) {
    return WILLOW_DISPATCH(isa, multiplyAdd)(kMultiplyAdds, 1 / static_cast<float>(thread + 2));
  });
  const int64_t cachedBytes = cacheBytesOf(isa) / 4;
  return {.flopsPerSecond = static_cast<double>(2 * kMultiplyAdds * threads) / computing,
          .bytesPerSecond = readingRate(isa, threads, kReadBytes / threads, 1),
          .cachedBytesPerSecond = readingRate(isa, threads, cachedBytes, kReadBytes / cachedBytes)};
}

}  // namespace willow::kernels
#endif
