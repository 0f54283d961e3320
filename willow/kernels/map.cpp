#include "willow/kernels/map.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/map.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/chain-inl.hpp"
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

using FloatRows = Rows<float>;

template <auto function, int kOperands, class Lanes>
HWY_INLINE Vec applied(const FloatRows& x, const FloatRows& y, const FloatRows& z, int64_t i, Lanes lanes) {
  const auto at = [&](const FloatRows& operand)
                      HWY_ATTR { return lanes.load(operand.data + (i & operand.columnMask)); };
  if constexpr (kOperands == 1) return function(at(x));
  if constexpr (kOperands == 2) return function(at(x), at(y));
  if constexpr (kOperands == 3) return function(at(x), at(y), at(z));
}

template <auto function, int kOperands>
void loop(const FloatRows& a, const FloatRows& b, const FloatRows& c, const FloatRows& result, int64_t rows,
          int64_t columns) {
  FloatRows x = a, y = b, z = c, out = result;
  for (; rows > 0; --rows, x.data += x.stride, y.data += y.stride, z.data += z.stride, out.data += out.stride) {
    forEachVector(columns, [&](int64_t i, auto lanes) WILLOW_INLINE_LAMBDA {
      lanes.store(applied<function, kOperands>(x, y, z, i, lanes), out.data + i);
    });
  }
}

#define WILLOW_LOOP_OF(name, operands) loop<math::name, operands>,
constexpr RowLoop<float> kLoops[] = {WILLOW_MAP_FUNCTIONS(WILLOW_LOOP_OF)};
#undef WILLOW_LOOP_OF

struct InFloats {
  using Lane = float;

  static RowLoop<float> loopOf(Function function) { return kLoops[static_cast<int>(function)]; }

  /// Those whose results are bytes, which would otherwise take a second pass.
  static StoringLoop<float> storingLoopOf(Function function, DataType type) {
    if (function == Function::QuantizeUint8 && type == DataType::UINT8) return storingLoop<shiftedSteps, 3, uint8_t>;
    if (function == Function::QuantizeInt8 && type == DataType::INT8) return storingLoop<shiftedSteps, 3, int8_t>;
    if (function == Function::Less && type == DataType::BOOL) return storingLoop<math::Less, 2, bool>;
    if (function == Function::LessOrEqual && type == DataType::BOOL) return storingLoop<math::LessOrEqual, 2, bool>;
    if (function == Function::Equal && type == DataType::BOOL) return storingLoop<math::Equal, 2, bool>;
    return nullptr;
  }

  /// Adding this rounds a float to a whole number, and leaves that in its lowest bits, in fewer steps than converting.
  static constexpr float kShift = 0x1.8p23F;

  static HWY_INLINE Vec shiftedSteps(Vec x, Vec scale, Vec zero) {
    return hn::Add(hn::Add(hn::Div(x, scale), splat(kShift)), zero);
  }

  /// Takes 0 or 1 for a bool, and otherwise a number with that shift.
  template <class T>
  static HWY_INLINE void storeByte(Vec x, T* to) {
    constexpr hn::Rebind<uint8_t, Floats> kBytes;
    if constexpr (std::is_same_v<T, bool>) {
      x = hn::Add(x, splat(kShift));
    } else {
      // NaN gives 0. x86's maximum sees to that where 0 is the least.
      if constexpr (std::is_signed_v<T> || !HWY_ARCH_X86) x = hn::IfThenElse(hn::IsNaN(x), splat(kShift), x);
      x = hn::Min(hn::Max(x, splat(kShift + std::numeric_limits<T>::min())),
                  splat(kShift + std::numeric_limits<T>::max()));
    }
    hn::StoreU(hn::TruncateTo(kBytes, hn::BitCast(hn::RebindToUnsigned<Floats>(), x)), kBytes,
               reinterpret_cast<uint8_t*>(to));
  }

  template <auto function, int kOperands, class T>
  static void storingLoop(FloatRows x, FloatRows y, FloatRows z, Plane output, int64_t rows, int64_t columns) {
    T* to = static_cast<T*>(output.data);
    for (; rows > 0; --rows, x.data += x.stride, y.data += y.stride, z.data += z.stride, to += output.rowStride) {
      int64_t i = 0;
      // Quantising by one scale is bound by its instructions.
      if constexpr (kOperands == 3) {
        if (x.columnMask != 0 && (y.columnMask | z.columnMask) == 0) {
          const Vec scale = load(y.data), zero = load(z.data);
          _Pragma("GCC unroll 4") for (; i + kLanes <= columns; i += kLanes)
              storeByte(function(load(x.data + i), scale, zero), to + i);
        }
      }
      for (; i + kLanes <= columns; i += kLanes) {
        fetchAhead(x.data + (i & x.columnMask));
        storeByte(applied<function, kOperands>(x, y, z, i, AllLanes()), to + i);
      }
      if (i == columns) continue;
      T last[kLanes];
      storeByte(applied<function, kOperands>(x, y, z, i, FirstLanes(columns - i)), last);
      std::copy_n(last, columns - i, to + i);
    }
  }

