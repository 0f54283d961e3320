"""Nearest Resize from the text of ONNX, in exact fractions. Both peers round its coordinates, and so miss ties."""

import math
from fractions import Fraction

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


def nearest_resize(step, operands):
    x, target = operands[step.node.input[0]], operands[step.node.input[-1]].tolist()
    mode, rounding = step.attribute("coordinate_transformation_mode"), ROUNDINGS[step.attribute("nearest_mode")]
    for axis, (size, given) in enumerate(zip(x.shape, target, strict=True)):
        scale = Fraction(given, size) if isinstance(given, int) else Fraction(given)
        chosen = [rounding(coordinate(mode, i, size, scale)) for i in range(math.floor(size * scale))]
        x = x.take([min(max(index, 0), size - 1) for index in chosen], axis) if size else x
    return x
