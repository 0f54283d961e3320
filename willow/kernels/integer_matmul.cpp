#include "willow/kernels/integer_matmul.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/integer_matmul.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<int32_t> kWords;
using Words = hn::Vec<decltype(kWords)>;
constexpr int kPanelColumns = IntegerPacking::panelColumns(kIsa);
constexpr int kPanelVectors = kPanelColumns / kLanes;

// The multiply step adds to each word of `sums` the products of its four unsigned bytes in `a` and signed ones in `b`.

/// Widens to 16 bits first. x86's own product of bytes would saturate.
struct WideningStep {
  static constexpr int kRows = 4;

  static HWY_INLINE Words apply(Words sums, Words a, Words b) {
    constexpr hn::ScalableTag<int16_t> kHalves;
    const auto x = hn::BitCast(kHalves, a), y = hn::BitCast(kHalves, b), lowByte = hn::Set(kHalves, 0xff);
    Words others = hn::Zero(kWords);
    Words products = hn::ReorderWidenMulAccumulate(kWords, hn::And(x, lowByte), hn::ShiftRight<8>(hn::ShiftLeft<8>(y)),
                                                   hn::Zero(kWords), others);
    products = hn::ReorderWidenMulAccumulate(kWords, hn::And(hn::ShiftRight<8>(x), lowByte), hn::ShiftRight<8>(y),
                                             products, others);
    return inOrder(hn::Add(sums, hn::RearrangeToOddPlusEven(products, others)));
  }
};

#if HWY_TARGET == HWY_AVX3
struct VnniStep {
  static constexpr int kRows = 6;

  // The intrinsic would need all its callers compiled for VNNI.
  static HWY_INLINE Words apply(Words sums, Words a, Words b) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
    return sums;
  }
};
#endif

/// Rows of the left operand as whole words of unsigned bytes.
struct StagedRows {
  int32_t* words;
  int64_t depthWords;
  int32_t zero;
  int32_t sums[IntegerPacking::kStagedRows];
};

void stageRow(const uint8_t* from, uint8_t flip, int64_t depth, StagedRows& staged, int64_t row) {
  constexpr hn::ScalableTag<uint8_t> kBytes;
  constexpr hn::ScalableTag<uint64_t> kSums;
  constexpr int64_t kVectorBytes = hn::MaxLanes(kBytes);
  auto* to = reinterpret_cast<uint8_t*>(staged.words + row * staged.depthWords);
  auto sums = hn::Zero(kSums);
  int64_t k = 0;
  for (; k + kVectorBytes <= depth; k += kVectorBytes) {
    const auto bytes = hn::Xor(hn::LoadU(kBytes, from + k), hn::Set(kBytes, flip));
    hn::StoreU(bytes, kBytes, to + k);
    sums = hn::Add(sums, hn::SumsOf8(bytes));
  }
#if HWY_TARGET == HWY_AVX3
  const auto rest = hn::FirstN(kBytes, depth - k);
  const auto bytes = hn::IfThenElseZero(rest, hn::Xor(hn::MaskedLoad(rest, kBytes, from + k), hn::Set(kBytes, flip)));
  // What this writes past the row is the next row's, or the scratch's last vector.
  hn::StoreU(bytes, kBytes, to + k);
  staged.sums[row] = static_cast<int32_t>(hn::GetLane(hn::SumOfLanes(kSums, hn::Add(sums, hn::SumsOf8(bytes)))));
#else
  uint64_t sum = hn::GetLane(hn::SumOfLanes(kSums, sums));
  for (; k < depth; ++k) sum += to[k] = from[k] ^ flip;
  std::fill(to + depth, to + staged.depthWords * IntegerPacking::kStepsPerWord, 0);
  staged.sums[row] = static_cast<int32_t>(sum);
#endif
}