  template <class T>
  static void store(const float* from, T* to, int64_t stride, int64_t count) {
    int64_t i = 0;
    while (stride == 1 && i + kLanes <= count && storeVector(load(from + i), to + i)) i += kLanes;
    if constexpr (!std::is_integral_v<T> || std::is_same_v<T, bool>) {
      convert(from + i, 1, to + i * stride, stride, count - i);
    } else {
      for (; i < count; ++i) to[i * stride] = saturatedTo<T>(from[i]);
    }
  }

  /// False for a type that has no instructions of its own.
  template <class T>
  static HWY_INLINE bool storeVector(Vec x, T* to) {
    constexpr hn::Rebind<int32_t, Floats> kWide;
    if constexpr (std::is_same_v<T, float16_t> && kIsa != Isa::Baseline) {
      constexpr hn::Rebind<hwy::float16_t, Floats> kHalves;
      hn::StoreU(hn::DemoteTo(kHalves, x), kHalves, reinterpret_cast<hwy::float16_t*>(to));
    } else if constexpr (std::is_same_v<T, bfloat16_t>) {
      // Highway's own conversion truncates. This rounds to the nearest, and ties to even.
      constexpr hn::Rebind<int16_t, Floats> kHalves;
      const auto bits = hn::BitCast(kWide, hn::IfThenElse(hn::Eq(x, x), x, splat(std::nanf(""))));
      const auto half = hn::Add(hn::Set(kWide, 0x7fff), hn::And(hn::ShiftRight<16>(bits), hn::Set(kWide, 1)));
      hn::StoreU(hn::DemoteTo(kHalves, hn::ShiftRight<16>(hn::Add(bits, half))), kHalves,
                 reinterpret_cast<int16_t*>(to));
    } else if constexpr (std::is_same_v<T, int32_t>) {
      hn::StoreU(hn::ConvertTo(kWide, hn::IfThenElseZero(hn::Eq(x, x), x)), kWide, to);
    } else if constexpr (std::is_same_v<T, bool>) {
      constexpr hn::Rebind<uint8_t, Floats> kBytes;
      const auto ones = hn::IfThenZeroElse(hn::RebindMask(kWide, hn::Eq(x, zeros())), hn::Set(kWide, 1));
      hn::StoreU(hn::DemoteTo(kBytes, ones), kBytes, reinterpret_cast<uint8_t*>(to));
    } else if constexpr (std::is_integral_v<T> && sizeof(T) <= 2) {
      constexpr hn::Rebind<T, Floats> kNarrow;
      hn::StoreU(hn::DemoteTo(kNarrow, hn::ConvertTo(kWide, math::saturated<T>(x))), kNarrow, to);
    } else {
      return false;
    }
    return true;
  }
};

}  // namespace

void map(const MapProgram& program, std::span<const Plane> inputs, const Plane& output, int64_t rows, int64_t columns) {
  Chain<InFloats>::run(program, inputs, output, rows, columns);
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

std::optional<Function> functionNamed(std::string_view name, DataType registers) {
#define WILLOW_FUNCTION_NAME(function, operands) std::string_view(#function),
  static constexpr std::array kNames{WILLOW_MAP_FUNCTIONS(WILLOW_FUNCTION_NAME)
                                         WILLOW_INTEGER_FUNCTIONS(WILLOW_FUNCTION_NAME)};
  const auto* found = std::ranges::find(kNames, name);
  const auto function = static_cast<Function>(found - kNames.begin());
  const bool exists = registers == DataType::FLOAT ? function < Function::Mod : hasWideForm(registers, function);
  return exists ? std::optional(function) : std::nullopt;
}

void map(Isa isa, const MapProgram& program, std::span<const Plane> inputs, const Plane& output, int64_t rows,
         int64_t columns) {
  WILLOW_DISPATCH(isa, map)(program, inputs, output, rows, columns);
}

}  // namespace willow::kernels
#endif
