#include "allocations.hpp"

#include <atomic>
#include <cstddef>

namespace {

std::atomic<int64_t> count{0}, bytes{0};

// TSan calls this before it has set a thread up.
__attribute__((no_sanitize("thread"))) size_t counted(size_t size) {
  ++count;
  bytes += static_cast<int64_t>(size);
  return size;
}

}  // namespace

#ifdef WILLOW_SANITIZED
// A sanitizer has the allocator, and calls this for each block.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" void __sanitizer_malloc_hook(const volatile void* /*block*/, size_t size) { counted(size); }
#else
// A program's own definitions take the place of glibc's, which stay available under these other names.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t items, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) noexcept { return __libc_malloc(counted(size)); }
void* calloc(size_t items, size_t size) noexcept { return __libc_calloc(items, counted(size)); }
void* aligned_alloc(size_t alignment, size_t size) noexcept { return __libc_memalign(alignment, counted(size)); }
}
// NOLINTEND(bugprone-reserved-identifier)
#endif

namespace willow::test {

Allocations allocationsOf(const std::function<void()>& body) {
  const Allocations before{count, bytes};
  body();
  return {count - before.count, bytes - before.bytes};
}

}  // namespace willow::test
