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

}  // namespace willow
