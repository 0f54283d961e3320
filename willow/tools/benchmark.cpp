#include "willow/benchmark.hpp"

#include <malloc.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "willow/support/fail.hpp"

namespace willow {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Json = nlohmann::ordered_json;

constexpr size_t kLeastRuns = 5;
constexpr int kMostCallers = 1024;
/// The share of the time that goes first, untimed, to settle the caches and the threads.
constexpr double kWarmUpShare = 0.1;

double secondsSince(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

int64_t residentBytes() {
  malloc_trim(0);
  int64_t all = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> all >> resident;
  return resident * getpagesize();
}

/// Each run's seconds, in ascending order.
std::vector<double> timeRuns(const Engine& engine, const NamedTensors& feed, double seconds, int callers) {
  const Clock::time_point start = Clock::now();
  const auto call = [&] {
    std::vector<double> times;
    while (times.size() < kLeastRuns || secondsSince(start) < seconds) {
      const Clock::time_point before = Clock::now();
      engine.run(feed);
      times.push_back(secondsSince(before));
    }
    return times;
  };
  std::vector<std::future<std::vector<double>>> others;
  for (int caller = 1; caller < callers; ++caller) others.push_back(std::async(std::launch::async, call));
  std::vector<double> times = call();
  for (auto& other : others) std::ranges::copy(other.get(), std::back_inserter(times));
  std::ranges::sort(times);
  return times;
}

Json latencyOf(const std::vector<double>& times) {
  const auto count = static_cast<double>(times.size());
  const auto percentile = [&](double share) { return times[static_cast<size_t>(std::ceil(share * count)) - 1]; };
  return {{"min", times.front()},   {"p50", percentile(0.5)},
          {"p90", percentile(0.9)}, {"p99", percentile(0.99)},
          {"max", times.back()},    {"mean", std::reduce(times.begin(), times.end()) / count}};
}

/// To open the model and run it once, from a cache of its own that has just been filled.
double secondsFromCache(const fs::path& model, CompileOptions options, const NamedTensors& feed) {
  std::string folder = fs::temp_directory_path() / "willow-XXXXXX";
  if (!mkdtemp(folder.data())) fail("{}: cannot make the folder: {}", folder, std::generic_category().message(errno));
  const std::shared_ptr<void> removal(nullptr, [&](void*) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  });
  options.cacheDir = folder;
  Engine::open(model, options).run(feed);
  const Clock::time_point start = Clock::now();
  const Engine engine = Engine::open(model, options);
  engine.run(feed);
  return secondsSince(start);
}

}  // namespace

std::string benchmark(const fs::path& model, const CompileOptions& options, const NamedTensors& feed,
                      const BenchmarkOptions& timing) {
  if (!std::isfinite(timing.seconds) || timing.seconds < 0) fail("cannot time for {} seconds", timing.seconds);
  if (timing.callers < 1 || timing.callers > kMostCallers)
    fail("the number of callers must be from 1 to {}, not {}", kMostCallers, timing.callers);

  const int64_t residentBefore = residentBytes();
  Clock::time_point start = Clock::now();
  const Engine engine = Engine::open(model, options);
  const double openSeconds = secondsSince(start);
  const NamedTensors whole = completeFeed(engine, feed, options.shapes, timing.seed);
  start = Clock::now();
  engine.run(whole);
  const double firstSeconds = secondsSince(start);

  timeRuns(engine, whole, kWarmUpShare * timing.seconds, timing.callers);
  const int64_t residentAdded = residentBytes() - residentBefore;
  start = Clock::now();
  const std::vector<double> times = timeRuns(engine, whole, timing.seconds, timing.callers);
  const double runsPerSecond = static_cast<double>(times.size()) / secondsSince(start);

  const Json report = Json::parse(engine.report());
  Json inputs = Json::object();
  for (const auto& [name, tensor] : whole) inputs[name] = tensor.shape();
  const Json figures{{"model", report.at("model")},
                     {"device", report.at("device")},
                     {"threads", report.at("threads")},
                     {"inputs", inputs},
                     {"callers", timing.callers},
                     {"runs", times.size()},
                     {"runs_per_second", runsPerSecond},
                     {"latency_seconds", latencyOf(times)},
                     {"startup",
                      {{"cache", report.at("cache")},
                       {"open_seconds", openSeconds},
                       {"first_run_seconds", firstSeconds},
                       {"cached_seconds", secondsFromCache(model, options, whole)}}},
                     {"memory",
                      {{"arena_bytes", report.at("memory").at("arena_bytes")},
                       {"weight_bytes", report.at("memory").at("weight_bytes")},
                       {"resident_bytes", std::max<int64_t>(residentAdded, 0)}}}};
  return figures.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace willow
