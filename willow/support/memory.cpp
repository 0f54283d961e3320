#include "willow/support/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

#include "willow/interruption.hpp"
#include "willow/support/extents.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/thread_pool.hpp"

namespace willow {
namespace {

// Huge pages are not asked for. The kernels prefetch, and run no faster on them, while in a virtual machine a fresh one
// can take six times as long to bring in.
constexpr int64_t kChunkBytes = 512 << 10;

[[noreturn]] void failToAllocate(int64_t bytes) { throw MemoryError(fmt::format("cannot allocate {} bytes", bytes)); }

std::byte* alignUp(void* block, int64_t alignment) {
  return static_cast<std::byte*>(block) + (-reinterpret_cast<uintptr_t>(block) & (alignment - 1));
}

/// For BlockReuse. The C library holds on to smaller blocks, and keeping larger ones would add much to the peak.
constexpr int64_t kLeastReusedBytes = 128 << 10, kMostReusedBytes = 32 << 20;
/// A weight passes through up to four forms on its way to being packed.
constexpr size_t kMostIdleBlocks = 4;

thread_local std::shared_ptr<BlockPool> currentPool;

std::shared_ptr<std::byte> allocateFresh(int64_t bytes) {
  // Not aligned_alloc, whose leftovers keep glibc from reusing a freed block for the next request of the same size.
  void* block = std::malloc(checkedAdd(bytes, kAlignment));
  if (!block) failToAllocate(bytes);
  return {alignUp(block, kAlignment), [block](std::byte*) { std::free(block); }};
}

}  // namespace

std::shared_ptr<std::byte> BlockPool::lend(int64_t bytes) {
  const Block block = take(bytes);
  return {block.memory.get(), [block, home = weak_from_this()](std::byte*) {
            if (const auto pool = home.lock()) pool->keep(block);
          }};
}

BlockPool::Block BlockPool::take(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  rests_ = false;
  idle_.reserve(kMostIdleBlocks + 1);
  const auto fitting = std::ranges::lower_bound(idle_, bytes, {}, &Block::bytes);
  // A block may be lent for long, so it should not be far too large.
  if (fitting == idle_.end() || fitting->bytes / 2 > std::max(bytes, kMostReusedByMalloc)) {
    // Huge blocks that no longer fit would otherwise pile up as sizes grow.
    if (bytes > kMostReusedByMalloc) idle_.clear();
    return {bytes, allocateFresh(bytes)};
  }
  Block block = std::move(*fitting);
  idle_.erase(fitting);
  return block;
}

void BlockPool::rest() {
  if (rests_) return;
  const std::lock_guard lock(mutex_);
  rests_ = true;
  idle_.clear();
}

void BlockPool::keep(const Block& block) {
  const std::lock_guard lock(mutex_);
  if (rests_) return;
  idle_.insert(std::ranges::lower_bound(idle_, block.bytes, {}, &Block::bytes), block);
  if (idle_.size() > kMostIdleBlocks) idle_.erase(idle_.begin());
}

BlockReuse::BlockReuse() : outer_(std::exchange(currentPool, std::make_shared<BlockPool>())) {}
BlockReuse::~BlockReuse() { currentPool = std::move(outer_); }

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  const bool isReused = bytes >= kLeastReusedBytes && bytes <= kMostReusedBytes && currentPool;
  return isReused ? currentPool->lend(bytes) : allocateFresh(bytes);
}

std::shared_ptr<std::byte> allocatePages(int64_t bytes, int threads) {
  if (bytes < kChunkBytes) return allocate(bytes);
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) failToAllocate(bytes);
  std::shared_ptr<std::byte> pages(static_cast<std::byte*>(block), [bytes](std::byte* start) { munmap(start, bytes); });
  Team(threads).run(ceilDiv(bytes, kChunkBytes), [&](int64_t chunk, int) {
    InterruptionCheck::poll();
    madvise(pages.get() + chunk * kChunkBytes, std::min(kChunkBytes, bytes - chunk * kChunkBytes), MADV_POPULATE_WRITE);
  });
  return pages;
}

}  // namespace willow
