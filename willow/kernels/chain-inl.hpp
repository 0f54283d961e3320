// The interpreter of elementwise chains, for registers of any one type.
#if defined(WILLOW_KERNELS_CHAIN_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WILLOW_KERNELS_CHAIN_INL
#undef WILLOW_KERNELS_CHAIN_INL
#else
#define WILLOW_KERNELS_CHAIN_INL
#endif

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "willow/kernels/map.hpp"
#include "willow/kernels/simd-inl.hpp"
#include "willow/support/extents.hpp"
#include "willow/support/visit_type.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {

/// Loops take this many elements at a time: one vector or more.
template <class Lane>
inline constexpr int kGroupOf = std::max<int>(kLanes, hn::MaxLanes(hn::ScalableTag<Lane>()));

/// A loop that does much for each line keeps too few of them on their way from memory.
HWY_INLINE void fetchAhead(const void* data) {
  constexpr int64_t kAheadBytes = 4096;
  __builtin_prefetch(static_cast<const std::byte*>(data) + kAheadBytes);
}

/// One operand of a block, in the registers' type and with unit stride.
template <class Lane>
struct Rows {
  Lane* data;
  int64_t stride;
  /// Zero where each row is a group of equal elements that stand for all its columns, and all ones otherwise.
  int64_t columnMask;
};

template <class Lane>
using RowLoop = void (*)(const Rows<Lane>& a, const Rows<Lane>& b, const Rows<Lane>& c, const Rows<Lane>& result,
                         int64_t rows, int64_t columns);

/// The same for the last instruction, with its store to an output of another type and unit column stride.
template <class Lane>
using StoringLoop = void (*)(Rows<Lane> a, Rows<Lane> b, Rows<Lane> c, Plane output, int64_t rows, int64_t columns);

/// The types that have instructions of their own for becoming floats.
template <class T>
inline constexpr bool kWidens = (std::is_same_v<T, float16_t> && kIsa != Isa::Baseline) ||
                                std::is_same_v<T, bfloat16_t> || std::is_same_v<T, uint8_t>;

template <class T>
HWY_INLINE Vec loadWidened(const T* from) {
  if constexpr (std::is_same_v<T, uint8_t>) {
    const auto bytes = hn::LoadU(hn::Rebind<T, Floats>(), from);
    return hn::ConvertTo(kFloats, hn::PromoteTo(hn::Rebind<int32_t, Floats>(), bytes));
  } else {
    using Half = std::conditional_t<std::is_same_v<T, float16_t>, hwy::float16_t, hwy::bfloat16_t>;
    return hn::PromoteTo(kFloats, hn::LoadU(hn::Rebind<Half, Floats>(), reinterpret_cast<const Half*>(from)));
  }
}

// NOLINTBEGIN(bugprone-signed-char-misuse): int8 holds numbers
/// Converts `count` elements between two types, a vector at a time where the compiler can.
template <class From, class To>
void convert(const From* from, int64_t fromStride, To* to, int64_t toStride, int64_t count) {
  int64_t i = 0;
  if constexpr (std::is_same_v<To, float> && kWidens<From>) {
    for (; fromStride == 1 && toStride == 1 && i + kLanes <= count; i += kLanes) store(loadWidened(from + i), to + i);
  } else if (fromStride == 1 && toStride == 1) {
    for (; i + kLanes <= count; i += kLanes) {
      To converted[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) converted[lane] = static_cast<To>(from[i + lane]);
      std::copy_n(converted, kLanes, to + i);
    }
  }
  for (; i < count; ++i) to[i * toStride] = static_cast<To>(from[i * fromStride]);
}
// NOLINTEND(bugprone-signed-char-misuse)

/// `Domain` has the type `Lane`, `loopOf(function)`, `storingLoopOf(function, type)`, which may give null, and
/// `store(from, to, stride, count)` for each output type.
template <class Domain>
class Chain {
 public:
  static void run(const MapProgram& program, std::span<const Plane> inputs, const Plane& output, int64_t rows,
                  int64_t columns) {
    if (rows == 0 || columns == 0) return;
    // Rows that follow one another in every operand are one row, which wastes no lanes at their ends.
    const auto runsOn = [&](const Plane& plane) { return plane.rowStride == columns * plane.columnStride; };
    if (runsOn(output) && std::ranges::all_of(inputs, runsOn)) columns *= std::exchange(rows, 1);

    alignas(64) Lane space[kSpace];
    const auto isScalar = [](const Plane& plane) { return plane.rowStride == 0 && plane.columnStride == 0; };
    // Scalars are staged once. What is left of the space goes to the other temporaries.
    Block operands[kMaxMapInputs + kMaxMapInstructions];
    Lane* next = space;
    const StoringLoop<Lane> storingLoop =
        output.columnStride == 1 ? Domain::storingLoopOf(program.back().function, output.type) : nullptr;
    int temporaries = static_cast<int>(program.size()) - (isDirect(output) || storingLoop ? 1 : 0);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (isScalar(inputs[i])) {
        operands[i] = stage(inputs[i], {next, 0, 0}, 1, 1);
        next += kGroup;
      } else if (!isDirect(inputs[i])) {
        ++temporaries;
      }
    }
    const int64_t blockSize = static_cast<int>(space + kSpace - next) / std::max(temporaries, 1) / kGroup * kGroup;
    const int64_t blockColumns = std::min(roundUp(columns, kGroup), blockSize), blockRows = blockSize / blockColumns;

