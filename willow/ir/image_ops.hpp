// Core ops that read images between their pixels, pool regions of them, or undo a window.
#pragma once

#include "willow/ir/ops.hpp"

namespace willow::ir {

enum class Filter { Nearest, Linear, Cubic };
/// What lies beyond an image. The mirrors stand on the middles of the outermost pixels, or on their outer edges.
enum class Beyond { Zeros, Border, MirrorAtMiddles, MirrorAtEdges };

namespace key {
inline constexpr Key<bool> antialias{"antialias"};
inline constexpr Key<Beyond> beyond{"beyond"};
inline constexpr Key<bool> columnMajor{"columnMajor"};
inline constexpr Key<double> cubicSlope{"cubicSlope"};
inline constexpr Key<bool> excludeOutside{"excludeOutside"};
inline constexpr Key<double> extrapolation{"extrapolation"};
inline constexpr Key<Filter> filter{"filter"};
inline constexpr Key<bool> halfPixel{"halfPixel"};
inline constexpr Key<int64_t> samplesPerBin{"samplesPerBin"};
}  // namespace key

namespace op {

/// (x[outer,n,inner], optional span[2]) {shape, scales, interpolation, coordinates, rounding, filter, cubicSlope,
/// antialias, excludeOutside, extrapolation}: Resize along axis 1, through a filter. A span takes the place of
/// `coordinates`: it says where the first and last results lie, from 0 to 1. Any beyond that are `extrapolation`.
extern const Op ResizeAxis;
/// (uint8 x[N,H,W,C]) {shape}: the float32 planes [N,C,shape…], as a linear Resize with half-pixel centres gives them,
/// and rounded to whole numbers.
extern const Op ScalePixels;
/// (x[N,C,…], coordinates[N,P] for each spatial axis) {filter, beyond}: [N,C,P]. Coordinates count pixels.
extern const Op SampleAt;
/// (x[N,C,H,W], boxes[R,4], images[R]) {window, scale, samplesPerBin, halfPixel, reduction}: [R,C,window…], the Mean or
/// Max of samples in each bin of a box. Boxes are left, top, right and bottom. With 0 samples, there is one per pixel.
extern const Op RoiAlign;
/// (x, boxes, images) {window, scale}: the same with the maximum of whole pixels, which is 0 where a bin has none.
extern const Op RoiPool;
/// As MaxPool, and {columnMajor}: the int64 position in x of each first maximum, or −1 in a window of padding alone.
extern const Op MaxPoolIndices;
/// (columns[N,C·taps,windows]) {shape, window, strides, dilations, before, after}: [N,C,shape…], in which each pixel is
/// the sum of the taps that fall on it.
extern const Op SumWindows;

}  // namespace op

/// Throws unless the operand has exactly that shape.
void requireShape(const Operands& in, size_t index, const Dims& shape);

std::vector<const Op*> imageOps();

}  // namespace willow::ir
