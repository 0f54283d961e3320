#include "willow/targets/tile/tile_plan.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <map>

#include "willow/device_sim/tile_memory.hpp"
#include "willow/plan/memory_plan.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/thread_pool.hpp"

namespace willow::tile {
namespace {

// Assumed sizes of what a tile holds besides data.
constexpr int64_t kStackBytes = 512;
constexpr int64_t kCodeletBytes = 1024;
constexpr int64_t kVertexBytes = 16, kOperandBytes = 4;
/// The instructions that send, or that receive, one message.
constexpr int64_t kMessageBytes = 8;

constexpr size_t kLargestShown = 4;
constexpr std::string_view kHelpWithWeights = "more chips, weights streamed from the host, or half precision";
constexpr std::string_view kHelpWithActivations = "a smaller batch or input, or more tiles";

/// One tile's part of a draft, as the shared planner takes it. Weights are not among its jobs' buffers.
struct TileJobs {
  std::vector<plan::Job> jobs;
  /// For each job its step, and for each of the planner's buffers the draft's.
  std::vector<int> steps;
  std::vector<int> buffers;
  std::vector<int64_t> bytes;
  std::vector<int> weights;
  int64_t codeBytes = 0;
  unsigned codelets = 0;

  plan::Job& jobAt(int step) {
    if (steps.empty() || steps.back() != step) {
      steps.push_back(step);
      jobs.emplace_back();
    }
    return jobs.back();
  }
};

class JobCollector {
 public:
  explicit JobCollector(const Draft& draft)
      : tiles(draft.machine().chips * draft.machine().tiles), draft_(draft), numbers_(draft.buffers.size()) {
    for (int buffer = 0; buffer < std::ssize(draft.buffers); ++buffer) {
      const Buffer& entry = draft.buffers[buffer];
      if (entry.tile < 0) continue;
      TileJobs& tile = tiles[entry.tile];
      numbers_[buffer] = static_cast<int>(tile.buffers.size());
      (entry.kind == BufferKind::Weights ? tile.weights : tile.buffers).push_back(buffer);
      if (entry.kind != BufferKind::Weights) tile.bytes.push_back(roundUp(entry.bytes, sim::kBufferAlignment));
    }
    for (step_ = 0; step_ < std::ssize(draft.steps); ++step_) {
      collect(draft.steps[step_]);
      for (const Range& loop : draft.loops) {
        if (loop.end == step_ + 1) keepThrough(loop);
      }
    }
  }

  std::vector<TileJobs> tiles;

 private:
  void touch(int buffer, bool writes, int64_t codeBytes) {
    const Buffer& entry = draft_.buffers[buffer];
    if (entry.tile < 0) return;
    TileJobs& tile = tiles[entry.tile];
    tile.codeBytes += codeBytes;
    if (entry.kind == BufferKind::Weights) return;
    std::vector<int>& list = writes ? tile.jobAt(step_).writes : tile.jobAt(step_).reads;
    if (list.empty() || list.back() != numbers_[buffer]) list.push_back(numbers_[buffer]);
  }

  void collect(const DraftStep& draft) {
    if (draft.step.condition) touch(draft.step.condition->tile(), false, 0);
    for (const auto& delivery : draft.step.deliveries) {
      for (const sim::Message& message : delivery->messages) touch(message.from().tile(), false, kMessageBytes);
      for (const sim::Address& receiver : delivery->receivers)
        touch(receiver.tile(), true, kMessageBytes * std::ssize(delivery->messages));
    }
    for (const auto& [call, operands] : draft.vertices) {
      for (const Place& operand : operands) touch(operand.buffer, &operand == &operands.back(), kOperandBytes);
      TileJobs& tile = tiles[draft_.buffers[operands.back().buffer].tile];
      tile.codeBytes += kVertexBytes;
      tile.codelets |= 1U << static_cast<int>(draft_.program.calls[call]->codelet);
    }
  }

  /// The next turn reads again what this one read from before the loop.
  void keepThrough(const Range& loop) {
    for (TileJobs& tile : tiles) {
      const std::vector<plan::Lifetime> lifetimes = lifetimesOf(tile.jobs, tile.buffers.size());
      for (int buffer = 0; buffer < std::ssize(lifetimes); ++buffer) {
        const auto [first, last] = lifetimes[buffer];
        if (first >= 0 && tile.steps[first] < loop.begin && tile.steps[last] >= loop.begin)
          tile.jobAt(step_).reads.push_back(buffer);
      }
    }
  }

