#include "willow/targets/tile/report.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

namespace willow::tile {
namespace {

using Json = nlohmann::ordered_json;

Json phasesOf(const sim::PhaseCycles& cycles) {
  return {{"compute", cycles.compute}, {"exchange", cycles.exchange}, {"sync", cycles.sync}};
}

Json kindsOf(const TileUse& use) {
  return {{"code", use.code}, {"weights", use.weights}, {"activations", use.activations}, {"exchange", use.exchange}};
}

/// The mean over the largest: 1 where all tiles have the same.
double balanceOf(const std::vector<int64_t>& amounts) {
  const auto largest = static_cast<double>(std::ranges::max(amounts));
  return largest == 0 ? 1
                      : static_cast<double>(std::reduce(amounts.begin(), amounts.end())) /
                            static_cast<double>(amounts.size()) / largest;
}

Json tilesOf(const sim::MachineT& machine, const sim::Timing& timing, std::span<const TileUse> tiles) {
  std::vector<int64_t> bytes;
  TileUse all;
  for (const TileUse& tile : tiles) {
    bytes.push_back(tile.total);
    all = {0, all.code + tile.code, all.weights + tile.weights, all.activations + tile.activations,
           all.exchange + tile.exchange};
  }
  const auto fullest = std::ranges::max_element(bytes) - bytes.begin();
  return {{"count", tiles.size()},
          {"capacity_bytes", machine.tile_bytes},
          {"peak_bytes", bytes[fullest]},
          {"fullest", fullest},
          {"fullest_by_kind", kindsOf(tiles[fullest])},
          {"all_by_kind", kindsOf(all)},
          {"memory_balance", balanceOf(bytes)},
          {"compute_balance", balanceOf(timing.tileComputeCycles)},
          {"bytes", bytes},
          {"compute_cycles", timing.tileComputeCycles}};
}

}  // namespace

std::string writeReport(const sim::ProgramT& program, const sim::Timing& timing, std::span<const TileUse> tiles,
                        const TileOptions& options) {
  const sim::MachineT& machine = *program.machine;
  Json layers = Json::array();
  sim::PhaseCycles all;
  for (size_t layer = 0; layer < timing.layers.size(); ++layer) {
    const sim::PhaseCycles& cycles = timing.layers[layer];
    if (cycles.total() == 0) continue;
    layers.emplace_back(Json{{"name", program.layers[layer]}}).update(phasesOf(cycles));
    all = {all.compute + cycles.compute, all.exchange + cycles.exchange, all.sync + cycles.sync};
  }
  const auto hostSeconds = [&](int64_t bytes) { return static_cast<double>(bytes) / machine.host_bytes_per_second; };
  const Json report{{"cycles", timing.cycles},
                    {"seconds", static_cast<double>(timing.cycles) / machine.clock_hz},
                    {"cycles_between_batches", options.pipelining ? timing.pipelinedCycles : timing.cycles},
                    {"phases", phasesOf(all)},
                    {"chip_cycles", timing.chipCycles},
                    {"replicas", options.replicas},
                    {"exchanged_bytes", timing.exchangedBytes},
                    {"host",
                     {{"bytes", timing.hostBytes},
                      {"seconds", hostSeconds(timing.hostBytes)},
                      {"load_bytes", timing.loadBytes},
                      {"load_seconds", hostSeconds(timing.loadBytes)}}},
                    {"tiles", tilesOf(machine, timing, tiles)},
                    {"layers", layers}};
  return report.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace willow::tile
