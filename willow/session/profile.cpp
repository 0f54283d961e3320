#include "willow/session/profile.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "willow/kernels/peaks.hpp"
#include "willow/runtime/step_loop.hpp"
#include "willow/support/fail.hpp"
#include "willow/targets/cpu/work.hpp"

namespace willow::session {
namespace {

using Json = nlohmann::ordered_json;
using Clock = std::chrono::steady_clock;

/// What the caches can keep from one use to the next: the level 3 of one Zen die. The system tells that of a whole
/// socket, of which a few cores reach only a part.
constexpr int64_t kKeptBytes = 32 << 20;

double secondsOf(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// `instructionSets` names the host's in their order.
kernels::Isa isaOf(const CompileOptions& options) {
  const std::vector<std::string> names = instructionSets();
  return kernels::hostIsas().at(std::ranges::find(names, options.instructionSet) - names.begin());
}

struct TimedStep {
  std::string kernel;
  std::vector<std::string> nodes;
  /// Of one call.
  cpu::Work work;
  /// For each run, over all of its calls.
  std::vector<double> seconds;
  /// In all runs together.
  int64_t calls = 0;
};

struct Timings {
  /// In the order of their first calls.
  std::vector<TimedStep> steps;
  /// For each run: all of it, and the part that no kernel took.
  std::vector<double> seconds, betweenSeconds;
};

Timings timeRuns(int runs, const std::function<void()>& run) {
  Timings timings;
  std::unordered_map<const runtime::Step*, size_t> positions;
  Clock::duration inKernels{}, observing{};
  const runtime::StepObserver observer([&](std::span<const runtime::StepTime> calls, runtime::SymbolValues symbols) {
    const Clock::time_point start = Clock::now();
    for (const auto& [step, time] : calls) {
      const auto [position, isNew] = positions.try_emplace(step, timings.steps.size());
      if (isNew)
        timings.steps.push_back(
            {step->kernel, step->origin.names, cpu::workOf(*step, symbols), std::vector<double>(runs)});
      TimedStep& timed = timings.steps[position->second];
      timed.seconds[timings.seconds.size()] += secondsOf(time);
      ++timed.calls;
      inKernels += time;
    }
    observing += Clock::now() - start;
  });
  while (std::ssize(timings.seconds) < runs) {
    inKernels = observing = {};
    const Clock::time_point start = Clock::now();
    run();
    const Clock::duration time = Clock::now() - start - observing;
    timings.seconds.push_back(secondsOf(time));
    timings.betweenSeconds.push_back(secondsOf(time - inKernels));
  }
  return timings;
}

/// The least time of one call. What can stay in the caches from one use to the next is taken to be in the nearest.
double floorOf(const cpu::Work& work, int64_t allWeightBytes, const kernels::Peaks& peaks) {
  const int64_t fromMemory = work.bytes > kKeptBytes ? work.bytes : allWeightBytes > kKeptBytes ? work.weightBytes : 0;
  return std::max({static_cast<double>(work.flops) / peaks.flopsPerSecond,
                   static_cast<double>(work.bytes) / peaks.cachedBytesPerSecond,
                   static_cast<double>(fromMemory) / peaks.bytesPerSecond});
}

Json describe(const TimedStep& step, double floorOfCall) {
  const int64_t calls = ceilDiv(step.calls, std::ssize(step.seconds));
  const int64_t flops = calls * step.work.flops, bytes = calls * step.work.bytes;
  const double seconds = median(step.seconds);
  const auto rateOf = [&](int64_t amount) { return seconds > 0 ? static_cast<double>(amount) / seconds : 0; };
  return {{"kernel", step.kernel},
          {"nodes", step.nodes},
          {"shape", step.work.shape},
          {"calls", calls},
          {"seconds", seconds},
          {"flops", flops},
          {"bytes", bytes},
          {"weight_bytes", calls * step.work.weightBytes},
          {"flops_per_second", rateOf(flops)},
          {"bytes_per_second", rateOf(bytes)},
          {"floor_seconds", static_cast<double>(calls) * floorOfCall}};
}

Json profileCpu(const CompileOptions& options, int runs, const std::function<void()>& run) {
  // The first run may compile, or refuse the feed. The second refills the caches that the probes have emptied.
  run();
  const kernels::Peaks peaks = kernels::measurePeaks(isaOf(options), options.threads);
  run();
  const Timings timings = timeRuns(runs, run);

  Json profile{{"instruction_set", options.instructionSet},
               {"threads", options.threads},
               {"precision", options.precision},
               {"runs", runs},
               {"peak_flops_per_second", peaks.flopsPerSecond},
               {"peak_bytes_per_second", peaks.bytesPerSecond},
               {"peak_cached_bytes_per_second", peaks.cachedBytesPerSecond},
               {"seconds", median(timings.seconds)},
               {"between_seconds", median(timings.betweenSeconds)},
               {"steps", Json::array()}};
  int64_t weightBytes = 0;
  for (const TimedStep& step : timings.steps) weightBytes += step.work.weightBytes;
  for (const TimedStep& step : timings.steps)
    profile["steps"].push_back(describe(step, floorOf(step.work, weightBytes, peaks)));
  return profile;
}

/// The simulator's cycles are the same on every run.
Json profileTiles(const Json& report) {
  if (!report.contains("layers")) fail("no part of the model runs on the tile accelerator, so profile it on the CPU");
  const double cycleSeconds = report.at("seconds").get<double>() / std::max(report.at("cycles").get<double>(), 1.0);
  Json profile{{"seconds", report.at("seconds")}, {"steps", Json::array()}};
  for (const Json& layer : report.at("layers")) {
    Json phases = layer;
    phases.erase("name");
    int64_t cycles = 0;
    for (const Json& phase : phases) cycles += phase.get<int64_t>();
    profile["steps"].push_back({{"nodes", Json::array({layer.at("name")})},
                                {"seconds", static_cast<double>(cycles) * cycleSeconds},
                                {"cycles", phases}});
  }
  return profile;
}

}  // namespace

std::string writeProfile(const Engine& engine, const NamedTensors& feed, int runs) {
  const CompileOptions& options = engine.options();
  if (options.device == "reference") fail("only the CPU and tile accelerators have a profile, and not the reference");
  if (runs < 1) fail("a profile needs at least one run, but {} are asked for", runs);
  Json profile;
  if (options.device == "cpu") {
    profile = profileCpu(options, runs, [&] { engine.run(feed); });
  } else if (options.tile.offline) {
    std::map<std::string, Shape> shapes;
    for (const auto& [name, tensor] : feed) shapes[name] = tensor.shape();
    engine.warmUp(shapes);
  } else {
    engine.run(feed);
  }
  const Json report = Json::parse(engine.report());
  if (profile.is_null()) profile = profileTiles(report);
  profile["report"] = report;
  // A model's names need not be UTF-8.
  return profile.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace willow::session
