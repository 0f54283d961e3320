#include "willow/kernels/map.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "willow/support/extents.hpp"
#include "willow/support/visit_type.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/map.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace math {
HWY_INLINE Vec MulAdd(Vec a, Vec b, Vec c) { return hn::MulAdd(a, b, c); }
HWY_INLINE Vec Copy(Vec a) { return a; }

/// Within the range of an integer type that floats hold exactly, and 0 for NaN.
template <class T>
HWY_INLINE Vec saturated(Vec x) {
  const Vec low = splat(std::numeric_limits<T>::min()), high = splat(std::numeric_limits<T>::max());
  return hn::IfThenZeroElse(hn::IsNaN(x), hn::Min(high, hn::Max(low, x)));
}

HWY_INLINE Vec Dequantize(Vec x, Vec scale, Vec zero) { return hn::Mul(hn::Sub(x, zero), scale); }
HWY_INLINE Vec inSteps(Vec x, Vec scale, Vec zero) { return hn::Add(hn::Round(hn::Div(x, scale)), zero); }
HWY_INLINE Vec QuantizeInt8(Vec x, Vec scale, Vec zero) { return saturated<int8_t>(inSteps(x, scale, zero)); }
HWY_INLINE Vec QuantizeUint8(Vec x, Vec scale, Vec zero) { return saturated<uint8_t>(inSteps(x, scale, zero)); }
HWY_INLINE Vec QuantizeInt16(Vec x, Vec scale, Vec zero) { return saturated<int16_t>(inSteps(x, scale, zero)); }
HWY_INLINE Vec QuantizeUint16(Vec x, Vec scale, Vec zero) { return saturated<uint16_t>(inSteps(x, scale, zero)); }
}  // namespace math

namespace {

/// The floats that a block's temporaries share: half of the smallest level-1 cache in use.
constexpr int64_t kTemporaryFloats = 4096;

/// One operand of a block, as floats with unit stride.
struct Rows {
  float* data;
  int64_t stride;
  /// Zero where each row is one vector that stands for all its columns, and all ones otherwise.
  int64_t columnMask;
};

using Loop = void (*)(const Rows& a, const Rows& b, const Rows& c, const Rows& result, int64_t rows, int64_t columns);

template <auto function, int kOperands>
void loop(const Rows& a, const Rows& b, const Rows& c, const Rows& result, int64_t rows, int64_t columns) {
  Rows x = a, y = b, z = c, out = result;
  for (; rows > 0; --rows, x.data += x.stride, y.data += y.stride, z.data += z.stride, out.data += out.stride) {
    forEachVector(columns, [&](int64_t i, auto lanes) HWY_ATTR {
      const auto at = [&](const Rows& operand) HWY_ATTR { return lanes.load(operand.data + (i & operand.columnMask)); };
      if constexpr (kOperands == 1) lanes.store(function(at(x)), out.data + i);
      if constexpr (kOperands == 2) lanes.store(function(at(x), at(y)), out.data + i);
      if constexpr (kOperands == 3) lanes.store(function(at(x), at(y), at(z)), out.data + i);
    });
  }
}

#define WILLOW_LOOP_OF(name, operands) loop<math::name, operands>,
constexpr Loop kLoops[] = {WILLOW_MAP_FUNCTIONS(WILLOW_LOOP_OF)};
#undef WILLOW_LOOP_OF

bool isFloatRows(const Plane& plane) { return plane.type == DataType::FLOAT && plane.columnStride == 1; }

/// Converts `count` elements between T and float, a vector at a time where the compiler can.
template <class From, class To>
void convert(const From* from, int64_t fromStride, To* to, int64_t toStride, int64_t count) {
  int64_t i = 0;
  if (fromStride == 1 && toStride == 1) {
    for (; i + kLanes <= count; i += kLanes) {
      To converted[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) converted[lane] = static_cast<To>(from[i + lane]);
      std::copy_n(converted, kLanes, to + i);
    }
  }
  for (; i < count; ++i) to[i * toStride] = static_cast<To>(from[i * fromStride]);
}

template <class T>
void storeIntegers(const float* from, T* to, int64_t stride, int64_t count) {
  int64_t i = 0;
  if constexpr (sizeof(T) <= 2) {
    constexpr hn::Rebind<int32_t, Floats> kWide;
    constexpr hn::Rebind<T, Floats> kNarrow;
    for (; stride == 1 && i + kLanes <= count; i += kLanes)
      hn::StoreU(hn::DemoteTo(kNarrow, hn::ConvertTo(kWide, math::saturated<T>(load(from + i)))), kNarrow, to + i);
  }
  for (; i < count; ++i) {
    const double value = std::clamp<double>(from[i], std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
    to[i * stride] = std::isnan(value) ? 0 : static_cast<T>(value);
  }
}

/// Gives a block of an input the form that loops read, in `temporary` unless it has that form already.
Rows stage(const Plane& plane, const Rows& temporary, int64_t rows, int64_t columns) {
  if (isFloatRows(plane)) return {plane.floats(), plane.rowStride, -1};
  const bool oneColumn = plane.columnStride == 0;
  const Rows staged{temporary.data,
                    plane.rowStride == 0 ? 0
                    : oneColumn          ? kLanes
                                         : temporary.stride,
                    oneColumn ? 0 : -1};
  visitType(plane.type, [&]<class T>(T) HWY_ATTR {
    using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
    for (int64_t row = 0; row < (plane.rowStride == 0 ? 1 : rows); ++row) {
      const Stored* from = static_cast<const Stored*>(plane.data) + row * plane.rowStride;
      if (oneColumn) {
        store(splat(static_cast<float>(*from)), staged.data + row * staged.stride);
      } else {
        convert(from, plane.columnStride, staged.data + row * staged.stride, 1, columns);
      }
    }
  });
  return staged;
}

void unstage(const Rows& result, const Plane& plane, int64_t rows, int64_t columns) {
  visitType(plane.type, [&]<class T>(T) HWY_ATTR {
    for (int64_t row = 0; row < rows; ++row) {
      T* to = static_cast<T*>(plane.data) + row * plane.rowStride;
      if constexpr (!std::is_integral_v<T> || std::is_same_v<T, bool>) {
        convert(result.data + row * result.stride, 1, to, plane.columnStride, columns);
      } else if constexpr (sizeof(T) <= 4) {
        storeIntegers(result.data + row * result.stride, to, plane.columnStride, columns);
      }
    }
  });
}

}  // namespace

void map(const MapProgram& program, std::span<const Plane> inputs, const Plane& output, int64_t rows, int64_t columns) {
  // Rows that follow one another in every operand are one row, which wastes no lanes at their ends.
  const auto runsOn = [&](const Plane& plane) { return plane.rowStride == columns * plane.columnStride; };
  if (runsOn(output) && std::ranges::all_of(inputs, runsOn)) columns *= std::exchange(rows, 1);
  alignas(64) float space[kTemporaryFloats];
  const auto isScalar = [](const Plane& plane) { return plane.rowStride == 0 && plane.columnStride == 0; };

  // Scalars are staged once, in a vector each. What is left of the space goes to the other temporaries.
  Rows operands[kMaxMapInputs + kMaxMapInstructions];
  float* next = space;
  int64_t temporaries = std::ssize(program) - (isFloatRows(output) ? 1 : 0);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (isScalar(inputs[i])) {
      operands[i] = stage(inputs[i], {next, 0, 0}, 1, 1);
      next += kLanes;
    } else if (!isFloatRows(inputs[i])) {
      ++temporaries;
    }
  }
  const int64_t blockFloats = (space + kTemporaryFloats - next) / std::max<int64_t>(temporaries, 1) / kLanes * kLanes;
  const int64_t blockColumns = std::min(roundUp(columns, kLanes), blockFloats);
  const int64_t blockRows = blockFloats / blockColumns;

