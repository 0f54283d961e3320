#include "willow/support/fork_safe_mutex.hpp"

#include <pthread.h>

#include <array>
#include <atomic>

namespace willow {
namespace {

struct alignas(64) Stripe {
  std::mutex mutex;
};

std::array<Stripe, 32> stripes;

void lockAll() {
  for (Stripe& stripe : stripes) stripe.mutex.lock();
}

void unlockAll() {
  for (Stripe& stripe : stripes) stripe.mutex.unlock();
}

}  // namespace

std::mutex& forkSafeMutex() {
  [[maybe_unused]] static const int registered = pthread_atfork(lockAll, unlockAll, unlockAll);
  static std::atomic<size_t> next = 0;
  return stripes[next++ % stripes.size()].mutex;
}

}  // namespace willow
