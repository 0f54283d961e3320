// The one place that calls oneDNN, for what Willow has no kernel of its own: convolution over three spatial axes.
#pragma once

#include <memory>

#include "willow/kernels/isa.hpp"
#include "willow/kernels/plane.hpp"
#include "willow/support/extents.hpp"

namespace willow::kernels {

struct VolumeConvShape {
  /// Without the batch: [channels, depth, height, width]. In memory the channels come last, and all is dense.
  Extents input, output;
  /// [filters, channels / groups, depth, height, width], dense in that order.
  Extents weights;
  Extents strides, dilations, before;
  int64_t groups = 1;
};

/// Some output slices of one sample, as a serial kernel: oneDNN is held to the calling thread. It picks its own
/// instruction set.
class VolumeConv {
 public:
  VolumeConv(const VolumeConvShape& shape, Range slices);
  ~VolumeConv();
  VolumeConv(VolumeConv&&) noexcept;

  int64_t packedBytes() const;
  int64_t scratchBytes() const;
  /// Whether the two read the same packed weights.
  bool packsLike(const VolumeConv& other) const;

  void pack(const float* weights, void* packed) const;
  /// `input` and `output` are the whole sample's.
  void run(const float* input, const void* packed, const float* bias, float* output, void* scratch) const;

 private:
  struct Primitive;
  std::unique_ptr<Primitive> primitive_;
};

}  // namespace willow::kernels
