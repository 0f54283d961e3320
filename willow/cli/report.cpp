// Reads an engine's report.
#include "report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "willow/tensorfile.hpp"
#include "willow/text.hpp"

namespace willow::cli {
namespace {

using Json = nlohmann::json;

std::string describeDevice(const Json& report) {
  std::string device = report.at("device");
  if (device == "cpu") {
    const int threads = report.at("threads");
    return fmt::format("cpu ({}, {} thread{})", report.at("instruction_set").get<std::string>(), threads,
                       threads == 1 ? "" : "s");
  }
  if (!device.starts_with('{')) return device;
  const Json machine = Json::parse(device, nullptr, true, /*ignore_comments=*/true);
  return machine.value("name", machine.value("base", "custom")) + " (as described)";
}

double percent(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole);
}

std::string describeCycles(const Json& report) {
  const int64_t cycles = report.at("cycles"), between = report.at("cycles_between_batches");
  std::string text = fmt::format("Cycles: {}, which is {:.4g} seconds\n", cycles, report.at("seconds").get<double>());
  const Json& phases = report.at("phases");
  int64_t all = 0;
  for (const Json& phase : phases) all += phase.get<int64_t>();
  for (const char* name : {"compute", "exchange", "sync"}) {
    const int64_t part = phases.at(name);
    text += fmt::format("  {:9}{:>12} {:5.1f}%\n", name, part, percent(part, all));
  }
  if (between != cycles) text += fmt::format("Pipelined: a batch every {} cycles\n", between);
  return text;
}

std::string describeTiles(const Json& report) {
  const Json &tiles = report.at("tiles"), &host = report.at("host");
  const int64_t peak = tiles.at("peak_bytes"), capacity = tiles.at("capacity_bytes");
  return fmt::format("Host transfers: {} for each batch, in {:.4g} seconds more\n", describeBytes(host.at("bytes")),
                     host.at("seconds").get<double>()) +
         fmt::format("Fullest tile: number {} of {}, with {} of {} bytes ({:.1f}%)\n", tiles.at("fullest").get<int>(),
                     tiles.at("count").get<int>(), peak, capacity, percent(peak, capacity));
}

}  // namespace

Report Report::of(const Engine& engine) {
  const Json json = Json::parse(engine.report());
  return {.device = describeDevice(json),
          .compiled = json.at("compiles").get<int>() > 0,
          .cacheHit = json.at("cache").get<std::string>() == "hit" && !engine.options().cacheDir.empty(),
          .steps = json.at("steps").size(),
          .arenaBytes = json.at("memory").at("arena_bytes"),
          .tileFigures = json.contains("cycles") ? describeCycles(json) + describeTiles(json) : ""};
}

void logOpening(const Engine& engine, const std::filesystem::path& model, const Stopwatch& opening) {
  const double time = opening.milliseconds();
  const Report report = Report::of(engine);
  fmt::print(stderr, "{} on {}: {} in {:.1f} ms\n", printable(model.string()), report.device, report.origin(), time);
}

void saveReport(const Engine& engine, const std::filesystem::path& path) {
  if (!path.empty()) writeFile(path, engine.report() + '\n');
}

}  // namespace willow::cli
