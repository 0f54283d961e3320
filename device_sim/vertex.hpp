// Running one codelet on one tile's bytes.
#pragma once

#include <vector>

#include "willow/device_sim/tile_memory.hpp"

namespace willow::sim {

/// The host's working memory for one vertex at a time. It is no part of the simulated machine.
class Workbench {
 public:
  void clear() { used_ = 0; }
  template <class T>
  T* take(int64_t count) {
    if (used_ == blocks_.size()) blocks_.emplace_back();
    std::vector<int64_t>& block = blocks_[used_++];
    if (const size_t needed = ceilDiv(count * sizeof(T), sizeof(int64_t)); block.size() < needed) block.resize(needed);
    return reinterpret_cast<T*>(block.data());
  }

 private:
  std::vector<std::vector<int64_t>> blocks_;
  size_t used_ = 0;
};

/// A codelet's only way to its tile. It hands out dense copies, or the bytes themselves where those are dense already.
class Vertex {
 public:
  Vertex(const CallT& call, std::span<const Access> patterns, Tile tile, std::span<const int> addresses,
         Workbench& bench)
      : call_(call), patterns_(patterns), tile_(tile), addresses_(addresses), bench_(bench) {}

  void run();

  const CallT& call() const { return call_; }
  int64_t parameter(size_t index) const { return call_.parameters.at(index); }
  size_t inputs() const { return call_.patterns.size() - 1; }
  const OperandShape& shape(size_t operand) const { return patternOf(operand).shape; }
  const Extents& outputSizes() const { return shape(inputs()).sizes; }
  int64_t outputCount() const { return elementCount(spanOf(outputSizes())); }
  Workbench& bench() const { return bench_; }

  /// An operand in row-major order, broadcast to `sizes`: in its own type, as floats, or as integers.
  const std::byte* bytes(size_t operand, const Extents& sizes) const;
  const float* floats(size_t operand, const Extents& sizes) const;
  const float* floats(size_t operand) const { return floats(operand, shape(operand).sizes); }
  const int64_t* integers(size_t operand, const Extents& sizes) const;

  std::byte* output() const;
  /// For the codelets whose output can only be float32.
  float* floatOutput() const;

 private:
  const Access& patternOf(size_t operand) const { return patterns_[call_.patterns.at(operand)]; }

  const CallT& call_;
  std::span<const Access> patterns_;
  Tile tile_;
  std::span<const int> addresses_;
  Workbench& bench_;
};

}  // namespace willow::sim
