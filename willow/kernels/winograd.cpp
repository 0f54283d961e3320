#include "willow/kernels/winograd.hpp"

#include <limits>
#include <utility>

#include "willow/kernels/balanced.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/winograd.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/winograd_transforms-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

/// Rounding reaches all of a tile's outputs at about 2⁻²⁰ of the largest. That is looked into where their sum passes
/// the first of these, and matters where some pixel's outputs are all below the second's share of the largest.
constexpr float kLargeSum = 0x1p14F, kSwampedShare = 0x1p-10F;

/// The parts of a block's scratch, in floats.
struct Scratch {
  /// An odd number of cache lines, so that a tile's points do not compete for one cache set.
  static int64_t oddLines(int64_t floats) { return (ceilDiv(floats, 16) | 1) * 16; }

  Scratch(const Winograd& conv, int64_t tiles)
      : inputRow(conv.packing.isBalanced() ? Slabs(conv.packing).stagedStride() : roundUp(conv.window.channels, 16)),
        inputPoint(oddLines(tiles * inputRow)),
        productRow(conv.packing.widthOf(0)),
        productPoint(oddLines(tiles * productRow)),
        products(kWinogradForms[conv.form].points() * inputPoint),
        zeros(products + kWinogradForms[conv.form].points() * productPoint),
        rest(zeros + inputRow) {}

  int64_t inputRow, inputPoint, productRow, productPoint;
  /// Where the parts after the transformed input start.
  int64_t products, zeros, rest;
};

template <WinogradForm kForm>
class Block {
 public:
  Block(const Winograd& conv, const Pictures& input, const float* weights, const Sink& sink, Range tiles,
        float* scratch)
      : conv_(conv),
        window_(conv.window),
        input_(input),
        weights_(weights),
        sink_(sink),
        tiles_(tiles),
        parts_(conv, tiles.size()),
        scratch_(scratch) {}

