// Timing a model.
#pragma once

#include <random>

#include "willow/engine.hpp"

namespace willow {

struct BenchmarkOptions {
  /// How long to go on. There are at least 5 runs for each caller.
  double seconds = 2;
  /// How many threads run the engine at once.
  int callers = 1;
  /// For the random inputs.
  uint64_t seed = 0;
};

/// Opens a model or an exported executable, and times it on the feed, with random values for the inputs that this
/// lacks. Gives JSON on latency, throughput, start-up and memory, with the fields that docs/tools.md lists.
std::string benchmark(const std::filesystem::path& model, const CompileOptions& options = {},
                      const NamedTensors& feed = {}, const BenchmarkOptions& timing = {});

/// Floating-point elements are uniform from `low` to `high`. Integers are 0 or 1, which are valid as indices, token
/// numbers and masks. A generator's state gives the same elements on every machine.
Tensor randomTensor(DataType type, const Shape& shape, std::mt19937_64& generator, double low = 0, double high = 1);

/// The feed, and random tensors for the engine's other inputs. Those take `shapes`, or else its example shapes with the
/// sizes that they share with the others.
NamedTensors completeFeed(const Engine& engine, NamedTensors feed, std::map<std::string, Shape> shapes = {},
                          uint64_t seed = 0);

}  // namespace willow