    const bool onlyWidens =
        std::ranges::count(program, Function::Copy, &Instruction::function) == std::ssize(program) &&
        inputs.size() == 1 && isDirect(output) && !isDirect(inputs[0]) && inputs[0].rowStride != 0 &&
        inputs[0].columnStride != 0;
    for (int64_t row = 0; row < rows; row += blockRows) {
      for (int64_t column = 0; column < columns; column += blockColumns) {
        const int64_t height = std::min(blockRows, rows - row), width = std::min(blockColumns, columns - column);
        const Plane target = output.at(row, column);
        if (onlyWidens) {
          stage(inputs[0].at(row, column), blockOf(target), height, width);
          continue;
        }
        Block temporary{next, blockColumns, -1};
        for (size_t i = 0; i < inputs.size(); ++i) {
          if (isScalar(inputs[i])) continue;
          operands[i] = stage(inputs[i].at(row, column), temporary, height, width);
          if (!isDirect(inputs[i])) temporary.data += blockSize;
        }
        Block* result = operands + inputs.size();
        for (const Instruction& instruction : program) {
          const bool isLast = &instruction == &program.back();
          const auto [a, b, c] = instruction.operands;
          if (isLast && storingLoop) {
            storingLoop(operands[a], operands[b], operands[c], target, height, width);
            break;
          }
          *result = isLast && isDirect(output) ? blockOf(target) : temporary;
          Domain::loopOf(instruction.function)(operands[a], operands[b], operands[c], *result++, height, width);
          temporary.data += blockSize;
        }
        if (!isDirect(output) && !storingLoop) unstage(result[-1], target, height, width);
      }
    }
  }

 private:
  using Lane = typename Domain::Lane;
  using Block = Rows<Lane>;

  static constexpr int kGroup = kGroupOf<Lane>;
  /// What a block's temporaries share: half of the smallest level-1 cache in use.
  static constexpr int64_t kSpace = (16 << 10) / sizeof(Lane);

  static bool isDirect(const Plane& plane) { return plane.type == dataTypeOf<Lane> && plane.columnStride == 1; }
  static Block blockOf(const Plane& plane) { return {static_cast<Lane*>(plane.data), plane.rowStride, -1}; }

  /// Gives a block of an input the form that loops read, in `temporary` unless it has that form already.
  static Block stage(const Plane& plane, const Block& temporary, int64_t rows, int64_t columns) {
    if (isDirect(plane)) return blockOf(plane);
    const bool oneColumn = plane.columnStride == 0;
    const Block staged{temporary.data,
                       plane.rowStride == 0 ? 0
                       : oneColumn          ? kGroup
                                            : temporary.stride,
                       oneColumn ? 0 : -1};
    visitType(plane.type, [&]<class T>(T) HWY_ATTR {
      using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
      for (int64_t row = 0; row < (plane.rowStride == 0 ? 1 : rows); ++row) {
        const Stored* from = static_cast<const Stored*>(plane.data) + row * plane.rowStride;
        Lane* to = staged.data + row * staged.stride;
        if (oneColumn) {
          constexpr hn::ScalableTag<Lane> kTag;
          const auto repeated = hn::Set(kTag, static_cast<Lane>(*from));
          for (size_t i = 0; i < kGroup; i += hn::MaxLanes(kTag)) hn::StoreU(repeated, kTag, to + i);
        } else {
          convert(from, plane.columnStride, to, 1, columns);
        }
      }
    });
    return staged;
  }

  static void unstage(const Block& result, const Plane& plane, int64_t rows, int64_t columns) {
    visitType(plane.type, [&]<class T>(T) HWY_ATTR {
      for (int64_t row = 0; row < rows; ++row)
        Domain::store(result.data + row * result.stride, static_cast<T*>(plane.data) + row * plane.rowStride,
                      plane.columnStride, columns);
    });
  }
};

/// Truncates and saturates, with 0 for NaN.
template <class T>
T saturatedTo(double value) {
  using Limits = std::numeric_limits<T>;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return std::isnan(value) ? 0 : static_cast<T>(std::max(value, static_cast<double>(Limits::min())));
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
