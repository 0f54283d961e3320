"""From the keyword arguments of `compile` to the library's options."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from willowrt import _core
from willowrt._arguments import listed, member, whole_shapes
from willowrt._core import Error
from willowrt.extension import CustomOp, extensions_of
from willowrt.pictures import PictureInput, PictureOutput, declarations

_OPTION_FORMS = {
    **dict.fromkeys(["precision", "instruction_set"], "a string"),
    **dict.fromkeys(["threads", "replicas", "cache_limit", "memory_limit"], "a whole number"),
    **dict.fromkeys(["fix_shapes", "constant_weights", "compile_on_run"], "True or False"),
    **dict.fromkeys(["pipelining", "stream_weights", "offline"], "True or False"),
    **dict.fromkeys(["outputs", "disabled_passes"], "a list of names"),
    "shapes": "a mapping from the names of inputs to their sizes",
    "cache_dir": "a path",
    "device": "a string, a path or a mapping",
}


def _device_name(device: object) -> object:
    if not isinstance(device, Mapping):
        return os.fspath(device) if isinstance(device, os.PathLike) else device
    try:
        # NumPy's numbers are not JSON's.
        return json.dumps(dict(device), default=float)
    except (TypeError, ValueError):
        raise Error(f"`device` must map the names of fields to numbers and strings, but it is {device!r}") from None


_CONVERSIONS: dict[str, Callable[[Any], object]] = {
    "device": _device_name,
    "shapes": whole_shapes,
    "outputs": listed,
    "disabled_passes": listed,
    "sharding": partial(member, _core.Sharding, "sharding"),
    "picture_inputs": partial(declarations, PictureInput),
    "picture_outputs": partial(declarations, PictureOutput),
}


#: Those of `load` that mean the same on another machine.
_PORTABLE = ("threads", "offline", "memory_limit", "compile_on_run")


class Kept(NamedTuple):
    """What must last as long as an engine."""

    #: The functions that it calls, but does not keep alive.
    borrowed: list[object]
    #: For `load`, to make another like it.
    load_options: dict[str, Any]


def options_of(
    *, progress: object = None, ops: Any = None, rewrites: Any = None, libraries: Any = None, **values: object
) -> tuple[_core.CompileOptions, Kept]:
    """None keeps the default."""
    options = _core.CompileOptions()
    for name, value in values.items():
        if name not in _OPTION_FORMS and name not in _CONVERSIONS:
            raise Error(f"there is no option `{name}`")
        if value is None:
            continue
        converted = _CONVERSIONS[name](value) if name in _CONVERSIONS else value
        try:
            setattr(options if hasattr(options, name) else options.tile, name, converted)
        except TypeError:
            raise Error(f"`{name}` must be {_OPTION_FORMS[name]}, but it is {value!r}") from None
    ops, libraries = [ops] if isinstance(ops, CustomOp) else listed(ops or []), listed(libraries or [])
    options.extensions, borrowed = extensions_of(ops, rewrites, libraries)
    if progress is not None:
        if not callable(progress):
            raise Error(f"`progress` must be a function, but it is {progress!r}")
        options.borrow_progress(progress)
    portable = {name: values.get(name) for name in _PORTABLE}
    return options, Kept(
        [progress, *borrowed], {**portable, "ops": ops, "libraries": list(map(os.path.abspath, libraries))}
    )
