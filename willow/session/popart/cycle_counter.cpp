#include "willow/session/popart/cycle_counter.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace willow::popart {
namespace {

// Both counters tick at a fixed rate, in step on all cores, and need no privilege.
uint64_t readProcessorCounter() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  uint64_t ticks = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#endif
}

// What a batch adds to a step as its first, and as a later one, which a pipeline overlaps with those before it.
struct BatchCycles {
  uint64_t first = 0;
  uint64_t later = 0;
};

// A model that leaves the tiles nothing to do has no such fields.
BatchCycles reportedCycles(const Engine& engine) {
  const auto report = nlohmann::json::parse(engine.report());
  return {report.value("cycles", uint64_t{0}), report.value("cycles_between_batches", uint64_t{0})};
}

}  // namespace

CycleCounter::CycleCounter(Source source, int64_t replicas)
    : source_(source), clocks_(source == Source::Simulator ? replicas : 1) {}

void CycleCounter::startStep() { std::ranges::fill(clocks_, 0); }

void CycleCounter::startBatch() { batchStart_ = readProcessorCounter(); }

void CycleCounter::endBatch(const Engine& engine, int batch, int64_t replica) {
  if (source_ == Source::Processor) {
    clocks_.front() += readProcessorCounter() - batchStart_;
  } else {
    // Each batch is asked for, since its data decide which branches it takes and how long its loops run.
    const BatchCycles cycles = reportedCycles(engine);
    clocks_[replica] += batch == 0 ? cycles.first : cycles.later;
  }
}

void CycleCounter::endStep() { cycles_ = std::ranges::max(clocks_); }

uint64_t estimateCycles(const Engine& engine, int batches) {
  const BatchCycles cycles = reportedCycles(engine);
  return cycles.first + (batches - 1) * cycles.later;
}

}  // namespace willow::popart
