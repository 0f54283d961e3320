"""Resize from the text of ONNX, with coordinates in exact fractions.

Both peers round those, and so miss ties, and blend by shares that are off by a rounding of the axis's whole length.
"""

import math
from fractions import Fraction

import numpy as np

HALF = Fraction(1, 2)
ROUNDINGS = {
    b"floor": math.floor,
    b"ceil": math.ceil,
    b"round_prefer_floor": lambda x: math.ceil(x - HALF),
    b"round_prefer_ceil": lambda x: math.floor(x + HALF),
}


def coordinate(mode, position, size, scale):
    count = math.floor(size * scale)
    centred = (position + HALF) / scale - HALF
    return {
        b"half_pixel": centred,
        b"half_pixel_symmetric": centred + HALF * size * (1 - count / (size * scale)),
        b"pytorch_half_pixel": centred if count > 1 else 0,
        b"align_corners": Fraction(position * (size - 1), max(count - 1, 1)),
        b"asymmetric": position / scale,
    }[mode]


def is_nearest_resize(step):
    return step.node.op_type == "Resize" and step.attribute("mode") == b"nearest"


def is_linear_resize(step):
    return step.node.op_type == "Resize" and step.attribute("mode") == b"linear" and not step.attribute("antialias")


def resize(step, operands):
    x, target = operands[step.node.input[0]], operands[step.node.input[-1]].tolist()
    mode, dtype = step.attribute("coordinate_transformation_mode"), x.dtype
    for axis, (size, given) in enumerate(zip(x.shape, target, strict=True)):
        if size == 0:
            continue
        scale = Fraction(given, size) if isinstance(given, int) else Fraction(given)
        places = [min(max(coordinate(mode, i, size, scale), 0), size - 1) for i in range(math.floor(size * scale))]
        if is_nearest_resize(step):
            x = x.take([ROUNDINGS[step.attribute("nearest_mode")](place) for place in places], axis)
            continue
        low, high = (x.astype(np.float64).take(list(map(side, places)), axis) for side in (math.floor, math.ceil))
        x = low + (high - low) * np.float64([place % 1 for place in places]).reshape(-1, *[1] * (x.ndim - axis - 1))
    return x.astype(dtype)
