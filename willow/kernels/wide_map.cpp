// Chains in registers of int64 and float64. The compiler vectorises their loops, for each instruction set.
#include "willow/kernels/map.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/wide_map.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/chain-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

/// `Apply` takes three operands, of which it may ignore the last.
template <class Lane, class Apply>
void loop(const Rows<Lane>& a, const Rows<Lane>& b, const Rows<Lane>& c, const Rows<Lane>& result, int64_t rows,
          int64_t columns) {
  Rows<Lane> x = a, y = b, z = c, out = result;
  for (; rows > 0; --rows, x.data += x.stride, y.data += y.stride, z.data += z.stride, out.data += out.stride) {
    const auto at = [&](int64_t first, int lane) WILLOW_INLINE_LAMBDA {
      const auto of = [&](const Rows<Lane>& operand) { return operand.data[(first & operand.columnMask) + lane]; };
      return static_cast<Lane>(Apply()(of(x), of(y), of(z)));
    };
    int64_t i = 0;
    for (; i + kLanes <= columns; i += kLanes) {
      Lane results[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) results[lane] = at(i, lane);
      std::copy_n(results, kLanes, out.data + i);
    }
    for (int lane = 0; i + lane < columns; ++lane) out.data[i + lane] = at(i, lane);
  }
}

template <class T>
struct InWide {
  using Lane = T;
  /// Sums and products of these cannot overflow.
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

  static T negated(T a) { return static_cast<T>(-static_cast<Wrapping>(a)); }
  // A NaN in either operand comes through.
  static T larger(T a, T b) { return a < b || std::isnan(b) ? b : a; }
  static T smaller(T a, T b) { return b < a || std::isnan(b) ? b : a; }

  template <class Apply>
  static constexpr RowLoop<T> of(Apply /*apply*/) {
    return loop<T, Apply>;
  }

  static RowLoop<T> loopOf(Function function) {
    switch (function) {
      case Function::Copy: return of([](T a, T, T) { return a; });
      case Function::Neg: return of([](T a, T, T) { return negated(a); });
      case Function::Relu: return of([](T a, T, T) { return larger(a, 0); });
      case Function::Add: return of([](Wrapping a, Wrapping b, T) { return a + b; });
      case Function::Sub: return of([](Wrapping a, Wrapping b, T) { return a - b; });
      case Function::Mul: return of([](Wrapping a, Wrapping b, T) { return a * b; });
      case Function::Min: return of([](T a, T b, T) { return smaller(a, b); });
      case Function::Max: return of([](T a, T b, T) { return larger(a, b); });
      case Function::Clip: return of([](T a, T low, T high) { return smaller(larger(a, low), high); });
      case Function::Equal: return of([](T a, T b, T) { return a == b; });
      case Function::Less: return of([](T a, T b, T) { return a < b; });
      case Function::LessOrEqual: return of([](T a, T b, T) { return a <= b; });
      case Function::Where: return of([](T condition, T a, T b) { return condition != 0 ? a : b; });
      default: break;
    }
    if constexpr (std::is_integral_v<T>) {
      if (function == Function::Abs) return of([](T a, T, T) { return a < 0 ? negated(a) : a; });
    } else {
      if (function == Function::Abs) return of([](T a, T, T) { return std::abs(a); });
      if (function == Function::Div) return of([](T a, T b, T) { return a / b; });
      if (function == Function::Sqrt) return of([](T a, T, T) { return std::sqrt(a); });
    }
    return nullptr;
  }

  template <class To>
  static void store(const T* from, To* to, int64_t stride, int64_t count) {
    if constexpr (std::is_floating_point_v<T> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
      for (int64_t i = 0; i < count; ++i) to[i * stride] = saturatedTo<To>(from[i]);
    } else if constexpr (std::is_arithmetic_v<To>) {
      convert(from, 1, to, stride, count);
    }
  }
};

}  // namespace

void mapIn(DataType registers, const MapProgram& program, std::span<const Plane> inputs, const Plane& output,
           int64_t rows, int64_t columns) {
  (registers == DataType::INT64 ? Chain<InWide<int64_t>>::run : Chain<InWide<double>>::run)(program, inputs, output,
                                                                                            rows, columns);
}

bool hasLoop(DataType registers, Function function) {
  return registers == DataType::INT64 ? InWide<int64_t>::loopOf(function) != nullptr
                                      : InWide<double>::loopOf(function) != nullptr;
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void mapWide(Isa isa, DataType registers, const MapProgram& program, std::span<const Plane> inputs, const Plane& output,
             int64_t rows, int64_t columns) {
  WILLOW_DISPATCH(isa, mapIn)(registers, program, inputs, output, rows, columns);
}

bool hasWideForm(DataType registers, Function function) {
  return WILLOW_DISPATCH(widestHostIsa(), hasLoop)(registers, function);
}

}  // namespace willow::kernels
#endif
