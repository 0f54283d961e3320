"""Quantised ops, with bytes over their whole range, which is where narrow sums saturate."""

import numpy as np

from ..graph import require
from ..steps import element_type
from . import layers


def any_bytes(g, shape, dtype):
    limits = np.iinfo(dtype)
    if g.chance(0.3):
        return g.random.choice([limits.min, limits.max], shape).astype(dtype)
    return g.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def grid(g, dtype, shape=(), step=None):
    """A scale and a zero point."""
    step = step or g.pick(0.03, 0.03, 1)
    scale = (
        g.random.uniform(step / 2, step * 2, shape) if g.chance(0.7) else np.full(shape, 2.0 ** round(np.log2(step)))
    )
    zero = any_bytes(g, shape, dtype) if g.chance(0.4) else np.full(shape, 128 if dtype == np.uint8 else 0, dtype)
    return g.parameter(scale, np.float32), g.parameter(zero)


def byte_type(g):
    return g.pick(np.uint8, np.int8)


def quantizable(x):
    # ONNX does not say what NaN becomes.
    return x.dtype == np.float32 and all(np.isfinite(array).all() for array in x.arrays)


def as_bytes(g, x):
    if x.dtype in (np.uint8, np.int8):
        return x
    if quantizable(x) and g.chance(0.3):
        return g.op("QuantizeLinear", x, *grid(g, byte_type(g)))
    dtype = byte_type(g)
    return g.fed([any_bytes(g, array.shape, dtype) for array in x.arrays])


def round_trip(g, x):
    require(quantizable(x))
    if g.chance(0.2) and not x.rounded and all(array.any() for array in x.arrays):
        return g.op("DequantizeLinear", *g.op("DynamicQuantizeLinear", x, outputs=3))
    axis = g.between(0, x.rank - 1) if x.rank and g.opset >= 13 and g.chance(0.3) else None
    steps = grid(g, byte_type(g), () if axis is None else [layers.fixed(x, axis)])
    return g.op("DequantizeLinear", g.op("QuantizeLinear", x, *steps, axis=axis), *steps, axis=axis)


def layer(g, x):
    """A product or a convolution of bytes: in integers, in operator form, or between DequantizeLinear nodes."""
    x, weight_type = as_bytes(g, x), byte_type(g)
    if x.rank > 2 and g.chance(0.5):
        op, attributes, axis = "Conv", layers.window(g, x, (1, 1, 3, 3, 2)), 0
        shape, attributes["group"] = layers.filters_for(g, x, attributes)
    else:
        require(x.rank >= 2)
        op, attributes, axis, shape = "MatMul", {}, 1, [layers.fixed(x, -1), g.pick(*layers.CHANNELS)]
    weights, own_grid = g.parameter(any_bytes(g, shape, weight_type)), grid(g, x.dtype)
    per_filter = g.opset >= 13 and g.chance(0.4)
    weight_grid = grid(g, weight_type, [shape[axis]] if per_filter else (), step=0.002)
    form = g.pick("integer", "operator", "pairs")
    if form == "integer":
        y = g.op(f"{op}Integer", x, weights, own_grid[1], weight_grid[1], **attributes)
        return g.op("Mul", g.op("Cast", y, to=element_type(np.float32)), own_grid[0]) if g.chance(0.5) else y
    if form == "operator":
        bias = [g.constant(g.random.integers(-999, 999, shape[:1]), np.int32)] * (op == "Conv" and g.chance(0.5))
        operands = x, *own_grid, weights, *weight_grid, *grid(g, x.dtype), *bias
        return g.op(f"QLinear{op}", *operands, **attributes)
    weights = g.op("DequantizeLinear", weights, *weight_grid, axis=axis if per_filter else None)
    y = g.op(op, g.op("DequantizeLinear", x, *own_grid), weights, **attributes)
    return round_trip(g, y) if g.chance(0.5) else y
