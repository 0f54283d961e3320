#include "willow/targets/tile/machine_description.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <cmath>
#include <nlohmann/json.hpp>

#include "willow/support/fail.hpp"
#include "willow/support/files.hpp"

namespace willow::tile {
namespace {

using Json = nlohmann::ordered_json;

/// Every field together takes 400 bytes, which leaves room for comments. Parsing is quadratic in the number of fields.
constexpr int64_t kMostBytes = 16384;
/// A right description is one deep. Copying and printing a value recurse through it.
constexpr int kMostDepth = 16;

/// Text from a path or a command line need not be UTF-8.
std::string textOf(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// Graphcore's published figures. docs/accelerator.md says which of them are assumptions.
const Json& presets() {
  static const Json kPresets = Json::parse(R"({
    "ipu2": {"chips": 1, "tiles": 1472, "tile_bytes": 638976, "clock_hz": 1.33e9, "workers": 6,
             "matrix_flops_fp16": 128, "matrix_flops_fp32": 32, "vector_lanes": 2,
             "exchange_bytes": 4, "local_copy_bytes": 8, "sync_cycles": 400,
             "link_bytes_per_second": 320e9, "link_latency_cycles": 1000, "host_bytes_per_second": 32e9},
    "ipu1": {"base": "ipu2", "tiles": 1216, "tile_bytes": 262144, "clock_hz": 1.6e9,
             "matrix_flops_fp16": 64, "matrix_flops_fp32": 16},
    "bow": {"base": "ipu2", "clock_hz": 1.85e9},
    "ipu21": {"base": "ipu2", "clock_hz": 1.5e9, "link_bytes_per_second": 128e9}
  })");
  return kPresets;
}

/// Calls `visit(name, field, least, most)` for each figure.
template <class Machine, class Visit>
void forEachFigure(Machine& machine, const Visit& visit) {
  visit("chips", machine.chips, 1, 64);
  visit("tiles", machine.tiles, 1, 16384);
  visit("tile_bytes", machine.tile_bytes, 1024, 1 << 30);
  visit("clock_hz", machine.clock_hz, 1, 1e12);
  visit("workers", machine.workers, 1, 1024);
  visit("matrix_flops_fp16", machine.matrix_flops_fp16, 1, 1e6);
  visit("matrix_flops_fp32", machine.matrix_flops_fp32, 1, 1e6);
  visit("vector_lanes", machine.vector_lanes, 1, 1024);
  visit("exchange_bytes", machine.exchange_bytes, 1, 1e6);
  visit("local_copy_bytes", machine.local_copy_bytes, 1, 1e6);
  visit("sync_cycles", machine.sync_cycles, 0, 1e9);
  visit("link_bytes_per_second", machine.link_bytes_per_second, 1e3, 1e18);
  visit("link_latency_cycles", machine.link_latency_cycles, 0, 1e9);
  visit("host_bytes_per_second", machine.host_bytes_per_second, 1e3, 1e18);
}

std::string takeText(Json& description, const char* field) {
  if (!description[field].is_string())
    fail("the field '{}' must be a string, not {}", field, textOf(description[field]));
  std::string text = description[field];
  description.erase(field);
  return text;
}

/// With the fields that it leaves to its base filled in.
Json withBase(Json description) {
  if (!description.contains("base")) return description;
  const std::string name = takeText(description, "base");
  if (!presets().contains(name)) fail("the field 'base' must be 'ipu1', 'ipu2', 'bow' or 'ipu21', not '{}'", name);
  Json whole = withBase(presets()[name]);
  whole["name"] = name;
  whole.update(description);
  return whole;
}

sim::MachineT fromJson(const Json& given, const std::string& defaultName) {
  if (!given.is_object()) fail("a machine is a JSON object, not {}", given.type_name());
  Json description = withBase(given);
  sim::MachineT machine;
  machine.name = description.contains("name") ? takeText(description, "name") : defaultName;

  std::vector<std::string> fields{"name", "base"};
  forEachFigure(machine, [&](const char* field, auto&, double, double) { fields.emplace_back(field); });
  for (const auto& item : description.items()) {
    if (std::ranges::count(fields, item.key()) == 0)
      fail("there is no field '{}'; there are {}", item.key(), fmt::join(fields, ", "));
  }
  forEachFigure(machine, [&]<class T>(const char* field, T& figure, double least, double most) {
    if (!description.contains(field)) fail("the field '{}' is missing; give it, or a 'base' to take it from", field);
    const Json& value = description[field];
    const double number = value.is_number() ? value.get<double>() : -1;
    if (number < least || number > most || (std::is_integral_v<T> && number != std::floor(number))) {
      fail("the field '{}' must be a {}number from {} to {}, not {}", field, std::is_integral_v<T> ? "whole " : "",
           least, most, textOf(value));
    }
    figure = static_cast<T>(number);
  });
  return machine;
}

Json parse(std::string_view text) {
  if (std::ssize(text) > kMostBytes) fail("this is longer than {} bytes", kMostBytes);
  const auto checkDepth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > kMostDepth) fail("this is nested more than {} deep", kMostDepth);
    return true;
  };
  try {
    return Json::parse(text, checkDepth, true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    fail("this is not JSON: {}", error.what());
  }
}

/// No more of it than `parse` needs to refuse one that is too long.
SharedBytes readDescription(const std::string& path) {
  const InputFile file(path);
  return file.read(0, std::min(file.size(), kMostBytes + 1));
}

}  // namespace

bool namesFile(const std::string& device) {
  return boost::algorithm::iends_with(device, ".json") ||
         boost::algorithm::iends_with(device.substr(0, device.rfind(':')), ".json");
}

bool namesMachine(const std::string& device) {
  const std::string name = device.substr(0, device.rfind(':'));
  return device.starts_with('{') || namesFile(device) || presets().contains(name);
}

sim::MachineT readMachine(const std::string& device) {
  if (device.starts_with('{'))
    return withPlace([] { return "the machine's description"; }, [&] { return fromJson(parse(device), "custom"); });
  const size_t colon = boost::algorithm::iends_with(device, ".json") ? std::string::npos : device.rfind(':');
  const std::string name = device.substr(0, colon);
  const SharedBytes text =
      presets().contains(name) ? SharedBytes::of(Json{{"base", name}}.dump()) : readDescription(name);
  return withPlace([&] { return device; },
                   [&] {
                     Json description = parse(text.bytes);
                     if (colon != std::string::npos && description.is_object()) {
                       const std::string count = device.substr(colon + 1);
                       description["chips"] = Json::accept(count) ? parse(count) : Json(count);
                     }
                     return fromJson(description, std::filesystem::path(name).stem());
                   });
}

std::string describeMachine(const sim::MachineT& machine) {
  Json description{{"name", machine.name}};
  forEachFigure(machine, [&](const char* field, auto figure, double, double) { description[field] = figure; });
  return textOf(description);
}

}  // namespace willow::tile
