// Aligned blocks of host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace willow {

/// A cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

/// Unset memory, aligned to kAlignment. Throws MemoryError where there is not enough.
std::shared_ptr<std::byte> allocate(int64_t bytes);

/// The same for large blocks that will be filled: pages straight from the system, and back to it when they are freed.
/// That many threads bring them in, which is quicker than a fault for each.
std::shared_ptr<std::byte> allocatePages(int64_t bytes, int threads);

/// While one lives, the large blocks that its thread gets from `allocate` are used again once they are freed. The C
/// library would give them back to the system, and a series of large temporaries would then fault on every page.
class BlockReuse {
 public:
  BlockReuse();
  ~BlockReuse();
  BlockReuse(const BlockReuse&) = delete;
  BlockReuse& operator=(const BlockReuse&) = delete;

  class Pool;

 private:
  std::shared_ptr<Pool> outer_;
};

}  // namespace willow
