// Reads an engine's report.
#include "report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace willow::cli {

Report Report::of(const Engine& engine) {
  const auto json = nlohmann::json::parse(engine.report());
  auto device = json.at("device").get<std::string>();
  if (device == "cpu") {
    const int threads = json.at("threads");
    device += fmt::format(" ({}, {} thread{})", json.at("instruction_set").get<std::string>(), threads,
                          threads == 1 ? "" : "s");
  }
  return {.device = device,
          .compiled = json.at("compiles").get<int>() > 0,
          .cacheHit = json.at("cache").get<std::string>() == "hit",
          .steps = json.at("steps").size(),
          .arenaBytes = json.at("memory").at("arena_bytes")};
}

std::string describeBytes(uint64_t bytes) {
  constexpr double kStep = 1000;
  auto size = static_cast<double>(bytes);
  if (size < kStep) return fmt::format("{} B", bytes);
  for (const char* unit : {"kB", "MB"}) {
    size /= kStep;
    if (size < kStep) return fmt::format("{:.1f} {}", size, unit);
  }
  return fmt::format("{:.1f} GB", size / kStep);
}

}  // namespace willow::cli
