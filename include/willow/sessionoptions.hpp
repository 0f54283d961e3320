// The settings of an InferenceSession.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace willow {

/// How ops are given to chips: not at all, by `Builder::virtualGraph`, or by the compiler.
enum class VirtualGraphMode { Off, Manual, Auto };

struct SessionOptions {
  /// How many threads a run may use. 0 means as many as the process has cores.
  int threads = 0;

  /// Keeps executables in `cachePath`. Without it they are kept in `WILLOW_CACHE_DIR`, if that is set.
  bool enableEngineCaching = false;
  std::string cachePath = "session_cache";

  /// False lets `writeWeights` and `resetHostWeights` change the weights.
  bool constantWeights = true;

  /// With replicas, each batch of a step has `replicatedGraphCount` sets of inputs. A tile accelerator shares
  /// its chips equally among them, and the CPU runs them in turn.
  bool enableReplicatedGraphs = false;
  int64_t replicatedGraphCount = 1;

  /// These concern tile accelerators. The CPU runs a model the same way under any of their values.
  VirtualGraphMode virtualGraphMode = VirtualGraphMode::Off;
  bool enablePipelining = false;
  /// Weights stay on the host, and go to the tiles just before each use.
  bool streamWeights = false;

  /// Called as a compile or a load goes on, from (0, total) at its start to (total, total) when it has succeeded.
  std::function<void(int progress, int total)> compilationProgressLogger;
  /// Allows `getCycleCount`.
  bool instrumentWithHardwareCycleCounter = false;

  /// These tune Poplar. A session that finds one changed warns that it has no effect.
  std::map<std::string, std::string> engineOptions;
  std::map<std::string, std::string> reportOptions;
  std::map<std::string, std::string> convolutionOptions;
  bool enableOutlining = true;
};

}  // namespace willow
