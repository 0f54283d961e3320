#include "willow/support/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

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

}  // namespace

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  // Not aligned_alloc, whose leftovers keep glibc from reusing a freed block for the next request of the same size.
  void* block = std::malloc(checkedAdd(bytes, kAlignment));
  if (!block) failToAllocate(bytes);
  return {alignUp(block, kAlignment), [block](std::byte*) { std::free(block); }};
}

std::shared_ptr<std::byte> allocatePages(int64_t bytes, int threads) {
  if (bytes < kChunkBytes) return allocate(bytes);
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) failToAllocate(bytes);
  std::shared_ptr<std::byte> pages(static_cast<std::byte*>(block), [bytes](std::byte* start) { munmap(start, bytes); });
  Team(threads).run(ceilDiv(bytes, kChunkBytes), [&](int64_t chunk, int) {
    madvise(pages.get() + chunk * kChunkBytes, std::min(kChunkBytes, bytes - chunk * kChunkBytes), MADV_POPULATE_WRITE);
  });
  return pages;
}

}  // namespace willow
