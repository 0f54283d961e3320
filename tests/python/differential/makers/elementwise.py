"""Elementwise ops and casts, on every type."""

import ml_dtypes
import numpy as np

from ..graph import require
from ..steps import FLOATS, element_type

INTEGERS = tuple(np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64))
TYPES = (*FLOATS, *INTEGERS, np.dtype(bool))


def activation(g, x):
    if not x.is_float:
        return g.op(g.pick("Relu", "Abs", "Neg", "Sign", "Not", "BitwiseNot"), x)
    alpha = g.maybe(g.pick(0.1, 0.5, 2.0))
    op, attributes = g.pick(
        *((op, {}) for op in ("Relu", "Relu", "Relu", "Sigmoid", "Tanh", "HardSwish", "Abs", "Neg", "Softplus")),
        *((op, {}) for op in ("Softsign", "Mish", "Erf", "Identity")),
        *((op, {"alpha": alpha}) for op in ("LeakyRelu", "Elu", "Selu", "Celu")),
        ("LeakyRelu", {"alpha": -0.5}),
        ("HardSigmoid", {"alpha": alpha, "beta": g.maybe(0.25)}),
        ("Gelu", {"approximate": g.pick(None, "tanh")}),
    )
    return g.op(op, x, **attributes)


def function(g, x):
    require(x.is_float)
    op = g.pick(
        *("Exp", "Log", "Sqrt", "Reciprocal", "Exp", "Log", "Sqrt", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan"),
        *("Sinh", "Cosh", "Asinh", "Acosh", "Atanh"),
    )
    # A disturbance of a period or more says nothing of where the result may lie.
    require(not x.rounded or op not in ("Sin", "Cos", "Tan") or all(np.all(np.abs(a) < 16) for a in x.arrays))
    return g.op(op, g.op("Abs", x) if op in ("Log", "Sqrt") and g.chance(0.7) else x)


def threshold(g, x):
    op = g.pick("Floor", "Ceil", "Round", "Sign", "ThresholdedRelu", "Shrink", "IsNaN", "IsInf")
    require(x.is_float)
    if op == "IsInf":
        return g.op(op, x, detect_negative=g.pick(0, 1), detect_positive=g.pick(0, 1))
    return g.op(op, x, **({"bias": 0.25, "lambd": g.pick(0.5, 1.0)} if op == "Shrink" else {}))


def arithmetic(g, x):
    if x.dtype == bool:
        ops = ("And", "Or", "Xor")
    else:
        ops = ("Add", "Add", "Add", "Sub", "Mul", "Mul", "Max", "Min")
        ops += ("Sum", "Mean") if x.is_float else ("BitwiseAnd", "BitwiseOr", "BitwiseXor")
    op = g.pick(*ops)
    count = g.pick(0, 1, 1, 2) if op in ("Max", "Min", "Sum", "Mean") else 1
    operands = [x, *(g.partner(x.shape, x.dtype, widens=True) for _ in range(count))]
    return g.op(op, *operands[:: g.pick(1, -1)])


def scalar(g, x, number):
    """Its rank may be higher than that of x."""
    return g.constant(np.full([1] * g.pick(0, 0, 0, 1, x.rank, x.rank + 1), number), x.dtype)


def with_scalar(g, x):
    """The operands that simplification looks for."""
    require(x.dtype != bool)
    op = g.pick("Add", "Sub", "Mul", "Div", "Max", "Min")
    numbers = (0, -0.0, 1, 1, -1, 2, 0.5, 3, 6) if x.is_float else (0, 1, 1, 2, 3, 6)
    number = g.pick(*numbers, *((np.inf, -np.inf) if x.is_float and op in ("Max", "Min") else ()))
    if op == "Div" and g.chance(0.3) and x.is_float:
        return g.op(op, scalar(g, x, number), x)
    require(op != "Div" or number != 0)
    return g.op(op, *[x, scalar(g, x, number)][:: 1 if op == "Div" else g.pick(1, 1, -1)])


def division(g, x):
    require(x.dtype != bool)
    if x.is_float and g.chance(0.8):
        return g.op("Div", x, g.partner(x.shape, x.dtype, widens=True))
    # A remainder jumps at every multiple.
    require(not x.rounded)
    divisors = (1, 2, 3, 7, 100) + ((-2, -7) if x.dtype.kind != "u" else ())
    shape = [size if isinstance(size, int) and g.chance(0.5) else 1 for size in x.shape]
    divisor = g.parameter(g.random.choice(divisors, shape), x.dtype)
    if x.is_float or g.chance(0.5):
        return g.op("Mod", x, divisor, fmod=1 if x.is_float else g.pick(0, 1))
    return g.op("Div", x, divisor)


def power(g, x):
    if not x.is_float:
        # ONNX does not say whether a power that overflows wraps.
        require(x.dtype != bool and all(np.all(np.abs(a.astype(float)) < 1000) for a in x.arrays))
        return g.op("Pow", x, g.parameter(g.pick(0, 1, 2, 3), x.dtype))
    if g.opset >= 12 and g.chance(0.2):
        return g.op("Pow", x, g.parameter(g.pick(-1, 0, 2, 3), g.pick(np.int32, np.int64)))
    return g.op("Pow", x, scalar(g, x, g.pick(2, 2, 3, 0.5, -1, 1, 0, -0.5, 1.5, 4)))


def shift(g, x):
    require(x.dtype.kind == "u")
    return g.op(
        "BitShift", x, g.parameter(g.between(0, x.dtype.itemsize * 8 - 1), x.dtype), direction=g.pick("LEFT", "RIGHT")
    )


def clip(g, x):
    require(x.dtype != bool)
    lows, highs = ((0, -1, 0.5, -np.inf), (6, 1, 0.25, np.inf)) if x.is_float else ((0, 2), (6, 1))
    low, high = (g.maybe(np.asarray(g.pick(*limits), x.dtype), 0.8) for limits in (lows, highs))
    return g.op("Clip", x, min=low, max=high)


def prelu(g, x):
    return g.op("PRelu", x, g.partner(x.shape, x.dtype))


def comparison(g, x):
    other = g.partner(x.shape, x.dtype, widens=True)
    # No disturbance makes two numbers equal.
    equal = () if x.rounded or other.rounded else ("Equal", "Equal")
    return g.op(g.pick("Less", "Greater", "LessOrEqual", "GreaterOrEqual", *equal), x, other)


def selection(g, x):
    condition = comparison(g, x) if g.chance(0.6) else g.partner(x.shape, np.dtype(bool), widens=True)
    condition = g.op("Not", condition) if g.chance(0.2) else condition
    return g.op("Where", condition, *[x, g.partner(x.shape, x.dtype)][:: g.pick(1, -1)])


def cast(g, x):
    """Often there and back, which may or may not lose something."""
    y = x
    for dtype in g.pick([g.pick(*TYPES)], [g.pick(*TYPES), x.dtype], [g.pick(*TYPES), g.pick(*TYPES)], [np.float32]):
        require(g.opset >= 13 or dtype != ml_dtypes.bfloat16)
        # Whether a rounded number is exactly zero is anyone's guess.
        require(not (y.rounded and y.is_float and dtype == np.bool_))
        y = g.op("CastLike", y, g.constant(0, dtype)) if g.chance(0.1) else g.op("Cast", y, to=element_type(dtype))
    return y
