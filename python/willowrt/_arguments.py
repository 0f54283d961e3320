"""Checking and converting the arguments that several functions take."""

from __future__ import annotations

import enum
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from willowrt._core import Error

Path = str | os.PathLike[str]
Shapes = Mapping[str, Sequence[int]]

E = TypeVar("E", bound=enum.Enum)


def checked_path(path: Path) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise Error(f"a path is needed, but this is a {type(path).__name__}")
    return path


def member(kind: type[E], argument: str, name: object) -> E:
    if not isinstance(name, str) or name not in kind.__members__:
        *others, last = map(repr, kind.__members__)
        raise Error(f"`{argument}` must be {', '.join(others)} or {last}, but it is {name!r}")
    return kind[name]


def listed(items: Any) -> Any:
    """One name, path or function stands for a list of it."""
    if isinstance(items, str | os.PathLike) or callable(items):
        return [items]
    return list(items) if isinstance(items, Iterable) else items


def whole_shapes(shapes: Any) -> dict[str, list[int]]:
    try:
        return {name: [operator.index(size) for size in shape] for name, shape in shapes.items()}
    except (AttributeError, TypeError):
        raise Error(f"`shapes` must map the names of inputs to whole numbers, but it is {shapes!r}") from None