  void run(Range panels) const {
    std::fill_n(scratch_ + parts_.zeros, parts_.inputRow, 0.0F);
    forEachTile([&](const Tile& tile) HWY_ATTR { transformInput(tile); });
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      conv_.packing.isBalanced() ? multiplyBalanced(panel, panel == panels.begin) : multiplyPlainly(panel);
      forEachTile([&](const Tile& tile) HWY_ATTR { transformOutput(tile, panel); });
    }
  }

 private:
  static constexpr int kY = kForm.pointsY(), kX = kForm.pointsX(), kOutY = kForm.outputsY, kOutX = kForm.outputsX;
  using Pixels = std::array<std::array<const float*, kX>, kY>;
  using Outputs = Vec[kOutY][kOutX];

  struct Tile {
    /// Within the block.
    int64_t index;
    /// Of its first output.
    int64_t image, y, x;
  };

  LeftRows rowsOf(int point) const {
    return {scratch_ + point * parts_.inputPoint, tiles_.size(), parts_.inputRow, window_.channels};
  }

  Sink productsOf(int point) const {
    return {&plain_, nullptr, {Plane{scratch_ + parts_.products + point * parts_.productPoint, parts_.productRow}}};
  }

  void multiplyPlainly(int64_t panel) const {
    const Packing onePanel(kIsa, window_.channels, conv_.packing.widthOf(panel));
    const float* matrices = weights_ + conv_.transformedPacking().offsetOf(panel);
    for (int point = 0; point < kForm.points(); ++point)
      multiply(onePanel, rowsOf(point), matrices + point * onePanel.floats(), {0, 1}, productsOf(point),
               scratch_ + parts_.rest);
  }

  /// The first panel stages the rows, where they lie.
  void multiplyBalanced(int64_t panel, bool isFirst) const {
    const Slabs slabs(conv_.packing);
    const int64_t floats = slabs.floats(), own = slabs.panelOf(0, panel);
    for (int point = 0; point < kForm.points(); ++point) {
      const float* matrix = weights_ + point * floats;
      float* staged = scratch_ + point * parts_.inputPoint;
      if (isFirst) stageRows(slabs, 0, rowsOf(point), matrix, staged);
      Sink products = productsOf(point);
      products.shift(0, -conv_.packing.columnsOf(panel).begin);
      multiplySlab(slabs, 0, staged, tiles_.size(), matrix, panel, products,
                   point + 1 < kForm.points() ? matrix + floats + own : weights_ + slabs.panelOf(0, panel + 1));
    }
  }

  template <class Body>
  void forEachTile(const Body& body) const {
    const int64_t across = tilesAlong(window_.x, kOutX), inImage = tiles_.begin % conv_.tilesPerImage();
    Tile tile{0, tiles_.begin / conv_.tilesPerImage(), startOf(inImage / across, window_.y, kOutY),
              startOf(inImage % across, window_.x, kOutX)};
    // Returns whether it has gone round to the axis's start.
    const auto advance = [](int64_t& start, const WindowAxis& axis, int64_t outputs) {
      if (axis.dilation == 1 || (start + 1) % axis.dilation == 0) start += (outputs - 1) * axis.dilation;
      if (++start >= axis.outputs) start = 0;
      return start == 0;
    };
    for (; tile.index < tiles_.size(); ++tile.index) {
      body(tile);
      if (advance(tile.x, window_.x, kOutX) && advance(tile.y, window_.y, kOutY)) ++tile.image;
    }
  }

  static int64_t startOf(int64_t tile, const WindowAxis& axis, int64_t outputs) {
    return tile / axis.dilation * outputs * axis.dilation + tile % axis.dilation;
  }

  /// How many of a tile's outputs there are, from that start on.
  static int64_t insideFrom(int64_t start, const WindowAxis& axis, int64_t outputs) {
    return start + (outputs - 1) * axis.dilation < axis.outputs ? outputs
                                                                : ceilDiv(axis.outputs - start, axis.dilation);
  }

  /// Padding and the prologue cost no copy: they only choose which pixel each of these points to.
  HWY_INLINE Pixels pixelsOf(const Tile& tile) const {
    int64_t columns[kX];
    for (int j = 0; j < kX; ++j) columns[j] = window_.x.source(tile.x + j * window_.x.dilation);
    Pixels pixels;
    for (int i = 0; i < kY; ++i) {
      const int64_t row = window_.y.source(tile.y + i * window_.y.dilation);
      WILLOW_UNROLL for (int j = 0; j < kX; ++j) {
        pixels[i][j] = (row | columns[j]) < 0 ? scratch_ + parts_.zeros : input_.at(tile.image, row, columns[j]);
      }
    }
    return pixels;
  }

  void transformInput(const Tile& tile) const {
    const Pixels pixels = pixelsOf(tile);
    const int64_t channels = window_.channels, pointStride = parts_.inputPoint;
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      const FirstLanes lanes(channels - channel);
      Vec half[kX][kY];
      WILLOW_UNROLL for (int j = 0; j < kX; ++j) {
        Vec column[kY];
        WILLOW_UNROLL for (int i = 0; i < kY; ++i) column[i] = lanes.load(pixels[i][j] + channel);
        Transforms<kY>::input(column, half[j]);
      }
      float* target = scratch_ + tile.index * parts_.inputRow + channel;
      WILLOW_UNROLL for (int i = 0; i < kY; ++i) {
        Vec row[kX], transformed[kX];
        WILLOW_UNROLL for (int j = 0; j < kX; ++j) row[j] = half[j][i];
        Transforms<kX>::input(row, transformed);
        WILLOW_UNROLL for (int j = 0; j < kX; ++j, target += pointStride) store(transformed[j], target);
      }
    }
  }

  /// Returns whether the outputs are finite, and of a moderate size.
  HWY_INLINE bool combineProducts(const float* products, Outputs& outputs) const {
    const int64_t pointStride = parts_.productPoint;
    Vec half[kY][kOutX];
    WILLOW_UNROLL for (int i = 0; i < kY; ++i) {
      Vec row[kX];
      WILLOW_UNROLL for (int j = 0; j < kX; ++j, products += pointStride) row[j] = load(products);
      Transforms<kX>::output(row, half[i]);
    }
    Vec total = zeros();
    WILLOW_UNROLL for (int j = 0; j < kOutX; ++j) {
      Vec column[kY], results[kOutY], sum = zeros();
      WILLOW_UNROLL for (int i = 0; i < kY; ++i) column[i] = half[i][j];
      Transforms<kY>::output(column, results);
      WILLOW_UNROLL for (int i = 0; i < kOutY; ++i) {
        outputs[i][j] = results[i];
        sum = i == 0 ? results[i] : hn::Add(sum, results[i]);
      }
      total = j == 0 ? sum : hn::Add(total, sum);
    }
    return hn::AllTrue(kFloats, hn::Lt(hn::Abs(total), splat(kLargeSum)));
  }

  /// Whether one value, such as a marker for missing data, spoils outputs whose windows it is not in.
  HWY_NOINLINE bool isSwamped(const float* products, int64_t rows, int64_t pixels) const {
    Outputs outputs;
    combineProducts(products, outputs);
    float least = std::numeric_limits<float>::infinity(), most = 0;
    for (int y = 0; y < kOutY; ++y) {
      for (int x = 0; x < kOutX; ++x) {
        if (!hn::AllTrue(kFloats, hn::IsFinite(outputs[y][x]))) return true;
        const float size = hn::GetLane(hn::MaxOfLanes(kFloats, hn::Abs(outputs[y][x])));
        most = std::max(most, size);
        if (y < rows && x < pixels) least = std::min(least, size);
      }
    }
    return least < kSwampedShare * most;
  }

  /// One output vector, by the definition. `offset` is the vector's place in its panel.
  HWY_NOINLINE Vec convolveDirectly(const Tile& tile, int y, int x, int64_t panel, int64_t offset) const {
    const Pixels pixels = pixelsOf(tile);
    const int64_t width = conv_.packing.widthOf(panel);
    const float* weights = weights_ + conv_.transformedFloats() + conv_.directPacking().offsetOf(panel) + offset;
    Vec sum = zeros();
    for (int tap = 0; tap < kForm.tapsY * kForm.tapsX; ++tap) {
      const float* pixel = pixels[y + tap / kForm.tapsX][x + tap % kForm.tapsX];
      for (int64_t c = 0; c < window_.channels; ++c, weights += width)
        sum = hn::MulAdd(splat(pixel[c]), load(weights), sum);
    }
    return sum;
  }

  void transformOutput(const Tile& tile, int64_t panel) const {
    const Range columns = conv_.packing.columnsOf(panel);
    const int64_t width = window_.x.outputs, pixel = tile.y * width + tile.x;
    const int64_t rowsInside = insideFrom(tile.y, window_.y, kOutY),
                  pixelsInside = insideFrom(tile.x, window_.x, kOutX);
    const int64_t yStep = window_.y.dilation * width, xStep = window_.x.dilation;
    const Plane output = sink_.output().at(pixel, columns.begin, tile.image);
    const Plane residual = sink_.residual().at(pixel, columns.begin, tile.image);
    const Vec low = splat(sink_.epilogue->low), high = splat(sink_.epilogue->high);

    for (int64_t offset = 0; offset < columns.size(); offset += kLanes) {
      const FirstLanes lanes(columns.size() - offset);
      Outputs outputs;
      const float* products = scratch_ + parts_.products + tile.index * parts_.productRow + offset;
      const bool isModerate = combineProducts(products, outputs);
      const Vec bias = lanes.load(sink_.bias + columns.begin + offset);
      const auto emit = [&](Vec sum, int64_t y, int64_t x) WILLOW_INLINE_LAMBDA {
        sum = hn::Add(sum, bias);
        if (residual.data) sum = hn::Add(sum, lanes.load(residual.floats(y * yStep + x * xStep) + offset));
        lanes.store(clampKeepingNan(sum, low, high), output.floats(y * yStep + x * xStep) + offset);
      };
      if (HWY_LIKELY(isModerate) || !isSwamped(products, rowsInside, pixelsInside)) {
        WILLOW_UNROLL for (int y = 0; y < kOutY; ++y) {
          WILLOW_UNROLL for (int x = 0; x < kOutX; ++x) {
            if (y < rowsInside && x < pixelsInside) emit(outputs[y][x], y, x);
          }
        }
        continue;
      }
      for (int y = 0; y < rowsInside; ++y) {
        for (int x = 0; x < pixelsInside; ++x) emit(convolveDirectly(tile, y, x, panel, offset), y, x);
      }
    }
    if (!sink_.epilogue->program.empty()) finish(tile, rowsInside, pixelsInside, columns);
  }

  /// Runs the epilogue's program. Tiles that lie side by side wait for the last of them, and go together.
  void finish(const Tile& tile, int64_t rows, int64_t pixels, Range columns) const {
    const int64_t width = window_.x.outputs;
    const bool adjoins = window_.x.dilation == 1;
    if (adjoins && tile.x + kOutX < width && tile.index + 1 < tiles_.size()) return;
    const int64_t left = adjoins ? std::max<int64_t>(tile.x - tile.index * kOutX, 0) : tile.x;
    Sink row = sink_;
    row.shift(tile.y * width + left, 0, tile.image);
    for (Plane& plane : row.planes) {
      plane.imageStride = plane.rowStride * window_.y.dilation * width;
      plane.rowStride *= window_.x.dilation;
    }
    for (int64_t y = 0; y < rows; ++y) row.finish(kIsa, {0, tile.x - left + pixels}, columns, y);
  }

  const Winograd& conv_;
  const Window& window_;
  const Pictures input_;
  const float* weights_;
  const Sink& sink_;
  const Range tiles_;
  const Scratch parts_;
  const Epilogue plain_;
  float* scratch_;
};

