#include "willow/profile.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "willow/support/fail.hpp"
#include "willow/text.hpp"

namespace willow {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kPage =
#include "profile_page.inc"
    ;

constexpr std::array kPhases{"compute", "exchange", "sync"};
/// A table shows the first few of the nodes that a step stands for.
constexpr size_t kShownNodes = 2;

/// Returns `show(profile)`.
template <class Show>
std::string withProfile(std::string_view text, const Show& show) {
  try {
    const Json profile = Json::parse(text);
    if (!profile.contains("report") || !profile.contains("steps")) fail("this is not an engine's profile");
    return show(profile);
  } catch (const Json::exception& error) {
    fail("this is not an engine's profile: {}", error.what());
  }
}

bool isOfTiles(const Json& profile) { return profile.at("report").contains("tiles"); }

double secondsOf(const Json& step) { return step.at("seconds"); }

std::string nameOf(const Json& step) {
  const auto nodes = step.at("nodes").get<std::vector<std::string>>();
  if (nodes.empty()) return step.value("kernel", "");
  const std::string shown =
      fmt::to_string(fmt::join(std::span(nodes).first(std::min(nodes.size(), kShownNodes)), ", "));
  return nodes.size() > kShownNodes ? fmt::format("{} and {} more", shown, nodes.size() - kShownNodes) : shown;
}

double percent(double part, double whole) { return whole > 0 ? 100 * part / whole : 0; }

std::string cpuSummary(const Json& profile) {
  return fmt::format("{:.4g} ms a run, of which {:.2g} ms is between kernels. Peaks: {}, and {} from memory.",
                     1e3 * secondsOf(profile), 1e3 * profile.at("between_seconds").get<double>(),
                     withPrefix(profile.at("peak_flops_per_second"), "FLOP/s"),
                     withPrefix(profile.at("peak_bytes_per_second"), "B/s"));
}

std::string cpuCells(const Json& step) {
  return fmt::format("{:>8.0f} {:>6.0f} {:>7.0f}  {:<20}", step.at("flops_per_second").get<double>() / 1e9,
                     step.at("bytes_per_second").get<double>() / 1e9,
                     percent(step.at("floor_seconds"), secondsOf(step)),
                     printable(step.at("kernel").get<std::string>()));
}

std::string tileCells(const Json& step) {
  std::string cells;
  for (const char* phase : kPhases) cells += fmt::format("{:>9} ", step.at("cycles").at(phase).get<int64_t>());
  return cells;
}

std::string tableOf(const Json& profile, size_t rows) {
  std::vector<const Json*> steps;
  double total = 0;
  for (const Json& step : profile.at("steps")) total += secondsOf(*steps.emplace_back(&step));
  std::ranges::stable_sort(steps, std::greater(), [](const Json* step) { return secondsOf(*step); });

  const bool tiles = isOfTiles(profile);
  std::string text = tiles ? fmt::format("{} cycles, which is {:.4g} ms.",
                                         profile.at("report").at("cycles").get<int64_t>(), 1e3 * secondsOf(profile))
                           : cpuSummary(profile);
  text += fmt::format("\n\n{:>9} {:>6} {} Layer\n", "ms", "% time",
                      tiles ? fmt::format("{:>9} ", fmt::join(kPhases, " "))
                            : fmt::format("{:>8} {:>6} {:>7}  {:<20}", "GFLOP/s", "GB/s", "% peak", "Kernel"));
  const auto addRow = [&](double seconds, const std::string& cells, const std::string& name) {
    text += fmt::format("{:>9.4f} {:>6.1f} {} {}\n", 1e3 * seconds, percent(seconds, total), cells, printable(name));
  };
  double rest = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (i < rows) addRow(secondsOf(*steps[i]), tiles ? tileCells(*steps[i]) : cpuCells(*steps[i]), nameOf(*steps[i]));
    rest += i < rows ? 0 : secondsOf(*steps[i]);
  }
  if (steps.size() > rows) addRow(rest, "", fmt::format("{} more", steps.size() - rows));
  return text;
}

std::string traceOf(const Json& profile) {
  Json events{
      {{"ph", "M"}, {"pid", 1}, {"name", "process_name"}, {"args", {{"name", profile.at("report").at("model")}}}}};
  const auto add = [&](int track, const std::string& name, double start, double seconds, const Json& details) {
    events.push_back({{"ph", "X"},
                      {"pid", 1},
                      {"tid", track},
                      {"name", name},
                      {"ts", 1e6 * start},
                      {"dur", 1e6 * seconds},
                      {"args", details}});
  };
  double now = 0;
  for (const Json& step : profile.at("steps")) {
    add(1, nameOf(step), now, secondsOf(step), step);
    if (isOfTiles(profile)) {
      const Json& cycles = step.at("cycles");
      double all = 0, start = now;
      for (const Json& phase : cycles) all += phase.get<double>();
      for (const char* phase : {"exchange", "compute", "sync"}) {
        const double seconds = secondsOf(step) * cycles.at(phase).get<double>() / all;
        if (seconds > 0) add(2, phase, std::exchange(start, start + seconds), seconds, {{"cycles", cycles.at(phase)}});
      }
    }
    now += secondsOf(step);
  }
  return Json{{"displayTimeUnit", "ns"}, {"traceEvents", events}}.dump();
}

}  // namespace

std::string profileTable(std::string_view profile, int rows) {
  if (rows < 0) fail("a table cannot have {} rows", rows);
  return withProfile(profile, [&](const Json& parsed) { return tableOf(parsed, rows == 0 ? SIZE_MAX : rows); });
}

std::string profileTrace(std::string_view profile) { return withProfile(profile, traceOf); }

std::string profilePage(std::string_view profile) {
  return withProfile(profile, [](const Json& parsed) {
    // With no "<" in it, nothing in the data can end its element or start another.
    return boost::replace_first_copy(std::string(kPage), "{{profile}}",
                                     boost::replace_all_copy(parsed.dump(), "<", "\\u003c"));
  });
}

}  // namespace willow
