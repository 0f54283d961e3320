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
  /// Where the executable came from, as in "read from the cache".
  std::string_view origin() const { return compiled ? "compiled" : cacheHit ? "read from the cache" : "loaded"; }

  /// As in "cpu (avx2, 4 threads)".
  std::string device;
  bool compiled = false;
  bool cacheHit = false;
  size_t steps = 0;
  int64_t arenaBytes = 0;
  /// Lines on a tile accelerator's cycles and memory. Empty for other devices.
  std::string tileFigures;
};

/// Writes `Engine::report` to a file, and says so. An empty path means that none is wanted.
void saveReport(const Engine& engine, const std::filesystem::path& path);

/// As in "12.3 MB".
std::string describeBytes(uint64_t bytes);

class Stopwatch {
 public:
  /// Since the stopwatch was made.
  double milliseconds() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace willow::cli
