#include "willow/support/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "willow/support/extents.hpp"
#include "willow/support/fail.hpp"

namespace willow {
namespace {

constexpr int64_t kHugePageBytes = 2 << 20;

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

std::shared_ptr<std::byte> allocatePages(int64_t bytes) {
  if (bytes < kHugePageBytes / 2) return allocate(bytes);
  const int64_t mapped = checkedAdd(bytes, 2 * kHugePageBytes);
  void* block = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) failToAllocate(bytes);
  std::byte* start = alignUp(block, kHugePageBytes);
  madvise(start, roundUp(bytes, kHugePageBytes), MADV_HUGEPAGE);
  return {start, [block, mapped](std::byte*) { munmap(block, mapped); }};
}

}  // namespace willow
