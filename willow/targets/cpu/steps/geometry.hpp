// Pictures and windows, from a step's attributes and views. One spatial axis is taken as a picture of one row.
#pragma once

#include "willow/ir/attributes.hpp"
#include "willow/kernels/window.hpp"
#include "willow/runtime/dim_values.hpp"
#include "willow/targets/cpu/steps/loops.hpp"

namespace willow::cpu {

kernels::Window poolWindow(const ir::Attributes& attributes, runtime::DimValues& values, const Extents& input,
                           const Extents& output);
/// For one group.
kernels::Window convWindow(const ir::Attributes& attributes, runtime::DimValues& values, const Extents& input,
                           const Extents& output);

/// These have no data yet.
kernels::Pictures picturesOf(const View& view);
/// A row for each pixel, and a column for each channel. The view's spatial axes must merge.
Plane pixelPlaneOf(const View& view);

/// The pictures from that image on, in `data`.
inline kernels::Pictures withData(kernels::Pictures pictures, const void* data, int64_t image = 0) {
  pictures.data = static_cast<const float*>(data) + image * pictures.imageStride;
  return pictures;
}

}  // namespace willow::cpu
