// Mutexes that a forked child never inherits locked.
#pragma once

#include <mutex>

namespace willow {

/// One of a fixed set, all of which a fork waits for. Others may be given the same one, so hold it briefly, and take no
/// second one meanwhile.
std::mutex& forkSafeMutex();

}  // namespace willow
