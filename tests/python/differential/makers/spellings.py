"""The runs of nodes that passes recognise or fuse, and near misses of them that must be left alone."""

import math

import numpy as np

from ..graph import require
from ..steps import element_type
from . import elementwise, layers, movement
from .elementwise import scalar

#: How often each detail of a spelling is off.
MISS = 0.1


def commuted(g, op, a, b):
    return g.op(op, *[a, b][:: g.pick(1, -1)])


def gated_activation(g, x):
    require(x.is_float)

    def number(ideal):
        return scalar(g, x, ideal * (g.pick(1.01, -1, 2) if g.chance(MISS) else 1))

    inner = g.same(x) if g.chance(MISS) else x
    kind = g.pick("erf", "tanh", "silu", "hard")
    if kind == "silu":
        return commuted(g, "Mul", x, g.op("Sigmoid", inner))
    if kind == "hard":
        top = g.constant(5 if g.chance(MISS) else 6, x.dtype)
        gate = g.op("Clip", commuted(g, "Add", inner, number(3)), g.constant(0, x.dtype), top)
        return g.op("Div", commuted(g, "Mul", x, gate), number(6))
    if kind == "erf":
        gate = g.op("Erf", g.op("Div", inner, number(math.sqrt(2))))
    else:
        cubic = commuted(g, "Add", inner, commuted(g, "Mul", g.op("Pow", x, scalar(g, x, 3)), number(0.044715)))
        gate = g.op("Tanh", commuted(g, "Mul", cubic, number(math.sqrt(2 / math.pi))))
    first, second, third = ([x, commuted(g, "Add", gate, number(1)), number(0.5)][i] for i in g.random.permutation(3))
    return g.op("Mul", g.op("Mul", first, second), third)


def reducer(g, x):
    """Reduces along the same axes each time, but for a miss."""
    usual = list(range(-g.pick(1, 1, 1, min(2, x.rank)), 0)) if g.chance(0.8) else [movement.any_axis(g, x)]
    require(x.is_float and x.rank > 0 and all(array.size for array in x.arrays))

    def reduce(op, value):
        axes = [movement.any_axis(g, x)] if g.chance(MISS) else usual
        return g.op(op, value, axes=axes, keepdims=0 if g.chance(MISS) else 1)

    return reduce


def layer_norm(g, x):
    reduce = reducer(g, x)
    mean = reduce("ReduceMean", x)
    centred = x if g.chance(0.2) else g.op("Sub", *[x, mean][:: -1 if g.chance(MISS) else 1])
    squares = g.op("Mul", centred, centred) if g.chance(0.5) else g.op("Pow", centred, scalar(g, x, g.pick(2, 2, 2, 4)))
    deviation = g.op("Sqrt", commuted(g, "Add", reduce("ReduceMean", squares), scalar(g, x, g.pick(1e-3, 0.1))))
    scale, bias = (
        g.partner(x.shape, x.dtype, True) if g.chance(0.3) else g.weight(x.shape[-1:], x.dtype) for _ in "sb"
    )
    if g.chance(0.25):
        # Keras's spelling.
        factor = commuted(g, "Mul", g.op("Reciprocal", deviation), scale)
        return g.op("Add", commuted(g, "Mul", x, factor), g.op("Sub", bias, commuted(g, "Mul", mean, factor)))
    y = g.op("Div", centred, deviation) if g.chance(0.7) else commuted(g, "Mul", centred, g.op("Reciprocal", deviation))
    y = commuted(g, "Mul", y, scale) if g.chance(0.8) else y
    return commuted(g, "Add", y, bias) if g.chance(0.7) else y


def softmax(g, x):
    reduce = reducer(g, x)
    shifted = g.op("Sub", x, reduce("ReduceMin" if g.chance(MISS) else "ReduceMax", x))
    terms = g.op("Exp", shifted)
    require(g.is_tame(terms))
    total = reduce("ReduceSum", terms)
    return g.op("Div", terms, total) if g.chance(0.7) else g.op("Sub", shifted, g.op("Log", total))


def attention_mask(g, scores):
    shape = [size if g.chance(0.7) else 1 for size in scores.shape][g.between(0, scores.rank - 1) :]
    hidden = g.pick(-np.inf, -10000.0)
    masks = [np.where(g.random.random(own) < 0.3, hidden, 0).astype(scores.dtype) for own in g.each_feed(shape)]
    return g.fed(masks) if g.chance(0.6) else g.partner(scores.shape, scores.dtype, widens=True)


