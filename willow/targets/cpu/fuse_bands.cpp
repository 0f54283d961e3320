// A group saves its inner pictures the trip out of the level-2 cache, and between cores. It pays with the rows that
// neighbouring bands both compute. Costs are in cycles, of all threads together, at the examples' sizes.
#include "willow/targets/cpu/fuse_bands.hpp"

#include <algorithm>
#include <cmath>

#include "willow/plan/unfused.hpp"
#include "willow/targets/cpu/band_group.hpp"
#include "willow/targets/cpu/ops.hpp"

namespace willow::cpu {
namespace {

using ir::Dim;
using runtime::Operand;
using runtime::Step;

/// For each byte of a picture that leaves a step: between what it costs where cores share a cache, and where they do
/// not.
constexpr double kTrafficCycles = 0.15;
/// For threads to meet after a step.
constexpr double kBarrierCycles = 3000;
/// For each step of each band.
constexpr double kStartCycles = 400;
/// Where sizes are open, each new one has to fit every step to several kinds of band. This share of that is charged.
constexpr double kFittingCycles = 6000;
/// Each band reads the weights again, from the level-2 cache if they fit beside it.
constexpr double kWeightBytesPerCycle = 24;
/// What a band's pictures and weights may take of that cache.
constexpr double kCacheShare = 0.8;
/// Bands are made so low, for more threads, that up to this share of the work is done twice.
constexpr double kMostRepeatedShare = 0.5;
/// Groups are chosen for as few bands as there can be on two threads.
constexpr int64_t kLeastBands = 2;
constexpr int kMostSteps = 12;
/// Less work than this stays on one thread, and so in one cache, as it is.
constexpr double kLeastCycles = 10000;

double bytesOf(const Operand& operand) { return static_cast<double>(plan::bytesOf(operand.type).example()); }

double cyclesOf(const Step& step, kernels::Isa isa) {
  // To load, finish and store a vector.
  constexpr double kVectorCycles = 3;
  const ir::Type& output = step.outputs[0].type;
  const int64_t channels = std::max<int64_t>(output.dim(1).example(), 1);
  const int64_t vectors = output.size().example() / channels * ceilDiv(channels, lanesOf(isa));
  const int64_t depth =
      step.kernel == op::Conv.name ? product(std::span(step.attributes[key::filter]).subspan(1)).example() : 0;
  return static_cast<double>(vectors) * (kVectorCycles + static_cast<double>(depth) / 2);
}

struct Choice {
  /// Of the program up to and with this group.
  double cycles = 0;
  int first = 0;
  ir::Dims heights;
};

/// What running the group in bands costs beyond running its steps, and its bands' heights. Absent if it does not fit.
std::optional<Choice> assess(const runtime::Program& program, const BandGroup& group, int last, kernels::Isa isa) {
  const ir::Type& result = program.steps[last].outputs[0].type;
  const int64_t images = result.dim(0).example(), rows = result.dim(2).example();
  if (result.size().example() == 0) return std::nullopt;
  // The repeated cycles are those of one seam in each image. At most two neighbouring pictures are live at once.
  double cycles = 0, seamCycles = 0, weightBytes = 0;
  Dim rowBytes, seamBytes, earlierRow, earlierSeam;
  for (int index = group.first(); index <= last; ++index) {
    const Step& step = program.steps[index];
    const ir::Type& type = step.outputs[0].type;
    const auto [scale, before, after] = group.reachOf(index);
    const int64_t seam = std::max<int64_t>(before + after, 0);
    cycles += cyclesOf(step, isa);
    seamCycles += cyclesOf(step, isa) * static_cast<double>(seam) /
                  static_cast<double>(std::max<int64_t>(type.dim(2).example(), 1));
    if (step.kernel == op::Conv.name) weightBytes += bytesOf(step.inputs[1]);
    const Dim oneRow = type.dim(1) * (type.rank() == 4 ? type.dim(3) : 1) * int64_t{sizeof(float)};
    if ((earlierRow + oneRow * scale).example() > rowBytes.example())
      rowBytes = earlierRow + oneRow * scale, seamBytes = earlierSeam + oneRow * seam;
    earlierRow = oneRow * scale, earlierSeam = oneRow * seam;
  }
  const auto room = static_cast<int64_t>(static_cast<double>(cacheBytesOf(isa)) * kCacheShare - weightBytes);
  const Dim most = floorDiv(room - seamBytes, maxOf(rowBytes, 1));
  const double seamRows = seamCycles * static_cast<double>(rows) / cycles;
  const int64_t least = std::max<int64_t>(1, std::llround(seamRows / kMostRepeatedShare));
  const int64_t shares = images % kLeastBands == 0 ? 1 : kLeastBands;
  if (cycles < kLeastCycles || most.example() < least || rows < shares * least) return std::nullopt;
  const auto bands = static_cast<double>(roundUp(ceilDiv(rows, most.example()), shares));
  const int steps = last + 1 - group.first();
  const double bandCycles = weightBytes / kWeightBytesPerCycle + kStartCycles * steps;
  const double fitting = ir::constants(std::span(result.shape).subspan(2)) ? 0 : kFittingCycles * steps;
  return Choice{fitting + (bands - 1) * seamCycles + bands * static_cast<double>(images) * bandCycles,
                group.first(),
                {least, maxOf(most, least)}};
}

std::vector<int> touchesOf(const runtime::Program& program) {
  std::vector<int> touches(program.arenaBufferBytes.size());
  for (const Step& step : program.steps) {
    for (const auto* operands : {&step.inputs, &step.outputs}) {
      for (const Operand& operand : *operands) {
        if (operand.space == Operand::Space::Arena) ++touches[operand.buffer];
      }
    }
  }
  return touches;
}

}  // namespace

void fuseBands(runtime::Program& program, ir::Symbols& symbols, kernels::Isa isa) {
  const std::vector<int> touches = touchesOf(program);
  // For each number of steps, the cheapest way to end a group there.
  std::vector<Choice> best(1);
  for (int last = 0; last < std::ssize(program.steps); ++last) {
    const double leaving = kBarrierCycles + kTrafficCycles * bytesOf(program.steps[last].outputs[0]);
    Choice chosen{best[last].cycles + leaving, last};
    BandGroup group(program, touches, last);
    for (int steps = 1; steps <= kMostSteps && group.grow(); ++steps) {
      std::optional<Choice> choice = steps > 1 ? assess(program, group, last, isa) : std::nullopt;
      if (!choice) continue;
      choice->cycles += best[choice->first].cycles + leaving;
      if (choice->cycles < chosen.cycles) chosen = std::move(*choice);
    }
    best.push_back(std::move(chosen));
  }

  std::vector<Step> backwards;
  for (int last = static_cast<int>(program.steps.size()) - 1; last >= 0; last = best[last + 1].first - 1) {
    const Choice& choice = best[last + 1];
    if (choice.first == last) {
      backwards.push_back(std::move(program.steps[last]));
      continue;
    }
    BandGroup group(program, touches, last);
    while (group.first() > choice.first) group.grow();
    backwards.push_back(group.fused(symbols, choice.heights));
    for (int inner = choice.first; inner < last; ++inner)
      program.arenaBufferBytes[program.steps[inner].outputs[0].buffer] = 0;
  }
  program.steps.assign(std::make_move_iterator(backwards.rbegin()), std::make_move_iterator(backwards.rend()));
}

}  // namespace willow::cpu
