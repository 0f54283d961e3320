"""Ops of signals, detectors and other special fields."""

import numpy as np

from ..graph import require
from . import layers, movement


def fourier(g, x):
    require(x.is_float and x.rank >= 2 and all(array.size and np.isfinite(array).all() for array in x.arrays))
    signal, axis = g.op("Unsqueeze", x, axes=[-1]), g.between(1, x.rank - 1)
    require(max(array.shape[axis] for array in x.arrays) <= 70)
    spectrum = g.op("DFT", signal, axis=axis, onesided=g.pick(0, 1), dft_length=g.maybe(g.pick(4, 7, 16), 0.3))
    return g.op("DFT", spectrum, axis=axis, inverse=1) if g.chance(0.3) else spectrum


def regions(g, x):
    require(x.is_float)
    x = movement.with_rank(g, x, 4)
    layers.require_picture(x)
    require(x.least(0) > 0)
    count = g.pick(1, 3)
    # Quarters, and a fixed count of samples, keep rounding from deciding how many there are, or which are outside.
    corners = g.random.integers(-2, 4 * min(x.least(2), x.least(3)), [count, 2]) / 4
    boxes = np.concatenate([corners, corners + g.random.integers(1, 4, [count, 2])], axis=1)
    images = g.parameter(g.random.integers(0, x.least(0), count))
    sizes = {"output_height": g.pick(1, 2), "output_width": g.pick(2, 4), "sampling_ratio": g.pick(1, 2)}
    return g.op("RoiAlign", x, g.parameter(boxes, x.dtype), images, **sizes, spatial_scale=g.pick(1.0, 0.5))


def suppression(g, x):
    """The boxes that a detector keeps, whose number its data decides."""
    count = g.open_size(1, 6, 90)
    corners = [g.random.integers(0, 8, [*shape, 2]) for shape in g.each_feed([1, count])]
    boxes = g.fed([np.float32(np.concatenate([low, low + g.random.integers(1, 5, low.shape)], -1)) for low in corners])
    scores = g.fed([g.random.random(shape, np.float32) for shape in g.each_feed([1, g.pick(1, 3), count])])
    limits = g.constant([g.pick(2, 50)]), g.constant([0.37], np.float32), g.constant([g.pick(0.2, 0.9)], np.float32)
    kept = g.op("NonMaxSuppression", boxes, scores, *limits)
    return g.op("Gather", boxes, g.op("Gather", kept, g.constant(2), axis=1), axis=1)


def rearrangement(g, x):
    op = g.pick("ReverseSequence", "CenterCropPad", "Dropout", "EyeLike", "MaxUnpool", "Col2Im")
    if op == "ReverseSequence":
        require(x.rank >= 2 and all(array.size for array in x.arrays))
        time = g.pick(0, 1)
        lengths = g.fed([g.random.integers(1, a.shape[time], a.shape[1 - time], endpoint=True) for a in x.arrays])
        return g.op(op, x, lengths, time_axis=time, batch_axis=1 - time)
    if op == "CenterCropPad":
        axes = movement.some_axes(g, x)
        return g.op(op, x, shape=[g.between(1, 6) for _ in axes], axes=[g.spelled(axis, x.rank) for axis in axes])
    if op == "MaxUnpool":
        require(not x.rounded)
        layers.require_picture(x)
        window = {"kernel_shape": [2] * (x.rank - 2), "strides": [2] * (x.rank - 2)}
        require(all(size % 2 == 0 for array in x.arrays for size in array.shape[2:]))
        return g.op(op, *g.op("MaxPool", x, **window, outputs=2), **window)
    if op == "Col2Im":
        require(x.rank == 3 and x.is_float and x.least(0) > 0 and layers.fixed(x, 1) % 2 == 0)
        return g.op(op, x, image_shape=[2, layers.fixed(x, 2)], block_shape=[2, 1])
    return g.op(op, movement.with_rank(g, x, 2), k=g.between(-2, 2)) if op == "EyeLike" else g.op(op, x)


def rotary_embedding(g, x):
    require(x.is_float and all(array.size for array in x.arrays))
    x = movement.with_rank(g, x, 4)
    require(layers.fixed(x, 3) % 2 == 0)
    tables = [g.weight([9, x.shape[3] // 2], x.dtype) for _ in range(2)]
    positions = g.fed([g.random.integers(0, 9, shape) for shape in g.each_feed([x.shape[0], x.shape[2]])])
    return g.op("RotaryEmbedding", x, *tables, positions, interleaved=g.pick(0, 1))