def attention(g, x):
    require(x.is_float and x.rank >= 2)
    batch = [size if g.chance(0.85) else 1 for size in x.shape[:-2]]
    length = g.pick(1, 5, 17, 70, g.open_size(1, 4, 33))
    if g.chance(0.5):
        keys, values = g.same(x), g.same(x)
    else:
        keys, values = (g.input([*batch, length, size], x.dtype) for size in (x.shape[-1], g.pick(1, 8, 20, 64)))
    factor, place = scalar(g, x, g.pick(1, 1, -1) * layers.scale_for(x.shape[-1])), g.pick("q", "k", "scores", "scores")
    keys = g.op("Transpose", keys, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
    queries = g.op("Mul", x, factor) if place == "q" else x
    scores = g.op("MatMul", queries, g.op("Mul", keys, factor) if place == "k" else keys)
    scores = commuted(g, "Mul", scores, factor) if place == "scores" else scores
    scores = commuted(g, "Add", scores, attention_mask(g, scores)) if g.chance(0.6) else scores
    weights = g.op("Softmax", scores, axis=-2 if g.chance(MISS) else -1)
    if g.chance(0.2):
        weights = g.op("Where", g.op("IsNaN", weights), g.constant(int(g.chance(MISS)), x.dtype), weights)
    return g.op("MatMul", weights, values)


def attention_op(g, x):
    require(x.is_float and all(array.size for array in x.arrays))
    x = movement.with_rank(g, x, 4)
    batch, heads, length, depth = x.shape
    shared, depths = math.gcd(layers.fixed(x, 1), g.pick(heads, 1, 2)), (depth, g.pick(depth, 8))
    keys, past = g.pick(length, 3, 20), g.pick(0, 0, 2)
    operands = [g.input([batch, shared, keys, size], x.dtype) for size in depths]
    total = keys + past if isinstance(keys, int) else tuple(size + past for size in keys)
    mask_shape = g.pick([length, total], [batch, heads, length, total])
    operands += [g.weight(mask_shape, x.dtype) if g.chance(0.5) else None]
    operands += [g.input([batch, shared, past, size], x.dtype) for size in depths if past]
    attributes = {"is_causal": g.maybe(1, 0.3), "softcap": g.maybe(2.0, 0.2), "scale": g.maybe(0.25, 0.3)}
    return g.op("Attention", x, *operands, **attributes, outputs=3 if past else 1)[0]


def per_channel(g, x):
    """A constant for each channel, or one that lines up with another axis."""
    axis = g.pick(1, 1, x.rank - 1, movement.any_axis(g, x))
    shape = [layers.fixed(x, axis)] + [1] * (x.rank - 1 - axis)
    shape = [1] * g.pick(0, axis, axis + g.chance(MISS)) + shape
    numbers = g.random.uniform(0.5, 2, shape) * g.random.choice([-1, 1], shape)
    return g.op(g.pick("Mul", "Add", "Sub", "Div"), *[x, g.constant(numbers, x.dtype)][:: -1 if g.chance(MISS) else 1])


def fused_layer(g, x):
    """A convolution or a product, with what may become its prologue and its epilogue."""
    require(x.is_float)
    convolutions = (layers.conv, layers.conv, layers.dense_conv, layers.dense_conv)
    layer = g.pick(*convolutions, layers.matmul) if x.rank > 2 else g.pick(layers.gemm, layers.matmul)
    if layer in convolutions and g.chance(0.4):
        x = g.pick(movement.pad, movement.pad, layers.resize)(g, x)
        layer = layers.pool if g.chance(0.2) else layer
    y = layer(g, x)
    followers = (layers.batch_norm, per_channel, elementwise.activation, elementwise.clip, elementwise.arithmetic)
    for _ in range(g.between(1, 3)):
        y = g.attempt(g.pick(*followers), y) or y
    return y


def sandwich(g, x):
    """Nodes between a Transpose or a Reshape and its inverse, which passes try to bring together."""
    require(x.rank > 0)
    order = g.random.permutation(x.rank)
    transposes = g.chance(0.7)
    y = g.op("Transpose", x, perm=order.tolist()) if transposes else movement.reshape(g, x)
    fillings = (elementwise.activation, elementwise.arithmetic, movement.concat, movement.pad, movement.slice_)
    for _ in range(g.between(0, 3)):
        y = g.attempt(g.pick(*fillings, layers.reduction, layers.softmax, layers.matmul), y) or y
    if not transposes:
        require([array.size for array in x.arrays] == [array.size for array in y.arrays])
        return g.op("Reshape", y, g.op("Shape", x), allowzero=1 if g.opset >= 14 else None)
    return g.op("Transpose", y, perm=np.argsort(order).tolist()) if y.rank == x.rank else y


def twice(g, x):
    """Two nodes of one op on the same operands, whose attributes may differ."""
    maker = g.pick(elementwise.activation, layers.reduction, layers.pool, layers.softmax, layers.conv, movement.slice_)
    state = g.random.bit_generator.state
    first = maker(g, x)
    if g.chance(0.5):
        g.random.bit_generator.state = state
    second = maker(g, x)
    g.pool.append(first)
    return g.op("Sub", first, second) if first.shape == second.shape and first.dtype == second.dtype else second


def one_hot_product(g, x):
    require(x.dtype.kind == "i" and x.rank < 4 and not x.rounded)
    classes = g.pick(3, 8)
    if g.chance(0.5):
        rows = g.op(
            "OneHot",
            g.op("Cast", x, to=element_type(np.int64)),
            g.constant(classes),
            g.constant(g.pick([0, 1], [0, 1], [0.5, 2]), np.float32),
        )
    else:
        equal = g.op("Equal", g.op("Unsqueeze", x, axes=[-1]), g.constant(np.arange(classes) + g.chance(MISS), x.dtype))
        rows = g.op("Cast", equal, to=element_type(np.float32))
    return g.op("MatMul", rows, g.weight([classes, g.pick(1, 5, 16)], rows.dtype))