  const Draft& draft_;
  std::vector<int> numbers_;
  int step_ = 0;
};

TileUse planTile(const Draft& draft, const TileJobs& tile, std::vector<int64_t>& addresses) {
  TileUse use;
  if (tile.codeBytes > 0) {
    use.code =
        roundUp(tile.codeBytes + std::popcount(tile.codelets) * kCodeletBytes + draft.machine().workers * kStackBytes,
                sim::kBufferAlignment);
  }
  for (const int buffer : tile.weights) {
    addresses[buffer] = use.code + use.weights;
    use.weights += roundUp(draft.buffers[buffer].bytes, sim::kBufferAlignment);
  }
  // With thousands of tiles to plan, only those that it may save get the planner's search.
  const int64_t room = draft.machine().tile_bytes - use.code - use.weights;
  const std::vector<plan::Lifetime> lifetimes = lifetimesOf(tile.jobs, tile.buffers.size());
  const int64_t enough = peakBytes(lifetimes, tile.bytes) > room ? std::numeric_limits<int64_t>::max() : room;
  const plan::Placement placement = place(planMemory(tile.jobs, tile.bytes, enough), tile.jobs, tile.bytes);
  checkPlacement(tile.jobs, tile.bytes, placement);
  for (size_t i = 0; i < tile.buffers.size(); ++i)
    addresses[tile.buffers[i]] = use.code + use.weights + placement.offsets[i];
  use.total = use.code + use.weights + placement.arenaBytes;
  for (const BufferKind kind : {BufferKind::Activations, BufferKind::Exchange}) {
    std::vector<int64_t> bytes = tile.bytes;
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = draft.buffers[tile.buffers[i]].kind == kind ? bytes[i] : 0;
    (kind == BufferKind::Exchange ? use.exchange : use.activations) = peakBytes(lifetimes, bytes);
  }
  return use;
}

/// A tensor is a layer's buffers of one kind. It counts with the most of them that are on the tile at once.
std::vector<std::string> largestTensors(const Draft& draft, const TileJobs& tile) {
  using Owner = std::pair<int, BufferKind>;
  std::map<Owner, int64_t> bytes;
  for (const int buffer : tile.weights)
    bytes[{draft.buffers[buffer].layer, BufferKind::Weights}] += draft.buffers[buffer].bytes;
  std::map<Owner, std::pair<std::vector<plan::Lifetime>, std::vector<int64_t>>> temporaries;
  const std::vector<plan::Lifetime> lifetimes = lifetimesOf(tile.jobs, tile.buffers.size());
  for (size_t i = 0; i < tile.buffers.size(); ++i) {
    auto& [spans, sizes] = temporaries[{draft.buffers[tile.buffers[i]].layer, draft.buffers[tile.buffers[i]].kind}];
    spans.push_back(lifetimes[i]);
    sizes.push_back(tile.bytes[i]);
  }
  for (const auto& [owner, parts] : temporaries) bytes[owner] = peakBytes(parts.first, parts.second);

  std::vector<std::pair<Owner, int64_t>> ranked(bytes.begin(), bytes.end());
  std::ranges::stable_sort(ranked, std::greater(), &std::pair<Owner, int64_t>::second);
  std::vector<std::string> largest;
  for (const auto& [owner, size] : std::span(ranked).first(std::min(ranked.size(), kLargestShown))) {
    const char* what = owner.second == BufferKind::Weights    ? "weights"
                       : owner.second == BufferKind::Exchange ? "exchange buffers"
                                                              : "activations";
    largest.push_back(fmt::format("{} of '{}' ({} bytes)", what, draft.program.layers[owner.first], size));
  }
  return largest;
}

/// `need` is how the message goes on from "the fullest tile", and `cause` is a sentence on what takes the room.
[[noreturn]] void refuse(const sim::MachineT& machine, std::string_view need, int64_t bytes, std::string_view cause,
                         std::string_view help) {
  throw MemoryError(fmt::format(
      "the model does not fit on {}: the fullest tile{} {} bytes, which is {} over its {}. {}. What would help: {}",
      machine.name, need, bytes, bytes - machine.tile_bytes, machine.tile_bytes, cause, help));
}

[[noreturn]] void failToFit(const Draft& draft, const TileJobs& tile, int number, const TileUse& use) {
  const sim::MachineT& machine = draft.machine();
  const std::string cause = fmt::format(
      "It holds {} of weights, {} of code, and up to {} of activations and {} of exchange buffers. "
      "Its largest tensors are: {}",
      use.weights, use.code, use.activations, use.exchange, fmt::join(largestTensors(draft, tile), ", "));
  refuse(machine, fmt::format(", {} of chip {}, needs", number % machine.tiles, number / machine.tiles), use.total,
         cause, use.weights * 2 > use.total ? kHelpWithWeights : kHelpWithActivations);
}

}  // namespace

TilePlan planTiles(const Draft& draft, int threads) {
  const std::vector<TileJobs> tiles = JobCollector(draft).tiles;
  TilePlan plan{std::vector<int64_t>(draft.buffers.size()), std::vector<TileUse>(tiles.size())};
  Team(threads).run(std::ssize(tiles),
                    [&](int64_t tile, int) { plan.tiles[tile] = planTile(draft, tiles[tile], plan.addresses); });
  const auto fullest = static_cast<int>(std::ranges::max_element(plan.tiles, {}, &TileUse::total) - plan.tiles.begin());
  if (plan.tiles[fullest].total > draft.machine().tile_bytes)
    failToFit(draft, tiles[fullest], fullest, plan.tiles[fullest]);
  return plan;
}

void refuseAsTooLarge(const sim::MachineT& machine, int64_t share, const std::string& tensor) {
  refuse(machine, " needs at least", share, "Its largest tensor is " + tensor, kHelpWithActivations);
}

void refuseTooManyPasses(const sim::MachineT& machine, int64_t passes) {
  // Each has a vertex, with an input and an output at the least.
  const int64_t code = checkedMultiply(passes, kVertexBytes + 2 * kOperandBytes);
  if (code <= machine.tile_bytes) return;
  refuse(machine, " needs at least", code, fmt::format("That is the code of a layer's {} passes", passes),
         "more tiles, or larger ones");
}

}  // namespace willow::tile
