// The core ops: the only form that passes and targets see. Axes in attributes are never negative.
#pragma once

#include "willow/ir/op.hpp"
#include "willow/support/reduction.hpp"

namespace willow::ir {

enum class PadMode { Constant, Reflect, Edge, Wrap };
using willow::Reduction;
enum class Interpolation { Nearest, Linear };
/// ONNX's `coordinate_transformation_mode`.
enum class Coordinates { HalfPixel, HalfPixelSymmetric, PytorchHalfPixel, TfHalfPixelForNn, AlignCorners, Asymmetric };
/// ONNX's `nearest_mode`.
enum class Rounding { RoundPreferFloor, RoundPreferCeil, Floor, Ceil };

namespace key {
inline constexpr Key<Dims> after{"after"};
inline constexpr Key<Ints> axes{"axes"};
inline constexpr Key<int64_t> axis{"axis"};
inline constexpr Key<Dims> before{"before"};
inline constexpr Key<GraphPtr> body{"body"};
inline constexpr Key<Coordinates> coordinates{"coordinates"};
inline constexpr Key<bool> countPadding{"countPadding"};
inline constexpr Key<Ints> dilations{"dilations"};
inline constexpr Key<GraphPtr> elseBranch{"else"};
inline constexpr Key<double> epsilon{"epsilon"};
inline constexpr Key<int64_t> groups{"groups"};
inline constexpr Key<Interpolation> interpolation{"interpolation"};
inline constexpr Key<PadMode> padMode{"padMode"};
inline constexpr Key<Ints> permutation{"permutation"};
inline constexpr Key<RecipePtr> recipe{"recipe"};
inline constexpr Key<Reduction> reduction{"reduction"};
inline constexpr Key<Rounding> rounding{"rounding"};
inline constexpr Key<double> scale{"scale"};
inline constexpr Key<Floats> scales{"scales"};
inline constexpr Key<Dims> shape{"shape"};
inline constexpr Key<Dims> starts{"starts"};
inline constexpr Key<Ints> strides{"strides"};
inline constexpr Key<GraphPtr> thenBranch{"then"};
inline constexpr Key<DataType> type{"type"};
inline constexpr Key<Dims> values{"values"};
inline constexpr Key<Ints> window{"window"};
inline constexpr Key<bool> zeroNaNs{"zeroNaNs"};
}  // namespace key

// Elementwise ops, as X(name, inputs, signature). Operands broadcast by NumPy's rule, and NaN propagates, also through
// Min, Max, Relu and Clip. A signature says which element types go in and come out (see elementwise_ops.cpp).
//
// Mod takes the divisor's sign and Fmod the dividend's. Integer Div truncates, and dividing an integer by zero is an
// error. Round ties to even. Clip(x, low, high) is Min(Max(x, low), high). PRelu(x, slope) is x < 0 ? slope·x : x.
// Silu is x·Sigmoid(x). GeluTanh is Gelu's tanh approximation. Pow's exponent may have another type than its base.
// clang-format off
#define WILLOW_ELEMENTWISE_OPS(X) \
  X(Abs, 1, numbers) X(Neg, 1, numbers) X(Sign, 1, numbers) X(Relu, 1, numbers) \
  X(Ceil, 1, floats) X(Floor, 1, floats) X(Round, 1, floats) X(Reciprocal, 1, floats) X(Sqrt, 1, floats) \
  X(Exp, 1, floats) X(Expm1, 1, floats) X(Log, 1, floats) X(Erf, 1, numbers) \
  X(Sin, 1, floats) X(Cos, 1, floats) X(Tan, 1, floats) X(Asin, 1, floats) X(Acos, 1, floats) X(Atan, 1, floats) \
  X(Sinh, 1, floats) X(Cosh, 1, floats) X(Tanh, 1, floats) X(Asinh, 1, floats) X(Acosh, 1, floats) X(Atanh, 1, floats) \
  X(Sigmoid, 1, floats) X(Softplus, 1, floats) X(Silu, 1, floats) X(HardSwish, 1, floats) \
  X(Gelu, 1, floats) X(GeluTanh, 1, floats) \
  X(Add, 2, numbers) X(Sub, 2, numbers) X(Mul, 2, numbers) X(Div, 2, numbers) X(Pow, 2, power) \
  X(Mod, 2, numbers) X(Fmod, 2, numbers) X(Min, 2, numbers) X(Max, 2, numbers) X(PRelu, 2, numbers) \
  X(Clip, 3, numbers) \
  X(Equal, 2, comparison) X(Less, 2, comparison) X(LessOrEqual, 2, comparison) \
  X(Not, 1, logic) X(And, 2, logic) X(Or, 2, logic) X(Xor, 2, logic) X(Where, 3, selection) \
  X(BitNot, 1, integers) X(BitAnd, 2, integers) X(BitOr, 2, integers) X(BitXor, 2, integers) \
  X(ShiftLeft, 2, integers) X(ShiftRight, 2, integers)
// clang-format on

namespace op {

#define WILLOW_DECLARE_OP(name, inputs, signature) extern const Op name;
WILLOW_ELEMENTWISE_OPS(WILLOW_DECLARE_OP)
#undef WILLOW_DECLARE_OP

/// (x) {type}: elementwise conversion. Floats truncate to integers, integers wrap, and nonzero is true.
extern const Op Cast;

/// () {recipe}
extern const Op Constant;
/// () {values, shape, type}: a small tensor of integers or bools whose elements are dimensions.
extern const Op Sizes;
/// () {shape}: the int64 tensor 0, 1, 2, … in row-major order.
extern const Op Iota;

/// (x) {shape}
extern const Op Reshape;
/// (x) {permutation}: result axis i is operand axis permutation[i].
extern const Op Transpose;
/// (x) {starts, strides, shape}, each for every axis: result[i] is x[starts + i·strides]. Strides may be negative.
extern const Op Slice;
/// (x) {shape}: broadcasts x to exactly that shape.
extern const Op Expand;
/// (x…) {axis}
extern const Op Concat;
/// (x, scalar fill) {before, after, padMode}, with an amount that is not negative for every axis.
extern const Op Pad;
/// (x, indices) {axis}. Negative indices count from the end, and one out of range is an error.
extern const Op Gather;

/// (x[N,C,…], weights[M,C/groups,…], bias[M]) {strides, dilations, before, after, groups}, padded with zeros.
extern const Op Conv;
/// (x[N,C,…]) {window, strides, dilations, before, after, shape}. `shape` is the result's spatial sizes, whose last
/// window may reach past the padding (ONNX's `ceil_mode`). Padding takes no part in the maximum.
extern const Op MaxPool;
/// As MaxPool, and {countPadding}: whether the divisor counts padding. It never counts what lies past the padding.
extern const Op AveragePool;
/// (x) {shape, scales, interpolation, coordinates, rounding}. A scale of 0 stands for the ratio of the sizes.
extern const Op Resize;

/// (a[…,M,K], b[…,K,N]): both have at least two axes, and the leading ones broadcast.
extern const Op MatMul;
/// (q[…,S,D], k[…,T,D], v[…,T,E], optional mask) {scale, zeroNaNs}: Softmax(scale·q·kᵀ + mask)·v. The leading axes of
/// q, k and v agree, and the mask broadcasts to […,S,T]. With `zeroNaNs`, probabilities that are NaN count as 0.
extern const Op Attention;

/// (x) {axes, reduction}. `axes` ascend, and stay in the result with size 1.
extern const Op Reduce;
/// (x) {axis}
extern const Op Softmax;
extern const Op LogSoftmax;
/// (x[N,C,…], scale[C], bias[C], mean[C], variance[C]) {epsilon}
extern const Op BatchNorm;
/// (x[N,C,…], scale[C], bias[C]) {epsilon}
extern const Op InstanceNorm;
/// (x, scale, bias) {axis, epsilon}: normalises over `axis` and all after it. Scale and bias broadcast to x.
extern const Op LayerNorm;

/// (condition of one bool, captured…) {then, else}. A branch sees nothing but its inputs, which are the captured
/// values. Both branches give the same types.
extern const Op If;
/// (condition of one bool, carried…, captured…) {body}: while the condition holds, the body takes the carried and the
/// captured values, and gives the next condition and the next carried values, of the same types. Gives the last ones.
extern const Op Loop;

}  // namespace op

/// The core op of that name. Throws if there is none.
const Op& coreOp(std::string_view name);

}  // namespace willow::ir
