// A chain of elementwise functions as one kernel, which works through blocks that stay in the level-1 cache.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "willow/kernels/isa.hpp"
#include "willow/kernels/plane.hpp"

namespace willow::kernels {

// As X(name, operands). All work on floats, with 0 and 1 for bools, and mean what the core op of that name means.
// MulAdd is a·b + c, rounded once where the processor can. Copy is the identity. There is a Quantize for each type that
// it saturates to.
// clang-format off
#define WILLOW_MAP_FUNCTIONS(X) \
  X(Abs, 1) X(Neg, 1) X(Sign, 1) X(Relu, 1) X(Ceil, 1) X(Floor, 1) X(Round, 1) X(Reciprocal, 1) X(Sqrt, 1) \
  X(Exp, 1) X(Expm1, 1) X(Log, 1) X(Erf, 1) X(Sin, 1) X(Cos, 1) X(Tan, 1) X(Asin, 1) X(Acos, 1) X(Atan, 1) \
  X(Sinh, 1) X(Cosh, 1) X(Tanh, 1) X(Asinh, 1) X(Acosh, 1) X(Atanh, 1) \
  X(Sigmoid, 1) X(Softplus, 1) X(Silu, 1) X(HardSwish, 1) X(Gelu, 1) X(GeluTanh, 1) \
  X(Add, 2) X(Sub, 2) X(Mul, 2) X(Div, 2) X(Pow, 2) X(Fmod, 2) X(Min, 2) X(Max, 2) X(PRelu, 2) X(Clip, 3) \
  X(Equal, 2) X(Less, 2) X(LessOrEqual, 2) X(Not, 1) X(And, 2) X(Or, 2) X(Xor, 2) X(Where, 3) \
  X(MulAdd, 3) X(Copy, 1) \
  X(Dequantize, 3) X(QuantizeInt8, 3) X(QuantizeUint8, 3) X(QuantizeInt16, 3) X(QuantizeUint16, 3)
// These are for `mapWide` alone.
#define WILLOW_INTEGER_FUNCTIONS(X) X(Mod, 2) X(BitNot, 1) X(BitAnd, 2) X(BitOr, 2) X(BitXor, 2)
// clang-format on

#define WILLOW_NAME_FUNCTION(name, operands) name,
enum class Function : uint8_t {
  WILLOW_MAP_FUNCTIONS(WILLOW_NAME_FUNCTION) WILLOW_INTEGER_FUNCTIONS(WILLOW_NAME_FUNCTION)
};
#undef WILLOW_NAME_FUNCTION

/// The function of that name, if registers of that type have it.
std::optional<Function> functionNamed(std::string_view name, DataType registers = DataType::FLOAT);

inline constexpr int kMaxMapInputs = 16;
inline constexpr int kMaxMapInstructions = 32;

/// Operands are numbered: first a program's inputs, then the results of its instructions in order.
struct Instruction {
  Function function = Function::Copy;
  std::array<int, 3> operands{};
};

/// The result is that of the last instruction.
using MapProgram = std::vector<Instruction>;

/// Applies `program` to rows × columns elements. Inputs of any type become floats as they are loaded, and the result
/// becomes the output's type, as it is stored. To an integer it is truncated and saturated, with 0 for NaN. The output
/// may be one of the inputs.
void map(Isa isa, const MapProgram& program, std::span<const Plane> inputs, const Plane& output, int64_t rows,
         int64_t columns);

/// The same in registers of float64, or of uint8, int32 or int64, whose sums, products and stores wrap. The output is
/// no 16-bit float. Throws if an integer is divided by zero.
void mapWide(Isa isa, DataType registers, const MapProgram& program, std::span<const Plane> inputs, const Plane& output,
             int64_t rows, int64_t columns);
/// Whether `mapWide` has the function.
bool hasWideForm(DataType registers, Function function);

}  // namespace willow::kernels
