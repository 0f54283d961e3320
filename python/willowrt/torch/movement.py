"""Views, copies, indexing, and the ops that make a tensor from nothing."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from willowrt.torch.translation import Translation, example, expression, require, table

END = 2**63 - 1


def expanded(t: Translation, tensor: str) -> str:
    return t.op("Expand", tensor, t.sizes(t.result.shape))


def copy(t: Translation, x: Any, **_placement: object) -> str:
    return t.tensor(x, t.result.dtype)


def cut(t: Translation, x: Any, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1) -> str:
    bounds = (0 if start is None else start, END if end is None else end, dim, step)
    return t.op("Slice", t.same(x), *map(t.size, bounds))


def split(t: Translation, x: Any, sizes: Sequence[Any], dim: int = 0) -> list[str]:
    ends = itertools.accumulate(map(example, sizes), initial=0)
    return [cut(t, x, dim, start, end) for start, end in itertools.pairwise(ends)]


def paste(t: Translation, x: Any, part: Any, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1) -> str:
    require(step == 1 and not isinstance(example(part).shape[dim], torch.SymInt) and example(part).shape[dim] > 0)
    after = cut(t, x, dim, END if end is None else end)
    return t.op("Concat", cut(t, x, dim, 0, start or 0), copy(t, part), after, axis=dim)


def flip(t: Translation, x: Any, dims: Sequence[int]) -> str:
    bounds = ([-1] * len(dims), [-END] * len(dims), dims, [-1] * len(dims))
    return t.op("Slice", t.same(x), *map(t.constant, bounds))


def concatenate(t: Translation, parts: Sequence[Any], dim: int = 0) -> str:
    """PyTorch skips an empty vector among tensors of any rank."""
    kept = [t.tensor(part, t.result.dtype) for part in parts if example(part).ndim == t.result.ndim]
    return t.op("Concat", *kept, axis=dim)


def padding(mode: str) -> Callable[..., str]:
    def convert(t: Translation, x: Any, pad: Sequence[Any], value: Any = 0) -> str:
        """PyTorch lists both sides of each axis, from the last."""
        sides = [*pad, *[0] * (2 * t.result.ndim - len(pad))]
        require(mode == "constant" or all(expression(side).is_nonnegative for side in sides))
        return t.op("Pad", t.same(x), t.sizes(sides[-2::-2] + sides[::-2]), t.tensor(value, t.result.dtype), mode=mode)

    return convert


def unwrapped(t: Translation, indices: Any) -> str:
    """ONNX counts a negative index from the end. Where PyTorch refuses one, it is put out of range."""
    given = t.tensor(indices, torch.int64)
    return t.op("Where", t.op("Less", given, t.constant(0)), t.constant(END), given)


def _is_grid(indices: dict[int, Any]) -> bool:
    """Whether each varies along an axis of its own, as in PyTorch's spelling of `interpolate`."""
    count, shapes = len(indices), [example(each).shape for each in indices.values()]
    if max(indices) - min(indices) + 1 != count or max(map(len, shapes)) != count:
        return False
    return all(
        axis == own or expression(size) == 1
        for own, shape in enumerate(shapes)
        for axis, size in enumerate(shape, count - len(shape))
    )


def index(t: Translation, x: Any, indices: Sequence[Any]) -> str:
    """By one tensor along any axis, by a grid along neighbouring axes, or by one tensor for each of the first axes."""
    given = {axis: each for axis, each in enumerate(indices) if each is not None}
    require(all(example(each).dtype in (torch.int64, torch.int32) for each in given.values()))
    if len(given) == 1:
        ((axis, only),) = given.items()
        return t.op("Gather", t.same(x), t.same(only), axis=axis)
    if _is_grid(given):
        tensor = t.same(x)
        for axis, each in given.items():
            tensor = t.op("Gather", tensor, t.reshape(t.same(each), [t.result.shape[axis]]), axis=axis)
        return tensor
    require(len(given) == len(indices))
    shape = t.sizes(t.result.shape[: t.result.ndim - example(x).ndim + len(given)])
    columns = (
        t.op("Unsqueeze", t.op("Expand", t.tensor(each, torch.int64), shape), t.constant([-1])) for each in indices
    )
    return t.op("GatherND", t.same(x), t.op("Concat", *columns, axis=-1))


def repeat(t: Translation, x: Any, repeats: Sequence[Any]) -> str:
    shape = [*[1] * (len(repeats) - example(x).ndim), *example(x).shape]
    return t.op("Tile", t.reshape(t.same(x), shape), t.sizes(repeats))


def count(t: Translation, start: Any, _end: Any, step: Any = 1, **_placement: object) -> str:
    dtype = torch.float64 if t.result.is_floating_point() else torch.int64
    positions = t.op("Range", t.constant(0), t.tensor(t.result.shape[0], torch.int64), t.constant(1))
    return t.op("Add", t.op("Mul", t.cast(positions, dtype), t.tensor(step, dtype)), t.tensor(start, dtype))


def full(t: Translation, _like: Any, value: Any, **_placement: object) -> str:
    return expanded(t, t.tensor(value, t.result.dtype))


CONVERTERS = table(
    {
        "view _unsafe_view unsqueeze squeeze squeeze.dim squeeze.dims": lambda t, x, *_: t.reshape(
            t.same(x), t.result.shape
        ),
        "permute": lambda t, x, dims: t.transpose(t.same(x), [dim % len(dims) for dim in dims]),
        "expand": lambda t, x, *_, **__: expanded(t, t.same(x)),
        "alias clone _to_copy lift_fresh_copy": copy,
        "copy": lambda t, _target, source, *_: expanded(t, copy(t, source)),
        "slice.Tensor": cut,
        "slice_scatter": paste,
        "select.int": lambda t, x, dim, at: t.op("Gather", t.same(x), t.tensor(at, torch.int64), axis=dim),
        "split_with_sizes": split,
        "flip": flip,
        "cat": concatenate,
        "repeat": repeat,
        "constant_pad_nd": padding("constant"),
        "reflection_pad1d reflection_pad2d reflection_pad3d": padding("reflect"),
        "replication_pad1d replication_pad2d replication_pad3d": padding("edge"),
        "embedding": lambda t, rows, indices, *_: t.op("Gather", t.same(rows), unwrapped(t, indices)),
        "index_select": lambda t, x, dim, at: t.reshape(
            t.op("Gather", t.same(x), unwrapped(t, at), axis=dim), t.result.shape
        ),
        "gather": lambda t, x, dim, at, **_: t.op("GatherElements", t.same(x), unwrapped(t, at), axis=dim),
        "index.Tensor": index,
        "tril": lambda t, x, diagonal=0: t.op("Trilu", t.same(x), t.tensor(diagonal, torch.int64), upper=0),
        "triu": lambda t, x, diagonal=0: t.op("Trilu", t.same(x), t.tensor(diagonal, torch.int64)),
        "arange.start_step": count,
        "full full_like": full,
        "scalar_tensor": lambda t, value, **_: t.tensor(value, t.result.dtype),
    }
)
