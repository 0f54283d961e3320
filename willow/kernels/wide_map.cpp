// Chains in registers of integers and float64. The compiler vectorises most of their loops, for each instruction set.
#include "willow/kernels/map.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/wide_map.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/chain-inl.hpp"
#include "willow/kernels/transcendentals-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

/// Calls `body(x, y, z, results, count)` for each group of each row. The count is a constant, but for a row's last.
template <class Lane, class Body>
void loopOverGroups(const Rows<Lane>& a, const Rows<Lane>& b, const Rows<Lane>& c, const Rows<Lane>& result,
                    int64_t rows, int64_t columns) {
  constexpr int kGroup = kGroupOf<Lane>;
  Rows<Lane> x = a, y = b, z = c, out = result;
  for (; rows > 0; --rows, x.data += x.stride, y.data += y.stride, z.data += z.stride, out.data += out.stride) {
    const auto run = [&](int64_t first, auto count) WILLOW_INLINE_LAMBDA {
      const auto of = [&](const Rows<Lane>& operand) { return operand.data + (first & operand.columnMask); };
      for (size_t line = 0; line < kGroup; line += 64 / sizeof(Lane))
        fetchAhead(of(x) + line), fetchAhead(of(y) + line);
      Lane results[kGroup];
      Body::apply(of(x), of(y), of(z), results, count);
      std::copy_n(results, +count, out.data + first);
    };
    int64_t i = 0;
    for (; i + kGroup <= columns; i += kGroup) run(i, std::integral_constant<int, kGroup>());
    if (i < columns) run(i, static_cast<int>(columns - i));
  }
}

/// `Apply` takes three operands, of which it may ignore the last.
template <class Apply>
struct EachLane {
  template <class T>
  static HWY_INLINE void apply(const T* a, const T* b, const T* c, T* results, auto count) {
    for (int i = 0; i < count; ++i) results[i] = static_cast<T>(Apply()(a[i], b[i], c[i]));
  }
};

/// The quotient, or the remainder with the divisor's sign. Processors divide vectors of doubles but not of integers,
/// and the truncated quotient of two that are small enough is exact.
template <bool kRemainder>
struct Division {
  static constexpr int64_t kExact = int64_t{1} << 52;

  template <class T>
  static HWY_INLINE void apply(const T* a, const T* b, const T* /*c*/, T* results, auto count) {
    using Wrapping = std::make_unsigned_t<T>;
    Wrapping hard = 0;
    for (int i = 0; i < count; ++i) {
      hard |= (b[i] == 0) | (std::is_signed_v<T> && b[i] == static_cast<T>(-1));
      if constexpr (sizeof(T) == sizeof(int64_t)) hard |= (a[i] > kExact) | (a[i] < -kExact);
    }
    if (HWY_LIKELY(hard == 0)) {
      for (int i = 0; i < count; ++i)
        results[i] = static_cast<T>(static_cast<double>(a[i]) / static_cast<double>(b[i]));
    } else {
      for (int i = 0; i < count; ++i) {
        if (b[i] == 0) fail("an integer is divided by zero");
        results[i] = std::is_signed_v<T> && b[i] == static_cast<T>(-1) ? -static_cast<Wrapping>(a[i]) : a[i] / b[i];
      }
    }
    for (int i = 0; kRemainder && i < count; ++i) {
      const T rest = static_cast<Wrapping>(a[i]) - static_cast<Wrapping>(results[i]) * static_cast<Wrapping>(b[i]);
      results[i] = rest + (((rest != 0) & ((rest ^ b[i]) < 0)) ? b[i] : 0);
    }
  }
};

/// A function in Highway's form for magnitudes from `kLeast` to `kMost`, and in libm's for other arguments.
template <class Forms, bool kPositive = false>
struct Transcendental {
  /// Well within what Highway covers: beyond them are overflow, denormals and the sign of zero.
  static constexpr double kLeast = 1e-300, kMost = kPositive ? 1e300 : 350;

