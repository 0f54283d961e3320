#include "willow/kernels/direct_conv.hpp"

#include "willow/kernels/copy.hpp"

namespace willow::kernels {
namespace {

constexpr int64_t kLineFloats = 16;
constexpr int64_t kFloatsInIndex = sizeof(int64_t) / sizeof(float);

bool hasDensePixels(const Window& window, const Pictures& pictures) {
  return (window.channels == 1 || pictures.channelStride == 1) && pictures.xStride == window.channels;
}

}  // namespace

DirectConv::DirectConv(const Window& window, const Pictures& input, const Packing& packing, int64_t maxPixels)
    : window_(window), packing_(packing), maxPixels_(maxPixels), layout_(input) {
  const auto& [y, x, channels] = window;
  const bool planar = channels > 1 && input.channelStride != 1;
  // A thin panel's sums depend on how the depth falls into runs, so it always gets the runs that it was chosen for.
  if (!y.isPlain() || !x.isPlain() || (packing.thin() && !hasDensePixels(window, input))) {
    const int64_t height = y.reach(std::min(y.outputs, ceilDiv(maxPixels - 1, x.outputs) + 1));
    const int64_t width = x.reach(y.outputs == 1 ? std::min(maxPixels, x.outputs) : x.outputs);
    bandFloats_ = roundUp(checkedMultiply(checkedMultiply(height, width), channels), kLineFloats);
    layout_ = planar && !packing.thin() ? Pictures{nullptr, 0, height * width, width, 1}
                                        : Pictures{nullptr, 0, 1, width * channels, channels};
  }

  runLength_ = hasDensePixels(window, layout_) ? runLength(window) : layout_.channelStride == 1 ? channels : 1;
  for (int64_t k = 0; k < packing.depth(); k += runLength_) {
    const int64_t tap = k / channels;
    runs_.push_back(tap / x.taps * y.dilation * layout_.yStride + tap % x.taps * x.dilation * layout_.xStride +
                    k % channels * layout_.channelStride);
  }
  if (runs_.empty()) runs_ = {0}, runLength_ = 0;
}

int64_t DirectConv::scratchFloats() const {
  return bandFloats_ + roundUp(maxPixels_ * kFloatsInIndex, kLineFloats) + multiplyScratch(packing_, maxPixels_);
}

void DirectConv::stage(const Pictures& input, Range rows, Range columns, float* band) const {
  const auto& [y, x, channels] = window_;
  float zero = 0;
  const Plane zeros{&zero, 0, 0};
  // Where both sides are dense, a span of pixels is one row.
  const bool dense = hasDensePixels(window_, input) && hasDensePixels(window_, layout_);
  for (int64_t row = 0; row < rows.size(); ++row) {
    const int64_t sourceRow = y.source(rows.begin + row);
    for (int64_t column = columns.begin, count = 0; column < columns.end; column += count) {
      const int64_t sourceColumn = sourceRow < 0 ? -1 : x.source(column);
      const int64_t interior = column >= x.before && x.repeat == 1 ? x.before + x.size - column : 0;
      count = sourceRow < 0 ? columns.size() : std::clamp<int64_t>(interior, 1, columns.end - column);
      const Plane to{band + row * layout_.yStride + (column - columns.begin) * layout_.xStride, layout_.xStride,
                     layout_.channelStride};
      const Plane from = sourceColumn < 0 ? zeros
                                          : Plane{const_cast<float*>(input.at(0, sourceRow, sourceColumn)),
                                                  input.xStride, channels == 1 ? 1 : input.channelStride};
      copy(packing_.isa(), from, to, 1, dense ? 1 : count, dense ? count * channels : channels);
    }
  }
}

std::pair<const float*, int64_t> DirectConv::prepare(const Pictures& input, Range pixels, float* band) const {
  const auto& [y, x, channels] = window_;
  const int64_t firstRow = pixels.begin / x.outputs, lastRow = (pixels.end - 1) / x.outputs;
  if (bandFloats_ == 0) return {input.at(0, firstRow * y.stride, 0), 0};
  // A picture of one row is a signal, which may be very long.
  const Range stretch = y.outputs == 1 ? pixels : Range{0, x.outputs};
  const Range rows{firstRow * y.stride, firstRow * y.stride + y.reach(lastRow - firstRow + 1)};
  const Range columns{stretch.begin * x.stride, stretch.begin * x.stride + x.reach(stretch.size())};
  const bool isInside =
      y.isPlain() && rows.size() == 1 && x.repeat == 1 && columns.begin >= x.before && columns.end <= x.before + x.size;
  if (isInside && input.xStride == layout_.xStride && input.channelStride == layout_.channelStride)
    return {input.at(0, rows.begin, columns.begin - x.before), stretch.begin};
  stage(input, rows, columns, band);
  return {band, stretch.begin};
}

void DirectConv::run(const Pictures& input, const float* weights, Range pixels, Range panels, Sink sink,
                     float* scratch) const {
  const auto& [y, x, channels] = window_;
  const auto [origin, firstColumn] = prepare(input, pixels, scratch);
  auto* starts = reinterpret_cast<int64_t*>(scratch + bandFloats_);
  for (int64_t i = 0, row = 0, column = pixels.begin % x.outputs; i < pixels.size(); ++i) {
    starts[i] = row * y.stride * layout_.yStride + (column - firstColumn) * x.stride * layout_.xStride;
    if (++column == x.outputs) column = 0, ++row;
  }
  sink.shift(pixels.begin, 0);
  multiply(packing_, {origin, pixels.size(), 0, runLength_, starts, runs_}, weights, panels, sink,
           scratch + bandFloats_ + roundUp(maxPixels_ * kFloatsInIndex, kLineFloats));
}

}  // namespace willow::kernels
