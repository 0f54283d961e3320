"""Elementwise ops. Operands are converted to the type that PyTorch has promoted them to."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from willowrt.torch.translation import Translation, example, require, table, widened

Converter = Callable[..., str]

_NAMESAKES = (
    "Abs Neg Relu Sqrt Reciprocal Exp Log Erf Sigmoid Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh"
)


def plain(op: str) -> Converter:
    return lambda t, *operands: t.op(op, *map(t.tensor, operands))


def rounding(op: str) -> Converter:
    return lambda t, x: t.op(op, t.tensor(x)) if t.result.is_floating_point() else t.tensor(x)


def with_alpha(op: str) -> Converter:
    def convert(t: Translation, a: Any, b: Any, alpha: Any = 1) -> str:
        return t.op(op, t.tensor(a), t.tensor(b) if alpha == 1 else t.op("Mul", t.tensor(b), t.tensor(alpha)))

    return convert


def comparison(op: str, negated: bool = False) -> Converter:
    def convert(t: Translation, a: Any, b: Any) -> str:
        dtype = torch.result_type(*(1 if isinstance(each, torch.SymInt) else each for each in (example(a), example(b))))
        result = t.op(op, *(t.cast(t.tensor(each, dtype), widened(dtype)) for each in (a, b)))
        return t.op("Not", result) if negated else result

    return convert


def bitwise(op: str) -> Converter:
    return lambda t, *operands: plain(op if t.result.dtype == torch.bool else f"Bitwise{op}")(t, *operands)


def divide(t: Translation, a: Any, b: Any, rounding_mode: str | None = None) -> str:
    require(rounding_mode is None or not t.result.is_floating_point())
    x, y = t.tensor(a), t.tensor(b)
    if rounding_mode != "floor":
        return t.op("Div", x, y)
    # Truncating has rounded up where the two kinds of remainder differ.
    rounded_up = t.op("Not", t.op("Equal", t.op("Mod", x, y), t.op("Mod", x, y, fmod=1)))
    return t.op("Sub", t.op("Div", x, y), t.cast(rounded_up, t.result.dtype))


def remainder(t: Translation, a: Any, b: Any) -> str:
    require(not t.result.is_floating_point())
    return t.op("Mod", t.tensor(a), t.tensor(b))


def reciprocal_root(t: Translation, x: Any) -> str:
    return t.op("Reciprocal", t.op("Sqrt", t.tensor(x)))


def truncated_remainder(t: Translation, a: Any, divisor: Any) -> str:
    require(isinstance(divisor, int | float) and divisor != 0)
    return t.op("Mod", t.tensor(a), t.tensor(divisor), fmod=1)


def power(t: Translation, base: Any, exponent: Any) -> str:
    """PyTorch takes roots as such, which differs from a power at −0 and −∞."""
    if isinstance(exponent, float) and abs(exponent) == 0.5:
        return t.op("Sqrt", t.tensor(base)) if exponent > 0 else reciprocal_root(t, base)
    require(t.result.is_floating_point() or (isinstance(exponent, int) and exponent >= 0))
    return t.op("Pow", t.tensor(base), t.tensor(exponent))


def clamp(t: Translation, x: Any, min: Any = None, max: Any = None) -> str:
    result = t.tensor(x)
    for op, bound in (("Max", min), ("Min", max)):
        result = result if bound is None else t.op(op, result, t.tensor(bound))
    return result


def with_reals(t: Translation, op: str, x: Any, **attributes: float) -> str:
    """ONNX's attributes are float32, which would round a float64 result."""
    require(t.result.dtype != torch.float64 or all(float(np.float32(each)) == each for each in attributes.values()))
    return t.op(op, t.tensor(x), **{name: float(each) for name, each in attributes.items()})


def elu(t: Translation, x: Any, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> str:
    require(input_scale == 1)
    return with_reals(t, "Selu", x, alpha=alpha, gamma=scale)


CONVERTERS = table(
    {
        **{op.lower(): plain(op) for op in _NAMESAKES.split()},
        **{op.lower(): rounding(op) for op in ("Ceil", "Floor", "Round")},
        "rsqrt": reciprocal_root,
        "add.Tensor add.Scalar": with_alpha("Add"),
        "sub.Tensor sub.Scalar": with_alpha("Sub"),
        "mul.Tensor mul.Scalar": plain("Mul"),
        "div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode": divide,
        "floor_divide": lambda t, a, b: divide(t, a, b, "floor"),
        "remainder.Tensor remainder.Scalar": remainder,
        "fmod.Scalar": truncated_remainder,
        "pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar": power,
        "minimum": plain("Min"),
        "maximum": plain("Max"),
        "clamp clamp.Tensor": clamp,
        "hardtanh": lambda t, x, min_val=-1, max_val=1: clamp(t, x, min_val, max_val),
        "eq.Tensor eq.Scalar": comparison("Equal"),
        "ne.Tensor ne.Scalar": comparison("Equal", negated=True),
        "lt.Tensor lt.Scalar": comparison("Less"),
        "le.Tensor le.Scalar": comparison("LessOrEqual"),
        "gt.Tensor gt.Scalar": comparison("Greater"),
        "ge.Tensor ge.Scalar": comparison("GreaterOrEqual"),
        **{f"logical_{op.lower()}": plain(op) for op in ("And", "Or", "Xor", "Not")},
        **{f"bitwise_{op.lower()}.Tensor bitwise_{op.lower()}.Scalar": bitwise(op) for op in ("And", "Or", "Xor")},
        "bitwise_not": bitwise("Not"),
        "isnan": lambda t, x: t.op("IsNaN", t.same(x)),
        "isinf": lambda t, x: t.op("IsInf", t.same(x)),
        "where.self": lambda t, condition, a, b: t.op("Where", t.same(condition), t.tensor(a), t.tensor(b)),
        "gelu": lambda t, x, approximate="none": t.op("Gelu", t.tensor(x), approximate=approximate),
        "silu": lambda t, x: t.op("Mul", t.tensor(x), t.op("Sigmoid", t.tensor(x))),
        "hardswish": plain("HardSwish"),
        "hardsigmoid": lambda t, x: with_reals(t, "HardSigmoid", x, alpha=1 / 6, beta=0.5),
        "leaky_relu": lambda t, x, negative_slope=0.01: with_reals(t, "LeakyRelu", x, alpha=negative_slope),
        "elu": elu,
    }
)
