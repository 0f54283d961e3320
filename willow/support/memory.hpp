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

/// The same for large blocks that are used again and again, such as arenas and weights: whole pages straight from
/// the system, huge ones where it has them.
std::shared_ptr<std::byte> allocatePages(int64_t bytes);

}  // namespace willow
