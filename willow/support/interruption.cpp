#include "willow/interruption.hpp"

#include <ctime>
#include <utility>

namespace willow {
namespace {

constexpr std::chrono::milliseconds kInterval{100};

thread_local InterruptionCheck* innermost = nullptr;

/// Several times quicker to read than `steady_clock`.
std::chrono::nanoseconds coarseNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

InterruptionCheck::InterruptionCheck(void (*check)()) : check_(check), outer_(std::exchange(innermost, this)) {}

InterruptionCheck::~InterruptionCheck() { innermost = outer_; }

void InterruptionCheck::poll() {
  InterruptionCheck* active = innermost;
  if (!active) return;
  const std::chrono::nanoseconds now = coarseNow();
  if (now < active->due_) return;
  if (std::exchange(active->due_, now + kInterval).count() != 0) active->check_();
}

}  // namespace willow