template <WinogradForm kForm>
void transformPanel(const Winograd& conv, int64_t panel, float* weights) {
  constexpr int kTaps = kForm.tapsY * kForm.tapsX;
  const float* direct = weights + conv.transformedPacking().floats() + conv.directPacking().offsetOf(panel);
  float* transformed = weights + conv.transformedPacking().offsetOf(panel);
  const int64_t floats = conv.window.channels * conv.packing.widthOf(panel);
  for (int point = 0; point < kForm.points(); ++point, transformed += floats) {
    float factors[kTaps];
    for (int tap = 0; tap < kTaps; ++tap) {
      factors[tap] = static_cast<float>(
          Transforms<kForm.pointsY()>::weightFactor(point / kForm.pointsX(), tap / kForm.tapsX, kForm.tapsY) *
          Transforms<kForm.pointsX()>::weightFactor(point % kForm.pointsX(), tap % kForm.tapsX, kForm.tapsX));
    }
    for (int64_t i = 0; i < floats; i += kLanes) {
      Vec sum = zeros();
      WILLOW_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
        sum = hn::MulAdd(splat(factors[tap]), load(direct + tap * floats + i), sum);
      }
      store(sum, transformed + i);
    }
  }
}

/// Calls `body` with that form as its template argument.
template <class Body, int kIndex = 0>
void withForm(int form, const Body& body) {
  if (form == kIndex) return body.template operator()<kWinogradForms[kIndex]>();
  if constexpr (kIndex + 1 < std::size(kWinogradForms)) withForm<Body, kIndex + 1>(form, body);
}

}  // namespace

