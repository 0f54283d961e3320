"""ONNX Runtime's own ops, as published models carry them."""

import math
from functools import partial

import numpy as np

from ..graph import require
from . import layers, movement, quantized


def contrib(g):
    return partial(g.op, domain="com.microsoft")


def require_floats(x):
    require(x.dtype in (np.float32, np.float16) and x.rank > 0 and all(array.size for array in x.arrays))


def fused(g, x):
    require_floats(x)
    op, width = g.pick("Gelu", "BiasGelu", "FastGelu", "QuickGelu", "FusedMatMul", "FusedConv"), x.shape[-1]
    if op == "FusedConv":
        attributes = layers.window(g, x, (1, 3, 3))
        shape, groups = layers.filters_for(g, x, attributes)
        activation, parameters = g.pick(("Relu", None), ("Clip", [0.0, 6.0]), ("LeakyRelu", [0.1]), ("Tanh", None))
        operands = x, g.weight(shape, x.dtype, math.prod(shape[1:]) ** -0.5), g.weight(shape[:1], x.dtype)
        return contrib(g)(
            op, *operands, **attributes, group=groups, activation=activation, activation_params=parameters
        )
    if op == "FusedMatMul":
        require(x.rank > 1)
        flip_a, flip_b = g.pick(0, 0, 1), g.pick(0, 1)
        shape = [x.shape[-1 - flip_a], g.pick(*layers.CHANNELS)]
        weights = g.weight(shape[:: -1 if flip_b else 1], x.dtype, layers.scale_for(shape[0]))
        return contrib(g)(op, x, weights, transA=flip_a, transB=flip_b, alpha=g.maybe(0.5))
    return contrib(g)(op, x, *[g.weight([width], x.dtype)] * (op in ("BiasGelu", "FastGelu")))


def skip_norm(g, x):
    require_floats(x)
    x, op = movement.with_rank(g, x, 3), g.pick("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
    vectors = [g.weight(x.shape[-1:], x.dtype) for _ in range(g.between(1, 2 if "Simplified" in op else 3))]
    return contrib(g)(op, x, g.same(x), *vectors, epsilon=g.pick(1e-5, 0.1))


def multi_head_attention(g, x):
    require_floats(x)
    x = movement.with_rank(g, x, 3)
    batch, _, width = x.shape
    heads, length = math.gcd(layers.fixed(x, -1), g.pick(1, 2, 4)), g.pick(1, 6, g.open_size(2, 9, 40))
    keys, values = (g.input([batch, length, width], x.dtype) for _ in range(2))
    bias = g.weight([3 * width], x.dtype) if g.chance(0.5) else None
    masks = [(g.random.random(shape) < 0.7).astype(np.int32) for shape in g.each_feed([batch, length])]
    for mask in masks:
        mask[:, 0] = 1
    return contrib(g)(
        "MultiHeadAttention", x, keys, values, bias, g.fed(masks) if g.chance(0.5) else None, num_heads=heads
    )


def group_query_attention(g, x):
    """A step of a decoder, with a past that differs from feed to feed."""
    require_floats(x)
    groups, share, depth = g.pick(1, 2, 3), g.pick(1, 2, 3), g.pick(16, 32)
    length, past = g.open_size(1, 1, 3, 18), g.open_size(0, 1, 5, 40)
    source = g.input([1, length, 8], x.dtype)
    q, k, v = (g.op("MatMul", source, g.weight([8, n * depth], x.dtype, 0.3)) for n in (groups * share, groups, groups))
    pasts = [g.input([1, groups, past, depth], x.dtype) for _ in range(2)]
    totals = [np.int32(sum(sizes)) for sizes in g.each_feed([length, past])]
    angles = g.random.uniform(-3, 3, [64, depth // 2])
    tables = [g.constant(function(angles), x.dtype) for function in (np.cos, np.sin)] * g.chance(0.6)
    operands = q, k, v, *pasts, g.fed([[total - 1] for total in totals]), g.fed(totals), *tables
    attributes = {
        "do_rotary": len(tables) // 2,
        "rotary_interleaved": g.pick(0, 1),
        "local_window_size": g.maybe(4, 0.2),
    }
    results = contrib(g)(
        "GroupQueryAttention", *operands, num_heads=groups * share, kv_num_heads=groups, **attributes, outputs=3
    )
    return results[0]


def few_bit_product(g, x):
    require_floats(x)
    depth, columns = layers.fixed(x, -1), g.pick(*layers.CHANNELS)
    bits, block = g.pick(4, 4, 8), g.pick(16, 32, 128)
    blocks = -(-depth // block)
    codes = g.constant(quantized.any_bytes(g, [columns, blocks, block * bits // 8], np.uint8))
    scales = g.constant(g.random.uniform(-1, 1, [columns, blocks]) * 2.0**-bits, x.dtype)
    zeros = g.constant(quantized.any_bytes(g, [columns, -(-blocks * bits // 8)], np.uint8)) if g.chance(0.5) else None
    bias = g.weight([columns], x.dtype) if g.chance(0.3) else None
    return contrib(g)(
        "MatMulNBits", x, codes, scales, zeros, None, bias, K=depth, N=columns, bits=bits, block_size=block
    )


def on_bytes(g, x):
    require(x.rank >= 2 and all(array.size for array in x.arrays))
    op = g.pick("QLinearAdd", "QLinearMul", "QLinearSigmoid", "QLinearLeakyRelu", "MatMulIntegerToFloat", "Dynamic")
    if op.startswith("QLinear"):
        x = quantized.as_bytes(g, x)
        operands = [x, *quantized.grid(g, x.dtype)]
        if op in ("QLinearAdd", "QLinearMul"):
            operands += [g.partner(x.shape, x.dtype), *quantized.grid(g, x.dtype)]
        return contrib(g)(op, *operands, *quantized.grid(g, x.dtype))
    columns, weight_type = g.pick(*layers.CHANNELS), quantized.byte_type(g)
    weights = g.constant(quantized.any_bytes(g, [layers.fixed(x, -1), columns], weight_type))
    scale, zero = quantized.grid(g, weight_type, g.pick((), [columns]), step=0.002)
    bias = g.weight([columns], np.dtype(np.float32)) if g.chance(0.5) else None
    if op == "Dynamic":
        require(quantized.quantizable(x) and not x.rounded and all(array.any() for array in x.arrays))
        return contrib(g)("DynamicQuantizeMatMul", x, weights, scale, zero, bias)
    x = quantized.as_bytes(g, x)
    require(x.dtype == np.uint8 or weight_type == np.int8)
    own_scale, own_zero = quantized.grid(g, x.dtype)
    return contrib(g)(op, x, weights, own_scale, scale, own_zero, zero, bias)
