// Counting the cycles of a step.
#pragma once

#include "willow/engine.hpp"

namespace willow::popart {

class CycleCounter {
 public:
  /// The processor's fixed-rate counter, or the tile accelerator's figures in the engine's report.
  enum class Source { Processor, Simulator };

  CycleCounter(Source source, int64_t replicas);

  void startStep();
  /// Around each run of the engine.
  void startBatch();
  void endBatch(const Engine& engine, int batch, int64_t replica);
  void endStep();

  /// Of the latest step that was completed.
  std::optional<uint64_t> cycles() const { return cycles_; }

 private:
  Source source_;
  /// The step so far. On a tile accelerator replicas run side by side, so each has a clock.
  std::vector<uint64_t> clocks_;
  uint64_t batchStart_ = 0;
  std::optional<uint64_t> cycles_;
};

/// For a step on a tile accelerator, if every batch takes the path that the engine reports.
uint64_t estimateCycles(const Engine& engine, int batches);

}  // namespace willow::popart