int64_t scratchOf(const Winograd& conv, int64_t tiles) {
  return Scratch(conv, tiles).rest + (conv.packing.isBalanced() ? 0 : multiplyScratch(conv.packing, tiles));
}

void transformWeightsOf(const Winograd& conv, int64_t panel, float* weights) {
  withForm(conv.form, [&]<WinogradForm kForm>() HWY_ATTR { transformPanel<kForm>(conv, panel, weights); });
}

void runBlock(const Winograd& conv, const Pictures& input, const float* weights, Range tiles, Range panels,
              const Sink& sink, float* scratch) {
  withForm(conv.form, [&]<WinogradForm kForm>()
                          HWY_ATTR { Block<kForm>(conv, input, weights, sink, tiles, scratch).run(panels); });
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

Packing Winograd::transformedPacking() const {
  return {packing.isa(), kWinogradForms[form].points() * packing.depth(), packing.columns()};
}

int64_t Winograd::transformedFloats() const { return kWinogradForms[form].points() * packing.floats(); }

Packing Winograd::directPacking() const {
  return {packing.isa(), packing.depth() * kWinogradForms[form].tapsY * kWinogradForms[form].tapsX, packing.columns()};
}

int64_t Winograd::tilesPerImage() const {
  return tilesAlong(window.y, kWinogradForms[form].outputsY) * tilesAlong(window.x, kWinogradForms[form].outputsX);
}

int64_t Winograd::scratchFloats(int64_t tiles) const { return WILLOW_DISPATCH(packing.isa(), scratchOf)(*this, tiles); }

void Winograd::transformWeights(int64_t panel, float* weights) const {
  WILLOW_DISPATCH(packing.isa(), transformWeightsOf)(*this, panel, weights);
}

void Winograd::run(const Pictures& input, const float* weights, Range tiles, Range panels, const Sink& sink,
                   float* scratch) const {
  WILLOW_DISPATCH(packing.isa(), runBlock)(*this, input, weights, tiles, panels, sink, scratch);
}

}  // namespace willow::kernels
#endif
