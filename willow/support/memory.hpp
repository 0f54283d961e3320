// Aligned blocks of host memory.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "willow/support/fork_safe_mutex.hpp"

namespace willow {

/// A cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

/// Unset memory, aligned to kAlignment. Throws MemoryError where there is not enough.
std::shared_ptr<std::byte> allocate(int64_t bytes);

/// The same for large blocks that will be filled: pages straight from the system, and back to it when they are freed.
/// That many threads bring them in, which is quicker than a fault for each.
std::shared_ptr<std::byte> allocatePages(int64_t bytes, int threads);

/// Keeps a few freed blocks for later requests. Those that it has lent may outlive it, and be freed on any thread.
class BlockPool : public std::enable_shared_from_this<BlockPool> {
 public:
  /// The C library gives any larger block back to the system as soon as it is freed.
  static constexpr int64_t kMostReusedByMalloc = 32 << 20;

  std::shared_ptr<std::byte> lend(int64_t bytes);
  /// Frees what it keeps, and keeps nothing more until it next lends.
  void rest();

 private:
  struct Block {
    int64_t bytes;
    std::shared_ptr<std::byte> memory;
  };

  Block take(int64_t bytes);
  void keep(const Block& block);

  std::mutex& mutex_ = forkSafeMutex();
  std::atomic<bool> rests_ = true;
  /// The smallest is first.
  std::vector<Block> idle_;
};

/// While one lives, the large blocks that its thread gets from `allocate` are used again once they are freed. The C
/// library would give them back to the system, and a series of large temporaries would then fault on every page.
class BlockReuse {
 public:
  BlockReuse();
  ~BlockReuse();
  BlockReuse(const BlockReuse&) = delete;
  BlockReuse& operator=(const BlockReuse&) = delete;

 private:
  std::shared_ptr<BlockPool> outer_;
};

}  // namespace willow
