// The one matrix kernel: rows that are read where they lie, times a matrix that is packed for the registers.
#pragma once

#include <optional>

#include "willow/kernels/sink.hpp"

namespace willow::kernels {

/// Weights that stay as short codes: (code − zero)·scale, with a scale and a zero for each block of depth in a column.
/// For each block, a panel has a row of scales, a row of zeros if there are any, and rows of 32-bit words that
/// each hold consecutive codes.
struct Codes {
  /// Blocks are a multiple of this long.
  static constexpr int64_t kGranule = 8;

  /// 2, 4 or 8. Codes of 2 bits take 4 once packed.
  int64_t bits = 0;
  int64_t block = 0;
  /// Otherwise the middle code stands for 0.
  bool hasZeros = false;

  int64_t packedBits() const { return std::max<int64_t>(bits, 4); }
  int64_t leadingRows() const { return hasZeros ? 2 : 1; }
  int64_t blockRows() const { return leadingRows() + block * packedBits() / 32; }
};

enum class Method : uint8_t {
  /// Panels a few vectors wide, each [depth][width] and padded with zeros to whole vectors.
  Plain,
  /// For a few columns, which would leave most lanes idle: one panel [columns][depth], and vectors along the depth.
  Thin,
  /// The two of balanced.hpp. Their matrices are made from plain ones.
  Paired,
  Halved,
};

/// The vectors of multiply-adds that a core gets through in a cycle, as measured on Zen 5.
constexpr double stepsInCycle(Method method) {
  return method == Method::Halved ? 4 : method == Method::Paired ? 2.5 : 2;
}

/// How a depth × columns matrix is packed.
class Packing {
 public:
  Packing(Isa isa, int64_t depth, int64_t columns, Method method = Method::Plain);
  Packing(Isa isa, int64_t depth, int64_t columns, const Codes& codes);
  /// For a matrix that is read where it lies, with rows that far apart. Its columns must fill whole vectors.
  static Packing unpacked(Isa isa, int64_t depth, int64_t columns, int64_t rowStride);

  /// Whether thin packing is the faster, for rows that are contiguous in runs of `run` elements.
  static bool favorsThin(Isa isa, int64_t depth, int64_t run, int64_t columns);

  Isa isa() const { return isa_; }
  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  Method method() const { return method_; }
  bool thin() const { return method_ == Method::Thin; }
  bool isBalanced() const { return method_ == Method::Paired || method_ == Method::Halved; }
  const std::optional<Codes>& codes() const { return codes_; }
  int64_t panels() const { return ceilDiv(columns_, panelColumns_); }
  Range columnsOf(int64_t panel) const {
    return {panel * panelColumns_, std::min(columns_, (panel + 1) * panelColumns_)};
  }
  /// The floats in one depth step of a panel.
  int64_t widthOf(int64_t panel) const { return roundUp(columnsOf(panel).size(), lanesOf(isa_)); }
  int64_t strideOf(int64_t panel) const { return rowStride_.value_or(widthOf(panel)); }
  int64_t offsetOf(int64_t panel) const { return panel * panelColumns_ * (rowStride_ ? 1 : rowsFor(depth_)); }
  /// Within a panel.
  int64_t floatsBefore(int64_t step, int64_t panel) const { return rowsFor(step) * strideOf(panel); }
  /// What the whole matrix takes.
  int64_t floats() const;
  /// The rows of a register tile. Blocks of rows are best a multiple of it.
  int64_t tileRows() const;

 private:
  int64_t rowsFor(int64_t steps) const { return codes_ ? ceilDiv(steps, codes_->block) * codes_->blockRows() : steps; }

  Isa isa_;
  int64_t depth_;
  int64_t columns_;
  Method method_;
  int64_t panelColumns_;
  std::optional<Codes> codes_;
  std::optional<int64_t> rowStride_;
};

/// Packs one panel. The depth runs through `images` matrices in turn, as it does through a filter's taps.
void pack(const Packing& packing, const Plane& matrix, int64_t images, int64_t panel, float* packed);

/// The same for the operands of ir::op::DequantizeBlocks, which are dense. `zeros` may be null.
void packCodes(const Packing& packing, const uint8_t* codes, const float* scales, const float* zeros, int64_t panel,
               float* packed);

/// The left operand. Row r starts at `data + r·stride`, or with a stride of 0 at `data + starts[r]`. Its elements
/// lie in runs of `runLength`, which start that far on: `runs[0]`, `runs[1]`, … So a row can be a convolution's window.
struct LeftRows {
  static constexpr int64_t kOneRun[] = {0};

  const float* data = nullptr;
  int64_t count = 0;
  int64_t stride = 0;
  int64_t runLength = 0;
  const int64_t* starts = nullptr;
  std::span<const int64_t> runs = kOneRun;

  LeftRows part(Range rows) const {
    return {data + rows.begin * stride, rows.size(), stride, runLength, starts ? starts + rows.begin : nullptr, runs};
  }
};

/// The floats of scratch that `multiply` needs for that many rows.
int64_t multiplyScratch(const Packing& packing, int64_t rows);

/// Sends those panels' columns of the product to `sink`, whose row 0 is the first of `left`. Each sum is taken in
/// order of depth, so its bits do not depend on how the work is divided.
void multiply(const Packing& packing, const LeftRows& left, const float* packed, Range panels, const Sink& sink,
              float* scratch);

/// The same with squared differences in place of products, and no bias. Each row is one run, and the packing is plain.
void squaredDistances(const Packing& packing, const LeftRows& left, const float* packed, Range panels, const Sink& sink,
                      float* scratch);

}  // namespace willow::kernels
