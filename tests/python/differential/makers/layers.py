"""Convolutions, pools, resizing, products, norms, reductions and recurrences."""

import math

import numpy as np

from ..graph import require
from .movement import any_axis, sizes_of, some_axes, with_rank

CHANNELS = (1, 2, 3, 4, 7, 16, 24, 33, 64, 70)
#: Multiply-adds in one node, which keeps the reference evaluator quick.
MOST_WORK = 30_000_000


def fixed(x, axis):
    require(-x.rank <= axis < x.rank and isinstance(x.shape[axis], int) and x.shape[axis] > 0)
    return x.shape[axis]


def require_picture(x):
    require(3 <= x.rank <= 5 and all(x.least(axis) > 0 for axis in range(1, x.rank)))


def window(g, x, tap_counts, dilates=True):
    """Attributes for a window that fits x, with padding smaller than it."""
    require_picture(x)
    count = x.rank - 2
    taps = [g.pick(*tap_counts)] * count if g.chance(0.7) else [g.pick(*tap_counts) for _ in range(count)]
    plain = g.chance(0.5)
    strides = [1 if plain else g.pick(1, 2, 2, 3) for _ in taps]
    if g.chance(0.15):
        return {"kernel_shape": taps, "strides": strides, "auto_pad": g.pick("SAME_UPPER", "SAME_LOWER")}
    dilations = [1 if plain or not dilates else g.pick(1, 1, 2) for _ in taps]
    pads = [g.pick(0, n // 2, n // 2, n - 1) for n in taps * 2]
    for axis, (n, dilation) in enumerate(zip(taps, dilations, strict=True)):
        if x.least(axis + 2) + pads[axis] + pads[axis + count] <= (n - 1) * dilation:
            pads[axis], pads[axis + count], dilations[axis] = n // 2, n // 2, 1
    return {
        "kernel_shape": taps,
        "strides": strides,
        "pads": pads,
        "dilations": None if plain or not dilates else dilations,
    }


def filters_for(g, x, attributes):
    """The shape of a convolution's weights, and its number of groups."""
    channels = fixed(x, 1)
    groups = g.pick(1, 1, 1, channels, math.gcd(channels, 4))
    filters = g.pick(*CHANNELS, channels) if groups == 1 else groups * g.pick(1, 1, 1, 2, 5)
    shape = [filters, channels // groups, *attributes["kernel_shape"]]
    require(max(array.size for array in x.arrays) // channels * math.prod(shape) <= MOST_WORK)
    return shape, groups


def conv(g, x):
    require(x.is_float)
    attributes = window(g, x, (1, 1, 3, 3, 3, 5, 7, 2) if x.rank < 5 else (1, 2, 3))
    shape, groups = filters_for(g, x, attributes)
    weights = g.weight(shape, x.dtype, math.prod(shape[1:]) ** -0.5)
    return g.op(
        "Conv", x, weights, B=g.weight(shape[:1], x.dtype) if g.chance(0.7) else None, group=groups, **attributes
    )


def dense_conv(g, x):
    """With the windows and the many channels that Winograd's algorithm takes."""
    require(x.is_float and x.rank in (3, 4) and fixed(x, 1) >= 16)
    require_picture(x)
    taps = g.pick([3, 3], [3, 3], [3, 3], [5, 5], [1, 3], [3, 1], [1, 5], [5, 1])[4 - x.rank :]
    pads = [
        g.pick(n // 2, n // 2, n - 1, 0 if x.least(2 + i % len(taps)) >= n else n // 2) for i, n in enumerate(taps * 2)
    ]
    shape = [g.pick(16, 32, 33, 64, 70, fixed(x, 1)), fixed(x, 1), *taps]
    require(max(array.size for array in x.arrays) // shape[1] * math.prod(shape) <= MOST_WORK)
    weights = g.weight(shape, x.dtype, math.prod(shape[1:]) ** -0.5)
    return g.op("Conv", x, weights, g.weight(shape[:1], x.dtype), pads=pads)


def conv_transpose(g, x):
    require(x.is_float)
    attributes = window(g, x, (1, 2, 3, 4))
    (filters, depth, *taps), groups = filters_for(g, x, attributes)
    if "pads" in attributes:
        attributes["pads"] = [min(pad, (n - 1) // 2) for pad, n in zip(attributes["pads"], taps * 2, strict=True)]
        attributes["output_padding"] = g.maybe([g.between(0, stride - 1) for stride in attributes["strides"]])
    else:
        require(all(n >= stride for n, stride in zip(taps, attributes["strides"], strict=True)))
    weights = g.weight([depth * groups, filters // groups, *taps], x.dtype, (depth * math.prod(taps)) ** -0.5)
    bias = g.weight([filters], x.dtype) if g.chance(0.5) else None
    return g.op("ConvTranspose", x, weights, B=bias, group=groups, **attributes)


def pool(g, x):
    require_picture(x)
    if g.chance(0.2):
        return g.op(g.pick("GlobalAveragePool", "GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"), x)
    op = g.pick("MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool")
    # A dilated window could step over a small picture, and hold nothing but padding.
    roomy = all(x.least(axis) > 1 for axis in range(2, x.rank))
    attributes = window(g, x, (1, 2, 2, 3, 3), dilates=roomy and (op == "MaxPool" or g.opset >= 19))
    if "pads" in attributes:
        attributes["ceil_mode"] = g.maybe(1, 0.4)
    if op == "MaxPool" and g.chance(0.15):
        return g.pick(*g.op(op, x, **attributes, storage_order=g.pick(0, 1), outputs=2))
    extra = {"AveragePool": {"count_include_pad": g.pick(0, 1)}, "LpPool": {"p": g.pick(1, 2, 3)}}.get(op, {})
    return g.op(op, x, **attributes, **extra)


def resize(g, x):
    require_picture(x)
    mode = g.pick("nearest", "nearest", "linear", "linear", "cubic") if x.is_float else "nearest"
    coordinates = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": g.pick(*coordinates, *["half_pixel_symmetric"] * (g.opset >= 19)),
        "nearest_mode": g.pick("floor", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
    }
    if mode == "cubic":
        attributes |= {"cubic_coeff_a": g.maybe(-0.5), "exclude_outside": g.maybe(1)}
    if mode != "nearest" and g.opset >= 18:
        attributes["antialias"] = g.maybe(1, 0.2)
    empty = g.constant([], np.float32) if g.opset < 13 else None
    if g.chance(0.3):
        sizes = sizes_of(g, x, [[0], [1], *(g.between(1, 12) for _ in x.shape[2:])])
        require(x.least(0) > 0)
        return g.op("Resize", x, empty, empty, sizes, **attributes)
    scales = [g.pick(1, 2, 2, 2, 3, 1.5, *[0.5, 0.75] * (x.least(axis) > 1)) for axis in range(2, x.rank)]
    return g.op("Resize", x, empty, g.parameter([1, 1, *scales], np.float32), **attributes)


def grid_sample(g, x):
    require(x.rank == 4 and x.is_float)
    require_picture(x)
    grid = g.weight([x.shape[0], g.pick(1, 4), g.pick(2, 5), 2], x.dtype, 0.7)
    mode = g.pick("linear", "cubic") if g.opset >= 20 else g.pick("bilinear", "bicubic")
    padding = g.pick("zeros", "border", "reflection")
    return g.op("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=g.pick(0, 1))


def scale_for(depth):
    return max(depth if isinstance(depth, int) else max(depth), 1) ** -0.5


def matmul(g, x):
    require(x.rank > 0 and x.dtype != bool)
    columns = g.pick(*CHANNELS, 130, 300)
    batch = [size if g.chance(0.7) else 1 for size in x.shape[:-2]] if g.chance(0.3) else []
    if x.rank > 1 and g.chance(0.15):
        return g.op("MatMul", g.weight([*batch, columns, x.shape[-2]], x.dtype, scale_for(x.shape[-2])), x)
    if x.rank > 1 and g.chance(0.1):
        return g.op("MatMul", x, g.op("Transpose", g.same(x), perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2]))
    shape = [x.shape[-1]] if g.chance(0.1) else [*batch, x.shape[-1], g.pick(columns, columns, x.shape[-1])]
    y = g.op("MatMul", x, g.weight(shape, x.dtype, scale_for(x.shape[-1])))
    return g.op("Add", y, g.partner(y.shape, y.dtype, widens=True)) if g.chance(0.5) else y


def gemm(g, x):
    require(x.dtype != bool)
    x = x if x.rank == 2 else g.op("Flatten", x, axis=g.between(0, x.rank))
    flip_a, flip_b, columns = g.pick(0, 0, 1), g.pick(0, 1), g.pick(*CHANNELS)
    rows, depth = x.shape[:: -1 if flip_a else 1]
    require(max(array.size for array in x.arrays) < 5000)
    weights = g.weight([depth, columns][:: -1 if flip_b else 1], x.dtype, scale_for(depth))
    bias = g.partner([rows, columns], x.dtype) if g.chance(0.8) else None
    alpha, beta = (g.maybe(g.pick(0.5, -1.0, 2.0) if x.is_float else 2.0, 0.3) for _ in range(2))
    return g.op("Gemm", x, weights, C=bias, transA=flip_a, transB=flip_b, alpha=alpha, beta=beta)


def einsum(g, x):
    require(0 < x.rank <= 4 and x.dtype != bool)
    sizes = dict(zip("abcd", x.shape, strict=False))
    left = "".join(sizes)
    sizes["z"] = g.pick(1, 3, 8)
    right = "".join(g.random.permutation(list(sizes))[: g.between(1, min(len(sizes), 3))])
    result = "".join(letter for letter in g.random.permutation(sorted(set(left + right))) if g.chance(0.7))
    other = g.weight([sizes[letter] for letter in right], x.dtype, 0.3)
    return g.op("Einsum", x, other, equation=f"{left},{right}" + (f"->{result}" if g.chance(0.85) else ""))


def softmax(g, x):
    return g.op(g.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=g.spelled(any_axis(g, x), x.rank))


def reduction(g, x):
    op = g.pick("Sum", "Sum", "Mean", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "Prod", "LogSumExp", "LogSum")
    axes = g.maybe([g.spelled(axis, x.rank) for axis in some_axes(g, x)], 0.9)
    terms = [math.prod(array.shape[axis] for axis in axes or range(x.rank)) for array in x.arrays]
    # ONNX defines neither the mean of nothing, nor how these round on integers.
    require(op != "Mean" or min(terms) > 0)
    require(x.is_float or op not in ("Mean", "L2", "LogSumExp", "LogSum"))
    # A long product underflows or overflows on the way in one order, and not in another.
    require(op != "Prod" or not x.is_float or max(terms) <= 4)
    return g.op(f"Reduce{op}", g.op("Abs", x) if op == "LogSum" else x, axes=axes, keepdims=g.pick(0, 1, 1))


def along_axis(g, x):
    axis = any_axis(g, x)
    op, spelled = g.pick("CumSum", "ArgMax", "ArgMin", "TopK", "Hardmax"), g.spelled(axis, x.rank)
    if op == "CumSum":
        require(max(array.shape[axis] for array in x.arrays) <= 256)
        return g.op(op, x, axis=spelled, exclusive=g.pick(0, 1), reverse=g.pick(0, 1))
    # A disturbance breaks ties in more ways than can be sampled.
    require((x.least(axis) > 0 or op == "Hardmax") and not x.rounded)
    if op == "TopK":
        return g.pick(*g.op(op, x, K=[g.between(1, x.least(axis))], axis=spelled, largest=g.pick(0, 1), outputs=2))
    if op == "Hardmax":
        return g.op(op, x, axis=spelled)
    return g.op(op, x, axis=spelled, keepdims=g.pick(0, 1), select_last_index=g.maybe(1))


def batch_norm(g, x):
    require(x.is_float)
    channels = [fixed(x, 1)]
    variance = g.parameter(g.random.uniform(0.2, 2, channels), x.dtype)
    operands = (g.weight(channels, x.dtype) for _ in range(3))
    return g.op("BatchNormalization", x, *operands, variance, epsilon=g.maybe(0.1))


def norm(g, x):
    require(x.is_float)
    if x.dtype == np.float16 and g.chance(0.5):
        # The squares of a few hundred are beyond float16.
        x = g.input(x.shape, x.dtype, scale=300)
    op = g.pick("Layer", "Layer", "Instance", "Group", "RMS", "Lp", "LRN")
    axis, epsilon = g.pick(any_axis(g, x), x.rank - 1), g.pick(None, 1e-3, 0.1)
    if op in ("Layer", "RMS"):
        require(all(x.least(i) > 0 for i in range(axis, x.rank)))
        bias = g.weight(x.shape[axis:], x.dtype) if op == "Layer" and g.chance(0.7) else None
        scale = g.weight(x.shape[axis:], x.dtype)
        return g.op(f"{op}Normalization", x, scale, B=bias, axis=g.spelled(axis, x.rank), epsilon=epsilon)
    if op == "Lp":
        return g.op("LpNormalization", x, axis=g.spelled(axis, x.rank), p=g.pick(1, 2))
    require_picture(x)
    if op == "LRN":
        require(x.rank == 4)
        return g.op("LRN", x, size=g.pick(1, 3, 5), alpha=0.1, beta=g.pick(0.5, 0.75), bias=g.pick(1.0, 2.0))
    channels = fixed(x, 1)
    require(op == "Instance" or g.opset >= 21)
    groups = math.gcd(channels, g.pick(1, 2, 4, 8)) if op == "Group" else None
    scale, bias = (g.weight([channels], x.dtype) for _ in range(2))
    return g.op(f"{op}Normalization", x, scale, bias, epsilon=epsilon, num_groups=groups)


def recurrence(g, x):
    x = with_rank(g, x, 3)
    require(x.is_float and x.least(0) > 0 and x.least(1) > 0)
    require(max(array.shape[0] for array in x.arrays) <= 24)
    op, gates = g.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction, hidden, depth = g.pick("forward", "reverse", "bidirectional"), g.pick(1, 3, 16, 21, 70), fixed(x, 2)
    sides = 2 if direction == "bidirectional" else 1

    def optional(*shape):
        return g.weight([sides, *shape], x.dtype, 0.5) if g.chance(0.5) else None

    named = {"B": optional(2 * gates * hidden), "initial_h": optional(x.shape[1], hidden)}
    if op == "LSTM":
        named |= {"initial_c": optional(x.shape[1], hidden), "P": optional(3 * hidden)}
    if op == "GRU":
        named["linear_before_reset"] = g.pick(0, 1)
    if g.chance(0.3):
        lengths = [g.random.integers(1, len(a), a.shape[1], np.int32, endpoint=True) for a in x.arrays]
        named["sequence_lens"] = g.fed(lengths)
    if g.chance(0.2):
        named["clip"] = 0.5
    if g.chance(0.2):
        named["activations"] = [g.pick("Tanh", "Sigmoid", "Softsign") for _ in range(sides * max(gates - 1, 1))]
    weights = [g.weight([sides, gates * hidden, size], x.dtype, 0.5 * size**-0.5) for size in (depth, hidden)]
    results = g.op(op, x, *weights, **named, direction=direction, hidden_size=hidden, outputs=2 + (op == "LSTM"))
    return g.pick(*results)