  for (int64_t row = 0; row < rows; row += blockRows) {
    for (int64_t column = 0; column < columns; column += blockColumns) {
      const int64_t height = std::min(blockRows, rows - row), width = std::min(blockColumns, columns - column);
      Rows temporary{next, blockColumns, -1};
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (isScalar(inputs[i])) continue;
        operands[i] = stage(inputs[i].at(row, column), temporary, height, width);
        if (!isFloatRows(inputs[i])) temporary.data += blockFloats;
      }
      const Plane target = output.at(row, column);
      Rows* result = operands + inputs.size();
      for (const Instruction& instruction : program) {
        const bool direct = &instruction == &program.back() && isFloatRows(output);
        *result = direct ? Rows{target.floats(), target.rowStride, -1} : temporary;
        const auto [a, b, c] = instruction.operands;
        kLoops[static_cast<int>(instruction.function)](operands[a], operands[b], operands[c], *result++, height, width);
        temporary.data += blockFloats;
      }
      if (!isFloatRows(output)) unstage(result[-1], target, height, width);
    }
  }
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

std::optional<Function> functionNamed(std::string_view name) {
#define WILLOW_FUNCTION_NAME(function, operands) std::string_view(#function),
  static constexpr std::array kNames{WILLOW_MAP_FUNCTIONS(WILLOW_FUNCTION_NAME)};
  const auto* found = std::ranges::find(kNames, name);
  return found == kNames.end() ? std::nullopt : std::optional(static_cast<Function>(found - kNames.begin()));
}

void map(Isa isa, const MapProgram& program, std::span<const Plane> inputs, const Plane& output, int64_t rows,
         int64_t columns) {
  WILLOW_DISPATCH(isa, map)(program, inputs, output, rows, columns);
}

}  // namespace willow::kernels
#endif
