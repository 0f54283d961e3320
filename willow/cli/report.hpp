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

class Stopwatch {
 public:
  /// Since the stopwatch was made.
  double milliseconds() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Says on stderr where the engine came from, and how long that took.
void logOpening(const Engine& engine, const std::filesystem::path& model, const Stopwatch& opening);

/// Writes `Engine::report` to a file. An empty path means that none is wanted.
void saveReport(const Engine& engine, const std::filesystem::path& path);

}  // namespace willow::cli