/// Makes kRows rows of one panel, from staged row `row` on.
template <class Step, int kRows>
void multiplyTile(const StagedRows& staged, int64_t row, const int32_t* panel, const Plane& output, int64_t columns) {
  const int64_t depthWords = staged.depthWords;
  const int32_t* left = staged.words + row * depthWords;
  const int32_t *columnSums = panel + depthWords * kPanelColumns, *columnZeros = columnSums + kPanelColumns;
  // Σ(a − α)(b − β) = Σab − α·Σ(b − β) − β·Σa
  Words sums[kRows][kPanelVectors];
  WILLOW_UNROLL for (int j = 0; j < kPanelVectors; ++j) {
    const Words start = hn::Mul(hn::Set(kWords, -staged.zero), hn::LoadU(kWords, columnSums + j * kLanes));
    const Words zeros = hn::LoadU(kWords, columnZeros + j * kLanes);
    WILLOW_UNROLL for (int i = 0; i < kRows; ++i) {
      sums[i][j] = hn::Sub(start, hn::Mul(zeros, hn::Set(kWords, staged.sums[row + i])));
    }
  }
  for (int64_t k = 0; k < depthWords; ++k, panel += kPanelColumns) {
    Words right[kPanelVectors];
    WILLOW_UNROLL for (int j = 0; j < kPanelVectors; ++j) right[j] = hn::LoadU(kWords, panel + j * kLanes);
    WILLOW_UNROLL for (int i = 0; i < kRows; ++i) {
      const Words a = hn::Set(kWords, left[i * depthWords + k]);
      WILLOW_UNROLL for (int j = 0; j < kPanelVectors; ++j) sums[i][j] = Step::apply(sums[i][j], a, right[j]);
    }
  }
  const bool toFloat = output.type == DataType::FLOAT;
  WILLOW_UNROLL for (int j = 0; j < kPanelVectors; ++j) {
    if (j * kLanes >= columns) break;
    const FirstLanes lanes(columns - j * kLanes);
    WILLOW_UNROLL for (int i = 0; i < kRows; ++i) {
      lanes.store(toFloat ? hn::ConvertTo(kFloats, sums[i][j]) : hn::BitCast(kFloats, sums[i][j]),
                  output.floats(row + i) + j * kLanes);
    }
  }
}

template <class Step>
void multiplyPanel(const StagedRows& staged, int64_t rows, const int32_t* panel, const Plane& output, int64_t columns) {
  int64_t row = 0;
  for (; row + Step::kRows <= rows; row += Step::kRows)
    multiplyTile<Step, Step::kRows>(staged, row, panel, output, columns);
  for (; row + 2 <= rows; row += 2) multiplyTile<Step, 2>(staged, row, panel, output, columns);
  if (row < rows) multiplyTile<Step, 1>(staged, row, panel, output, columns);
}

}  // namespace

void multiplyIntegers(const IntegerPacking& packing, const Plane& a, const void* zero, const int32_t* panels,
                      int64_t rows, int64_t columns, const Sink& sink, int32_t* scratch) {
  auto* multiply = multiplyPanel<WideningStep>;
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512vnni")) multiply = multiplyPanel<VnniStep>;
#endif
  // Flipping the top bit of a signed byte adds 128, and its zero point moves with it.
  const uint8_t flip = a.type == DataType::INT8 ? 0x80 : 0;
  StagedRows staged{scratch, packing.depthWords(), *static_cast<const uint8_t*>(zero) ^ flip, {}};
  for (int64_t first = 0; first < rows; first += IntegerPacking::kStagedRows) {
    const int64_t count = std::min(IntegerPacking::kStagedRows, rows - first);
    for (int64_t row = 0; row < count; ++row)
      stageRow(static_cast<const uint8_t*>(a.at(first + row, 0).data), flip, packing.depth, staged, row);
    const int32_t* panel = panels;
    for (int64_t column = 0; column < columns; column += kPanelColumns, panel += packing.panelWords())
      multiply(staged, count, panel, sink.output().at(first, column), columns - column);
    sink.finish(kIsa, {first, first + count}, {0, columns});
  }
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void packIntegers(const IntegerPacking& packing, const Plane& b, const Plane& zeros, int64_t columns, int32_t* panel) {
  constexpr int64_t kSteps = IntegerPacking::kStepsPerWord;
  const int64_t width = IntegerPacking::panelColumns(packing.isa);
  const auto signedAt = [flip = b.type == DataType::UINT8 ? 0x80 : 0](const Plane& plane, int64_t row, int64_t column) {
    return static_cast<int8_t>(*static_cast<const uint8_t*>(plane.at(row, column).data) ^ flip);
  };
  std::fill_n(panel, packing.panelWords(), 0);
  int32_t* trailer = panel + packing.depthWords() * width;
  for (int64_t column = 0; column < columns; ++column) {
    const int64_t zero = int64_t{signedAt(zeros, 0, column)};
    int64_t sum = 0;
    for (int64_t k = 0; k < packing.depth; ++k) {
      const int8_t value = signedAt(b, k, column);
      reinterpret_cast<int8_t*>(panel + k / kSteps * width + column)[k % kSteps] = value;
      sum += value - zero;
    }
    trailer[column] = static_cast<int32_t>(sum);
    trailer[width + column] = static_cast<int32_t>(zero);
  }
}

void multiplyIntegers(const IntegerPacking& packing, const Plane& a, const void* zero, const int32_t* panels,
                      int64_t rows, int64_t columns, const Sink& sink, int32_t* scratch) {
  WILLOW_DISPATCH(packing.isa, multiplyIntegers)(packing, a, zero, panels, rows, columns, sink, scratch);
}

}  // namespace willow::kernels
#endif
