// What the commands tell of an engine and of the time that it takes.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "willow/engine.hpp"

namespace willow::cli {

/// Some fields of `Engine::report`.
struct Report {
  static Report of(const Engine& engine);

  /// As in "cpu (avx2, 4 threads)".
  std::string device;
  bool cacheHit = false;
  size_t steps = 0;
  int64_t arenaBytes = 0;
};

class Stopwatch {
 public:
  /// Since the stopwatch was made.
  double milliseconds() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace willow::cli
