"""Ops that move elements, and the arithmetic on sizes that steers them."""

import math

import numpy as np

from ..graph import require
from ..steps import element_type

FAR = (2**63 - 1, 2**31 - 1, 1000)


def any_axis(g, x):
    require(x.rank > 0)
    return g.between(0, x.rank - 1)


def some_axes(g, x):
    """At least one, in any order."""
    return g.random.permutation(x.rank)[: any_axis(g, x) + 1 if g.chance(0.5) else 1].tolist() or [any_axis(g, x)]


def size_of(g, x, axis):
    """A vector of one element, in one of the exporters' spellings."""
    if g.opset >= 15 and g.chance(0.3):
        return g.op("Shape", x, start=g.spelled(axis, x.rank), end=axis + 1)
    if g.chance(0.5):
        return g.op("Slice", g.op("Shape", x), starts=[axis], ends=[axis + 1])
    return g.op("Unsqueeze", g.op("Gather", g.op("Shape", x), g.constant(g.spelled(axis, x.rank))), axes=[0])


def sizes_of(g, x, axes):
    """A shape. A list stands for the product of those axes of x, and a number for itself."""
    shape = x.shape
    if all(isinstance(shape[axis], int) for group in axes if isinstance(group, list) for axis in group):
        return g.parameter([n if isinstance(n, int) else math.prod(shape[i] for i in n) for n in axes], np.int64)
    parts = []
    for group in axes:
        parts.append(g.constant([group]) if isinstance(group, int) else size_of(g, x, group[0]))
        for axis in [] if isinstance(group, int) else group[1:]:
            parts[-1] = g.op("Mul", parts[-1], size_of(g, x, axis))
    return g.op("Concat", *parts, axis=0)


def transpose(g, x):
    require(x.rank > 0)
    return g.op("Transpose", x, perm=g.maybe(g.random.permutation(x.rank).tolist(), 0.9))


