"""Adding ops and rewrites of your own."""

from __future__ import annotations

import hashlib
import marshal
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from willowrt import _core
from willowrt._arguments import Path, checked_path, listed
from willowrt._core import Error, Size
from willowrt.model import Model

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


class TensorType(NamedTuple):
    dtype: DTypeLike
    shape: Sequence[Size | int]


@dataclass(frozen=True)
class CustomOp:
    """An op on arrays of numbers or booleans, whose results depend on nothing but its inputs and attributes.

    Both functions take an argument for each input, with None for one that is left out, and the attributes by name.
    """

    #: As in the model's nodes. It takes the place of any op that Willow has under that name and `domain`.
    name: str
    #: Takes arrays, and gives one or a tuple of them.
    kernel: Callable[..., Any]
    #: Takes `TensorType`s, and gives one or a list of them. The default is one output, like the first input.
    shape_rule: Callable[..., TensorType | Sequence[TensorType]] | None = None
    domain: str = ""
    #: Part of the engine cache's key, as the functions' own code is. Change it when what they call changes.
    version: str = ""


def _identity(op: CustomOp) -> str:
    # Later formats share equal objects by their reference counts, which vary.
    code = marshal.dumps([getattr(function, "__code__", None) for function in (op.kernel, op.shape_rule)], 2)
    return op.version + hashlib.sha256(code).hexdigest()


def _output_types(op: CustomOp, inputs: list[Any], attributes: dict[str, Any]) -> list[object]:
    given = [each and TensorType(each[0], tuple(each[1])) for each in inputs]
    result: Any = op.shape_rule(*given, **attributes) if op.shape_rule else given[:1]
    try:
        return [
            (np.dtype(dtype), [size if isinstance(size, Size) else Size(operator.index(size)) for size in shape])
            for dtype, shape in ([result] if isinstance(result, TensorType) else result)
        ]
    except (TypeError, ValueError):
        raise Error(f"a shape rule gives a TensorType or a list of them, but this one gives {result!r}") from None


def _results(op: CustomOp, inputs: list[Any], attributes: dict[str, Any]) -> list[object]:
    result = op.kernel(*inputs, **attributes)
    return list(result) if isinstance(result, tuple | list) else [result]


def _rewrite(function: Callable[[Model], object], model: _core.Model) -> None:
    function(Model(model))


def extensions_of(
    ops: Iterable[CustomOp],
    rewrites: Iterable[Callable[[Model], object]] | None,
    libraries: Iterable[Path],
) -> tuple[_core.Extensions, list[object]]:
    """For the library's options, with the functions that those borrow."""
    extensions = _core.Extensions()
    borrowed: list[object] = []
    for library in libraries:
        extensions.load(checked_path(library))
    for op in ops:
        if not isinstance(op, CustomOp) or not callable(op.kernel):
            raise Error(f"`ops` must be CustomOps, each with a function as its kernel, but one is {op!r}")
        borrowed += [partial(_output_types, op), partial(_results, op)]
        extensions.borrow_op(op.domain, op.name, _identity(op), *borrowed[-2:])
    for function in listed(rewrites or []):
        if not callable(function):
            raise Error(f"`rewrites` must be functions, but one is {function!r}")
        borrowed.append(partial(_rewrite, function))
        extensions.borrow_rewrite(borrowed[-1])
    return extensions, borrowed