  static HWY_INLINE void apply(const double* a, const double* /*b*/, const double* /*c*/, double* results, auto count) {
    constexpr hn::ScalableTag<double> kTag;
    double arguments[kLanes] = {};
    std::copy_n(a, +count, arguments);
    for (int i = 0; i < count; i += hn::MaxLanes(kTag)) {
      const auto x = hn::LoadU(kTag, arguments + i), size = kPositive ? x : hn::Abs(x);
      const auto covered = hn::And(hn::Ge(size, hn::Set(kTag, kLeast)), hn::Le(size, hn::Set(kTag, kMost)));
      hn::StoreU(Forms::of(kTag, hn::IfThenElse(covered, x, hn::Set(kTag, 1))), kTag, results + i);
      if (HWY_LIKELY(hn::AllTrue(kTag, covered))) continue;
      for (int lane = i; lane < i + hn::MaxLanes(kTag); ++lane) {
        const double magnitude = kPositive ? arguments[lane] : std::abs(arguments[lane]);
        if (!(magnitude >= kLeast && magnitude <= kMost)) results[lane] = Forms::of(arguments[lane]);
      }
    }
  }
};

struct Exp {
  static HWY_INLINE auto of(auto tag, auto x) { return hn::Exp(tag, x); }
  static double of(double x) { return std::exp(x); }
};

struct Log {
  static HWY_INLINE auto of(auto tag, auto x) { return hn::Log(tag, x); }
  static double of(double x) { return std::log(x); }
};

struct Tanh {
  static HWY_INLINE auto of(auto tag, auto x) { return hn::Tanh(tag, x); }
  static double of(double x) { return std::tanh(x); }
};

struct Sigmoid {
  static HWY_INLINE auto of(auto tag, auto x) {
    return hn::Div(hn::Set(tag, 1), hn::Add(hn::Set(tag, 1), hn::Exp(tag, hn::Neg(x))));
  }
  static double of(double x) { return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)); }
};

template <class T>
struct InWide {
  using Lane = T;
  /// Sums and products of these cannot overflow.
  using Wrapping =
      typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

  static T negated(T a) { return static_cast<T>(-static_cast<Wrapping>(a)); }
  // A NaN in either operand comes through.
  static T larger(T a, T b) { return a < b || std::isnan(b) ? b : a; }
  static T smaller(T a, T b) { return b < a || std::isnan(b) ? b : a; }

  template <class Apply>
  static constexpr RowLoop<T> of(Apply /*apply*/) {
    return loopOverGroups<T, EachLane<Apply>>;
  }

  static StoringLoop<T> storingLoopOf(Function /*function*/, DataType /*type*/) { return nullptr; }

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
      if (function == Function::BitNot) return of([](T a, T, T) { return ~a; });
      if (function == Function::BitAnd) return of([](T a, T b, T) { return a & b; });
      if (function == Function::BitOr) return of([](T a, T b, T) { return a | b; });
      if (function == Function::BitXor) return of([](T a, T b, T) { return a ^ b; });
      if (function == Function::Div) return loopOverGroups<T, Division<false>>;
      if (function == Function::Mod) return loopOverGroups<T, Division<true>>;
    } else {
      if (function == Function::Abs) return of([](T a, T, T) { return std::abs(a); });
      if (function == Function::Div) return of([](T a, T b, T) { return a / b; });
      if (function == Function::Sqrt) return of([](T a, T, T) { return std::sqrt(a); });
      if (function == Function::Reciprocal) return of([](T a, T, T) { return 1 / a; });
      if (function == Function::Pow) return of([](T a, T b, T) { return std::pow(a, b); });
      if (function == Function::Exp) return loopOverGroups<T, Transcendental<Exp>>;
      if (function == Function::Log) return loopOverGroups<T, Transcendental<Log, true>>;
      if (function == Function::Tanh) return loopOverGroups<T, Transcendental<Tanh>>;
      if (function == Function::Sigmoid) return loopOverGroups<T, Transcendental<Sigmoid>>;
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

template <class Visitor>
auto visitRegisters(DataType registers, const Visitor& visitor) {
  if (registers == DataType::UINT8) return visitor(InWide<uint8_t>());
  if (registers == DataType::INT32) return visitor(InWide<int32_t>());
  return registers == DataType::INT64 ? visitor(InWide<int64_t>()) : visitor(InWide<double>());
}

}  // namespace

void mapIn(DataType registers, const MapProgram& program, std::span<const Plane> inputs, const Plane& output,
           int64_t rows, int64_t columns) {
  visitRegisters(registers, []<class Domain>(Domain) { return &Chain<Domain>::run; })(program, inputs, output, rows,
                                                                                      columns);
}

bool hasLoop(DataType registers, Function function) {
  return visitRegisters(registers, [&]<class Domain>(Domain) HWY_ATTR { return Domain::loopOf(function) != nullptr; });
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
