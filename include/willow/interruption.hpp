// Stopping any long call from outside, as at Ctrl-C.
#pragma once

#include <chrono>

namespace willow {

/// While this lives, a compile or a run on this thread calls `check` about ten times a second, between its steps. If
/// that throws, the call ends with the exception, and the engine stays usable. The innermost of several counts.
class InterruptionCheck {
 public:
  explicit InterruptionCheck(void (*check)());
  InterruptionCheck(const InterruptionCheck&) = delete;
  ~InterruptionCheck();

  /// Calls this thread's check, if it has one that is due. It takes nanoseconds, and a long custom op may call it too.
  static void poll();

 private:
  void (*check_)();
  InterruptionCheck* outer_;
  /// Zero until the first poll, so that a short call makes no check.
  std::chrono::nanoseconds due_{};
};

}  // namespace willow
