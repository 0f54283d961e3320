// Attention for one head, a band of queries at a time, so that the scores never leave the cache.
#pragma once

#include "willow/kernels/matmul.hpp"

namespace willow::kernels {

class Attention {
 public:
  /// Rows are positions. The queries and the output have unit column stride, and a mask with null data is absent.
  struct Operands {
    Plane queries, keys, values, mask, output;
  };

  /// With `zeroNaNs`, probabilities that are NaN count as 0.
  Attention(Isa isa, int64_t keys, int64_t depth, int64_t valueDepth, float scale, bool masked, bool zeroNaNs);

  int64_t scratchFloats() const;
  void run(const Operands& operands, Range queries, float* scratch) const;

 private:
  Packing keys_;
  Packing values_;
  float scale_;
  bool zeroNaNs_;
  /// Scales the scores, and adds the mask.
  Epilogue scoring_;
};

}  // namespace willow::kernels