def reshape(g, x):
    axis = any_axis(g, x)
    axes = [[i] for i in range(x.rank)]
    factor = g.pick(2, 3, 4)
    if isinstance(x.shape[axis], int) and x.shape[axis] % factor == 0 and x.rank < 6:
        axes[axis : axis + 1] = [factor, x.shape[axis] // factor]
    elif g.chance(0.6):
        axes[axis : axis + 2] = [list(range(x.rank))[axis : axis + 2]]
    else:
        axes = [axes[i] for i in g.random.permutation(x.rank)]
    if any(array.size == 0 for array in x.arrays):
        return g.op("Reshape", x, sizes_of(g, x, axes), allowzero=1)
    axes = [0 if group == [i] and g.chance(0.3) else group for i, group in enumerate(axes)]
    if g.chance(0.5):
        axes[g.between(0, len(axes) - 1)] = -1
    return g.op("Reshape", x, sizes_of(g, x, axes))


def with_rank(g, x, rank):
    """Merges leading axes, or adds some."""
    if x.rank < rank:
        return g.op("Unsqueeze", x, axes=list(range(rank - x.rank)))
    if x.rank == rank:
        return x
    require(all(array.size for array in x.arrays))
    return g.op("Reshape", x, sizes_of(g, x, [-1, *([axis] for axis in range(x.rank - rank + 1, x.rank))]))


def change_rank(g, x):
    ones = [g.spelled(axis, x.rank) for axis, size in enumerate(x.shape) if size == 1]
    if ones and g.chance(0.5):
        return g.op("Squeeze", x, axes=g.maybe(ones[: g.between(1, len(ones))], 0.8))
    if x.rank < 5 and g.chance(0.7):
        return g.op("Unsqueeze", x, axes=[g.spelled(g.between(0, x.rank), x.rank + 1)])
    return g.op("Flatten", x, axis=g.between(-x.rank, x.rank))


def slice_(g, x):
    axes = some_axes(g, x)[:2]
    steps = [g.pick(1, 1, 1, 2, 3, -1, -1, -2) for _ in axes]
    starts, ends = [], []
    for axis, step in zip(axes, steps, strict=True):
        size = x.arrays[0].shape[axis]
        if g.chance(0.25):
            start, end = (g.between(-size - 2, size + 2) for _ in range(2))
        elif step > 0:
            start, end = g.pick(0, 1, size // 2, -2), g.pick(*FAR, size, -1)
        else:
            start, end = g.pick(-1, size // 2, *FAR), g.pick(-(2**63), -1000, 0)
        starts.append(start)
        ends.append(end)
    if len(axes) == 1 and g.chance(0.3):
        ends = g.op(g.pick("Sub", "Div", "Mod"), size_of(g, x, axes[0]), g.constant([g.pick(1, 2, 3)]))
    return g.op("Slice", x, starts=starts, ends=ends, axes=[g.spelled(axis, x.rank) for axis in axes], steps=steps)


def split(g, x):
    axis = any_axis(g, x)
    size, count = x.shape[axis], g.pick(2, 2, 3)
    if isinstance(size, int) and g.chance(0.7):
        cuts = sorted(g.between(0, size) for _ in range(count - 1))
        parts = g.op("Split", x, axis=g.spelled(axis, x.rank), split=np.diff([0, *cuts, size]).tolist(), outputs=count)
    else:
        require(x.least(axis) >= 2 * count)
        parts = g.op("Split", x, axis=axis, num_outputs=count, outputs=count)
    g.pool += parts
    return g.op("Concat", *parts[::-1], axis=axis) if g.chance(0.3) else g.pick(*parts)


def concat(g, x):
    axis = any_axis(g, x)
    before, after = x.shape[:axis], x.shape[axis + 1 :]

    def fits(value):
        return (value.dtype, value.rank, value.shape[:axis], value.shape[axis + 1 :]) == (
            x.dtype,
            x.rank,
            before,
            after,
        )

    parts = [x]
    for _ in range(g.pick(0, 1, 1, 1, 2, 3)):
        part = g.maybe(g.earlier(fits), 0.7) or g.weight([*before, g.pick(0, 1, 3, 16), *after], x.dtype)
        parts.insert(g.between(0, len(parts)), part)
    return g.op("Concat", *parts, axis=g.spelled(axis, x.rank))


def pad(g, x):
    mode = g.pick("constant", "constant", "reflect", "edge", *(["wrap"] if g.opset >= 19 else []))
    axes = list(range(2, x.rank)) if x.rank > 2 and g.chance(0.6) else some_axes(g, x)
    pads = [0] * (2 * x.rank)
    for axis in axes:
        least = x.least(axis)
        most = 3 if mode == "constant" else max(min(least - (mode == "reflect"), 3), 0)
        fewest = -1 if mode == "constant" and least > 1 and g.chance(0.3) else 0
        pads[axis], pads[axis + x.rank] = g.between(fewest, most), g.between(fewest, most)
    fill = g.maybe(np.asarray(g.pick(0, 1, *([1.5, -np.inf] if x.is_float else [])), x.dtype))
    if g.opset >= 18 and g.chance(0.3):
        pads = [pads[axis + side] for side in (0, x.rank) for axis in axes]
        return g.op("Pad", x, pads=pads, constant_value=fill, axes=[g.spelled(i, x.rank) for i in axes], mode=mode)
    return g.op("Pad", x, pads=pads, constant_value=fill, mode=mode)


def repeat(g, x):
    if g.chance(0.4):
        require(x.rank > 0)
        return g.op("Tile", x, repeats=[g.pick(1, 1, 1, 1, 2, 2, 3, 0) for _ in x.shape])
    axes = [g.pick(1, 2, 5) if size == 1 else g.pick(1, [axis]) for axis, size in enumerate(x.shape)]
    return g.op("Expand", x, sizes_of(g, x, [2, *axes][g.pick(0, 1, 1, 2) if x.rank < 5 else 1 :]))


def blocks(g, x):
    require(x.rank == 4)
    if all(array.shape[1] % 4 == 0 for array in x.arrays):
        return g.op("DepthToSpace", x, blocksize=2, mode=g.pick("DCR", "CRD"))
    require(all(size % 2 == 0 for array in x.arrays for size in array.shape[2:]))
    return g.op("SpaceToDepth", x, blocksize=2)


def triangle(g, x):
    require(x.rank >= 2)
    return g.op("Trilu", x, k=g.maybe(g.between(-3, 3)), upper=g.pick(0, 1))


def indices_into(g, size, shape, dtype=np.int64):
    require(size > 0)
    arrays = [g.random.integers(-size, size, own).astype(dtype) for own in g.each_feed(shape)]
    return g.constant(arrays[0]) if all(isinstance(n, int) for n in shape) and g.chance(0.6) else g.fed(arrays)


def gather(g, x):
    axis, dtype = any_axis(g, x), g.pick(np.int64, np.int32)
    op = g.pick("Gather", "Gather", "GatherElements", "GatherND")
    if op == "GatherND":
        batch = g.between(0, axis) if g.opset >= 12 else 0
        size = min(x.least(i) for i in range(batch, axis + 1))
        indices = indices_into(g, size, [*x.shape[:batch], g.pick(1, 3), axis + 1 - batch])
        return g.op(op, x, indices, batch_dims=batch or None)
    if op == "Gather":
        shape = g.pick([], [1], [5], [2, 3], [0], [70], [g.open_size(1, 2, 4)])
    else:
        shape = [*x.shape[:axis], g.pick(1, 4), *x.shape[axis + 1 :]]
    return g.op(op, x, indices_into(g, x.least(axis), shape, dtype), axis=g.spelled(axis, x.rank))


def scatter(g, x):
    axis = any_axis(g, x)
    reductions = ("add", "mul", "max", "min")[: 0 if g.opset < 16 or x.dtype == bool else 2 if g.opset < 18 else 4]
    reduction = g.pick(None, None, *reductions)
    size = x.least(axis)
    require(size > 0)
    # Only a reduction says what repeated indices do.
    chosen = g.random.choice(size, g.between(1, min(size, 4)), replace=bool(reduction))
    chosen = np.arange(len(chosen)) + g.between(0, size - len(chosen)) if g.chance(0.3) else chosen
    chosen -= g.pick(0, 0, size)
    if g.chance(0.5):
        shape = [len(chosen) if i == axis else min(x.least(i), g.pick(1, 99)) for i in range(x.rank)]
        indices = np.broadcast_to(chosen.reshape([-1 if i == axis else 1 for i in range(x.rank)]), shape).copy()
        operands = x, g.parameter(indices), g.weight(shape, x.dtype)
        return g.op("ScatterElements", *operands, axis=g.spelled(axis, x.rank), reduction=reduction)
    require(all(x.least(i) > 0 for i in range(axis)))
    leading = [g.between(0, x.least(i) - 1) for i in range(axis)]
    updates = g.weight([len(chosen), *x.shape[axis + 1 :]], x.dtype)
    return g.op("ScatterND", x, g.parameter([[*leading, i] for i in chosen]), updates, reduction=reduction)


def from_sizes(g, x):
    """Sizes that become data: positions, fills and scales."""
    require(x.dtype != bool)
    axis = any_axis(g, x)
    size = g.op("Squeeze", size_of(g, x, axis), axes=[0]) if g.chance(0.8) else g.op("Size", x)
    if g.chance(0.3):
        last = g.op("Squeeze", size_of(g, x, x.rank - 1), axes=[0])
        y = g.op("Range", *g.pick((g.constant(0), last, g.constant(1)), (last, g.constant(0), g.constant(-1))))
    elif g.chance(0.3):
        y = g.op("Cast", g.op("ConstantOfShape", g.op("Shape", x)), to=element_type(np.int64))
    else:
        y = size
        for _ in range(g.between(0, 3)):
            op = g.pick("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max")
            y = g.op(op, y, g.constant(g.pick(2, 3, -2, 7, -5)))
            if g.chance(0.3):
                between = g.op("Cast", y, to=element_type(g.pick(np.int32, np.uint8, np.int8, np.float32, bool)))
                y = g.op("Cast", between, to=element_type(np.int64))
    return g.op(g.pick("Add", "Mul"), x, g.op("Cast", y, to=element_type(x.dtype)))


def data_dependent(g, x):
    require(not x.rounded and x.rank > 0)
    op, axis = g.pick("NonZero", "Compress", "Unique"), any_axis(g, x)
    if op == "NonZero":
        indices = g.op("NonZero", g.op("Greater", x, g.constant(1, x.dtype)) if g.chance(0.6) else x)
        return g.op("GatherND", x, g.op("Transpose", indices)) if g.chance(0.7) else indices
    if op == "Compress":
        flattens = g.chance(0.2) and all(array.size for array in x.arrays)
        return g.op(
            op, x, g.weight([x.shape[axis]], np.dtype(bool)), axis=None if flattens else g.spelled(axis, x.rank)
        )
    return g.pick(*g.op(op, x, sorted=g.pick(0, 1), outputs=4))
