#include "willow/device_sim/timing.hpp"

#include <algorithm>
#include <cmath>

#include "willow/support/fail.hpp"

namespace willow::sim {
namespace {

/// A batch stays below this, so that the 65 that fill a pipeline of 64 chips add up within 64 bits.
constexpr int64_t kMostCycles = int64_t{1} << 56;

/// A stretch of time on one chip or, for a message between chips, on two at once.
struct Stretch {
  int chip, partner;
  int64_t cycles;
};

class Clock {
 public:
  Clock(const ProgramT& program, std::span<const Access> patterns)
      : program_(program),
        machine_(*program.machine),
        patterns_(patterns),
        tiles_(machine_.chips * machine_.tiles),
        sinceSync_(tiles_),
        longestSinceSync_(machine_.chips),
        sends_(tiles_),
        receives_(tiles_),
        copies_(tiles_),
        listens_(tiles_) {
    timing_.layers.resize(program.layers.size());
    timing_.chipCycles.resize(machine_.chips);
    timing_.tileComputeCycles.resize(tiles_);
    timing_.loadBytes = bytesOf(*program.load);
    for (const auto& call : program.calls) {
      std::vector<OperandShape> operands;
      for (const int pattern : call->patterns) operands.push_back(patterns[pattern].shape);
      callCycles_.push_back(vertexCycles(machine_, call->codelet, call->parameters, operands));
    }
  }

  void count(const StepT& step) {
    PhaseCycles& layer = timing_.layers.at(step.layer);
    switch (step.kind) {
      case StepKind::Compute:
        return forEachVertex(program_, step, [&](int tile, int call, auto) {
          timing_.tileComputeCycles.at(tile) += callCycles_[call];
          work(tile, callCycles_[call], layer.compute);
        });
      case StepKind::Exchange: return exchange(step, layer);
      case StepKind::Transfer: timing_.hostBytes += bytesOf(step); return;
      // Every tile has to hear the condition.
      case StepKind::Branch:
        return sync(step.condition->tile() / machine_.tiles, step.condition->tile() / machine_.tiles, 0, layer);
      case StepKind::Jump: return;
    }
  }

  Timing finish() && {
    std::vector<int64_t> now(machine_.chips);
    int64_t end = 0;
    // By the time that every chip has had a batch, the pipeline is full.
    for (int batch = 0; batch <= machine_.chips; ++batch) {
      for (const auto [chip, partner, cycles] : stretches_)
        now[chip] = now[partner] = std::max(now[chip], now[partner]) + cycles;
      timing_.pipelinedCycles = std::ranges::max(now) - end;
      end += timing_.pipelinedCycles;
      if (batch == 0) timing_.cycles = end;
    }
    return std::move(timing_);
  }

 private:
  int64_t bytesOf(const StepT& step) const {
    int64_t bytes = 0;
    for (const auto& delivery : step.deliveries) {
      for (const Message& message : delivery->messages) bytes += patterns_[message.to_pattern()].bytes();
    }
    return bytes;
  }

  /// A link's rate is that of both ways together.
  int64_t linkCycles(int64_t bytes) const {
    const double cycles = static_cast<double>(bytes) / (machine_.link_bytes_per_second / 2) * machine_.clock_hz;
    return static_cast<int64_t>(std::min(std::ceil(cycles), static_cast<double>(kMostCycles)));
  }

  void pass(int chip, int partner, int64_t cycles) {
    allCycles_ += cycles;
    if (allCycles_ >= kMostCycles) fail("a batch takes {} cycles or more, which is too many to count", kMostCycles);
    stretches_.push_back({chip, partner, cycles});
    timing_.chipCycles[chip] += cycles;
    if (partner != chip) timing_.chipCycles[partner] += cycles;
  }

  /// Between syncs the tiles run apart, and a chip's time is that of its slowest.
  void work(int tile, int64_t cycles, int64_t& account) {
    const int chip = tile / machine_.tiles;
    const int64_t gain = (sinceSync_.at(tile) += cycles) - longestSinceSync_[chip];
    if (gain <= 0) return;
    longestSinceSync_[chip] += gain;
    account += gain;
    pass(chip, chip, gain);
  }

  void sync(int chip, int partner, int64_t exchangeCycles, PhaseCycles& layer) {
    for (const int each : {chip, partner}) {
      std::fill_n(sinceSync_.begin() + each * machine_.tiles, machine_.tiles, 0);
      longestSinceSync_.at(each) = 0;
    }
    const int64_t syncCycles = machine_.sync_cycles + (chip == partner ? 0 : machine_.link_latency_cycles);
    layer.sync += syncCycles;
    layer.exchange += exchangeCycles;
    pass(chip, partner, syncCycles + exchangeCycles);
  }

  /// A tile sends and receives at once. A message is sent once, however many listen, and its sender copies its own
  /// part.
  void exchange(const StepT& step, PhaseCycles& layer) {
    for (auto* cycles : {&sends_, &receives_, &copies_}) std::ranges::fill(*cycles, 0);
    int from = -1, to = -1;
    int64_t sentBytes = 0;
    for (const auto& delivery : step.deliveries) {
      for (const Address& receiver : delivery->receivers) listens_.at(receiver.tile()) = true;
      int64_t heard = 0;
      for (const Message& message : delivery->messages) {
        const int sender = message.from().tile();
        const Access &source = patterns_[message.from_pattern()], &target = patterns_[message.to_pattern()];
        const int64_t toReceive = messageCycles(machine_, target.runs, target.runBytes, false);
        heard += toReceive;
        if (listens_.at(sender)) {
          copies_[sender] += messageCycles(machine_, source.runs, source.runBytes, true);
          receives_[sender] -= toReceive;
          if (delivery->receivers.size() == 1) continue;
        }
        sends_[sender] += messageCycles(machine_, source.runs, source.runBytes, false);
        sentBytes += source.bytes();
        from = sender / machine_.tiles;
        to = delivery->receivers.at(0).tile() / machine_.tiles;
      }
      for (const Address& receiver : delivery->receivers) {
        receives_[receiver.tile()] += heard;
        listens_[receiver.tile()] = false;
      }
    }
    int64_t cycles = 0;
    for (int tile = 0; tile < tiles_; ++tile) {
      // Where nothing leaves its tile, there is no sync.
      if (from < 0) work(tile, copies_[tile], layer.exchange);
      cycles = std::max(cycles, std::max(sends_[tile], receives_[tile]) + copies_[tile]);
    }
    if (from >= 0) sync(from, to, from == to ? cycles : std::max(cycles, linkCycles(sentBytes)), layer);
    timing_.exchangedBytes += sentBytes;
  }

  const ProgramT& program_;
  const MachineT& machine_;
  std::span<const Access> patterns_;
  int tiles_;
  std::vector<int64_t> callCycles_, sinceSync_, longestSinceSync_, sends_, receives_, copies_;
  std::vector<bool> listens_;
  std::vector<Stretch> stretches_;
  int64_t allCycles_ = 0;
  Timing timing_;
};

}  // namespace

Timing timeSteps(const ProgramT& program, std::span<const Access> patterns, std::span<const int> trace) {
  Clock clock(program, patterns);
  for (const int step : trace) clock.count(*program.steps.at(step));
  return std::move(clock).finish();
}

}  // namespace willow::sim
