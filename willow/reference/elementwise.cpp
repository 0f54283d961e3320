// The elementwise ops and Cast, each as a function of scalars.
#include <cmath>
#include <numbers>

#include "willow/reference/arithmetic.hpp"
#include "willow/reference/elements.hpp"
#include "willow/reference/families.hpp"
#include "willow/support/fail.hpp"

namespace willow::reference {
namespace {

namespace op = ir::op;

template <class Wide, class Function>
void mapAs(const Call& call, const Function& function) {
  const View& output = call.outputs[0];
  const auto input = [&](size_t index) { return broadcast(call.inputs[index], output.shape); };
  if constexpr (std::is_invocable_v<Function, Wide>) {
    mapElements<Wide>(output, function, input(0));
  } else if constexpr (std::is_invocable_v<Function, Wide, Wide>) {
    mapElements<Wide>(output, function, input(0), input(1));
  } else {
    mapElements<Wide>(output, function, input(0), input(1), input(2));
  }
}

// Each of these turns a lambda without captures into an evaluator.
template <class Function>
constexpr Evaluator inDouble(Function) {
  return [](const Call& call) { mapAs<double>(call, Function{}); };
}

template <class Function>
constexpr Evaluator onBits(Function) {
  return [](const Call& call) { mapAs<uint64_t>(call, Function{}); };
}

/// In the wide type of the last operand, which is never Where's condition.
template <class Function>
constexpr Evaluator exactly(Function) {
  return [](const Call& call) {
    visitWide(call.inputs.back().type, [&]<class Wide>(Wide) { mapAs<Wide>(call, Function{}); });
  };
}

template <class T>
bool isNegative(T x) {
  return std::is_signed_v<T> && x < T{};
}

/// Throws on zero. True for -1, by which the lowest integer cannot be divided.
template <class T>
bool checkDivisor(T divisor) {
  if (divisor == 0) fail("an integer is divided by zero");
  return std::is_signed_v<T> && divisor == static_cast<T>(-1);
}

double quotient(double a, double b) { return a / b; }
template <std::integral T>
T quotient(T a, T b) {
  return checkDivisor(b) ? negated(a) : a / b;
}

double truncatedRemainder(double a, double b) { return std::fmod(a, b); }
template <std::integral T>
T truncatedRemainder(T a, T b) {
  return checkDivisor(b) ? 0 : a % b;
}

template <class T>
T flooredRemainder(T a, T b) {
  const T rest = truncatedRemainder(a, b);
  return rest != 0 && isNegative(rest) != isNegative(b) ? rest + b : rest;
}

double magnitude(double x) { return std::abs(x); }
template <std::integral T>
T magnitude(T x) {
  return isNegative(x) ? negated(x) : x;
}

int64_t integerPower(int64_t base, int64_t exponent) {
  // The reciprocal of anything else truncates to zero.
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t result = 1;
  for (auto rest = static_cast<uint64_t>(exponent); rest != 0; rest >>= 1, base = times(base, base)) {
    if (rest & 1) result = times(result, base);
  }
  return result;
}

void power(const Call& call) {
  if (isFloat(call.inputs[0].type) || isFloat(call.inputs[1].type)) {
    mapAs<double>(call, [](double base, double exponent) { return std::pow(base, exponent); });
  } else {
    mapAs<int64_t>(call, integerPower);
  }
}

void shiftRight(const Call& call) {
  if (isSignedInteger(call.inputs[0].type)) {
    mapAs<int64_t>(call, [](int64_t x, int64_t by) { return x >> std::min<uint64_t>(by, 63); });
  } else {
    mapAs<uint64_t>(call, [](uint64_t x, uint64_t by) { return by < 64 ? x >> by : 0; });
  }
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double geluTanh(double x) {
  constexpr double kSqrtTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel where u is far below zero.
  return x * sigmoid(2 * kSqrtTwoOverPi * (x + 0.044715 * x * x * x));
}

constexpr OpEvaluator kEvaluators[] = {
    {&op::Cast, exactly([](auto x) { return x; })},

    {&op::Abs, exactly([](auto x) { return magnitude(x); })},
    {&op::Neg, exactly([](auto x) { return negated(x); })},
    {&op::Sign, inDouble([](double x) { return x > 0 ? 1 : (x < 0 ? -1 : x); })},
    {&op::Relu, exactly([](auto x) { return larger(x, {}); })},
    {&op::Ceil, inDouble([](double x) { return std::ceil(x); })},
    {&op::Floor, inDouble([](double x) { return std::floor(x); })},
    {&op::Round, inDouble([](double x) { return std::nearbyint(x); })},
    {&op::Reciprocal, inDouble([](double x) { return 1 / x; })},
    {&op::Sqrt, inDouble([](double x) { return std::sqrt(x); })},
    {&op::Exp, inDouble([](double x) { return std::exp(x); })},
    {&op::Expm1, inDouble([](double x) { return std::expm1(x); })},
    {&op::Log, inDouble([](double x) { return std::log(x); })},
    {&op::Erf, inDouble([](double x) { return std::erf(x); })},
    {&op::Sin, inDouble([](double x) { return std::sin(x); })},
    {&op::Cos, inDouble([](double x) { return std::cos(x); })},
    {&op::Tan, inDouble([](double x) { return std::tan(x); })},
    {&op::Asin, inDouble([](double x) { return std::asin(x); })},
    {&op::Acos, inDouble([](double x) { return std::acos(x); })},
    {&op::Atan, inDouble([](double x) { return std::atan(x); })},
    {&op::Sinh, inDouble([](double x) { return std::sinh(x); })},
    {&op::Cosh, inDouble([](double x) { return std::cosh(x); })},
    {&op::Tanh, inDouble([](double x) { return std::tanh(x); })},
    {&op::Asinh, inDouble([](double x) { return std::asinh(x); })},
    {&op::Acosh, inDouble([](double x) { return std::acosh(x); })},
    {&op::Atanh, inDouble([](double x) { return std::atanh(x); })},

    {&op::Sigmoid, inDouble([](double x) { return sigmoid(x); })},
    {&op::Softplus, inDouble([](double x) { return larger(x, 0.0) + std::log1p(std::exp(-std::abs(x))); })},
    {&op::Silu, inDouble([](double x) { return x * sigmoid(x); })},
    {&op::HardSwish, inDouble([](double x) { return x * smaller(larger(x / 6 + 0.5, 0.0), 1.0); })},
    {&op::Gelu, inDouble([](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; })},
    {&op::GeluTanh, inDouble([](double x) { return geluTanh(x); })},
    {&op::PRelu, exactly([](auto x, auto slope) { return isNegative(x) ? times(slope, x) : x; })},

    {&op::Add, exactly([](auto a, auto b) { return plus(a, b); })},
    {&op::Sub, exactly([](auto a, auto b) { return plus(a, negated(b)); })},
    {&op::Mul, exactly([](auto a, auto b) { return times(a, b); })},
    {&op::Div, exactly([](auto a, auto b) { return quotient(a, b); })},
    {&op::Pow, power},
    {&op::Mod, exactly([](auto a, auto b) { return flooredRemainder(a, b); })},
    {&op::Fmod, exactly([](auto a, auto b) { return truncatedRemainder(a, b); })},
    {&op::Min, exactly([](auto a, auto b) { return smaller(a, b); })},
    {&op::Max, exactly([](auto a, auto b) { return larger(a, b); })},
    {&op::Clip, exactly([](auto x, auto low, auto high) { return smaller(larger(x, low), high); })},

    {&op::Equal, exactly([](auto a, auto b) { return a == b; })},
    {&op::Less, exactly([](auto a, auto b) { return a < b; })},
    {&op::LessOrEqual, exactly([](auto a, auto b) { return a <= b; })},
    {&op::Not, onBits([](uint64_t x) { return x == 0; })},
    {&op::And, onBits(std::bit_and<uint64_t>())},
    {&op::Or, onBits(std::bit_or<uint64_t>())},
    {&op::Xor, onBits(std::bit_xor<uint64_t>())},
    {&op::Where, exactly([](auto condition, auto a, auto b) { return condition != 0 ? a : b; })},

    {&op::BitNot, onBits(std::bit_not<uint64_t>())},
    {&op::BitAnd, onBits(std::bit_and<uint64_t>())},
    {&op::BitOr, onBits(std::bit_or<uint64_t>())},
    {&op::BitXor, onBits(std::bit_xor<uint64_t>())},
    {&op::ShiftLeft, onBits([](uint64_t x, uint64_t by) { return by < 64 ? x << by : 0; })},
    {&op::ShiftRight, shiftRight},
};

}  // namespace

std::span<const OpEvaluator> elementwiseEvaluators() { return kEvaluators; }

}  // namespace willow::reference
