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

  struct Sizes {
    int64_t queries, keys, depth, valueDepth;
  };

  /// Only the strides of `layout` are used. With `zeroNaNs`, probabilities that are NaN count as 0.
  Attention(Isa isa, const Sizes& sizes, const Operands& layout, bool masked, float scale, bool zeroNaNs);

  int64_t scratchFloats() const;
  void run(const Operands& operands, Range queries, float* scratch) const;

 private:
  /// Where the packed values, the scores and the products' own scratch start, in floats. The packed keys come first.
  int64_t valuesStart() const { return packsKeys_ ? keys_.floats() : 0; }
  int64_t scoresStart() const { return valuesStart() + (packsValues_ ? values_.floats() : 0); }
  int64_t restStart() const { return scoresStart() + bandRows_ * scoreStride(); }
  int64_t scoreStride() const { return roundUp(keys_.columns(), lanesOf(keys_.isa())); }

  /// A few queries read the keys and the values once, where those lie.
  bool packsKeys_, packsValues_;
  int64_t bandRows_;
  Packing keys_;
  Packing values_;
  float scale_;
  bool zeroNaNs_;
  bool scalesKeys_;
  MapProgram scaling_{{Function::Mul, {0, 1}}};
  /// Adds the mask, and scales the scores unless the keys are scaled.
  Epilogue scoring_;
};

}  // namespace willow::kernels
