"""Compiling a model for a device, and running it."""

from __future__ import annotations

import json
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from willowrt import _core
from willowrt._core import Error

if TYPE_CHECKING:
    import numpy as np
    import onnx
    from numpy.typing import ArrayLike, NDArray


class TensorSpec(NamedTuple):
    """What is known of a tensor before any run."""

    name: str
    dtype: np.dtype[Any] | None
    #: None stands for a size that varies from run to run. The shape itself is None if even the rank is not known.
    shape: tuple[int | None, ...] | None


class Engine:
    """A compiled model, made by `compile`. Any number of threads may run it at once."""

    def __init__(self, engine: _core.Engine) -> None:
        self._engine = engine

    def run(self, feed: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        """Runs the model on arrays given by input name, and returns new arrays, in the order of `outputs`.

        Each array must have its input's element type: none is converted. Any layout will do, and dense row-major
        arrays are read in place. Other Python threads go on meanwhile.
        """
        if not isinstance(feed, dict):
            if not isinstance(feed, Mapping):
                names = ", ".join(repr(spec.name) for spec in self.inputs)
                raise Error(f"a feed maps the names of inputs ({names}) to arrays, but this is a {type(feed).__name__}")
            feed = dict(feed)
        return self._engine.run(feed)

    @property
    def inputs(self) -> list[TensorSpec]:
        """The inputs that a run must be fed."""
        return _specs(self._engine.inputs())

    @property
    def outputs(self) -> list[TensorSpec]:
        """The tensors that a run returns."""
        return _specs(self._engine.outputs())

    @property
    def tensors(self) -> list[TensorSpec]:
        """Every tensor of the model, also those that were fused away. `compile` takes any of them as `outputs`."""
        return _specs(self._engine.tensors())

    def report(self) -> dict[str, Any]:
        """Facts on the executable and on the shapes of the latest run. docs/engine.md lists the fields."""
        fields: dict[str, Any] = json.loads(self._engine.report())
        return fields


def compile(
    model: str | os.PathLike[str] | bytes | onnx.ModelProto,
    device: str = "cpu",
    threads: int | None = None,
    precision: str = "full",
    shapes: Mapping[str, Sequence[int]] | None = None,
    outputs: Iterable[str] | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    *,
    instruction_set: str | None = None,
) -> Engine:
    """Compiles a model, or reads its executable from the cache. Raises `Error` if it cannot.

    Args:
        model: The path of an ONNX file, its content, or an `onnx.ModelProto`.
        device: "cpu", or "reference": the model as imported, evaluated plainly, to check other results against.
        threads: How many threads a run may use. The default is as many as the process has cores.
        precision: "full" computes in the model's declared types or wider. "half" allows 16-bit arithmetic.
        shapes: The input shapes to tune for, by name. Other shapes that the model allows still run.
        outputs: The names of the tensors that a run returns: any of the model's. The default is its outputs.
        cache_dir: The engine cache's folder. The default is `WILLOW_CACHE_DIR`, or no cache if that is not set.
        instruction_set: One of `instruction_sets()`. The default is `WILLOW_INSTRUCTION_SET`, or else the widest.
    """
    options = _core.CompileOptions()
    _set(options, "device", device, "a string")
    _set(options, "threads", threads, "a whole number")
    _set(options, "precision", precision, "a string")
    _set(options, "cache_dir", cache_dir, "a path")
    _set(options, "instruction_set", instruction_set, "a string")
    if shapes is not None:
        _set(options, "shapes", _whole_shapes(shapes), "a mapping from the names of inputs to their sizes")
    if outputs is not None:
        _set(options, "outputs", [outputs] if isinstance(outputs, str) else list(outputs), "a list of names")

    if isinstance(model, str | os.PathLike):
        return Engine(_core.Engine.compile(model, options))
    if isinstance(model, bytes | bytearray | memoryview):
        return Engine(_core.Engine.compile_bytes(bytes(model), options))
    if hasattr(model, "SerializeToString"):
        return Engine(_core.Engine.compile_bytes(model.SerializeToString(), options))
    raise Error(f"a model is a path, bytes or an onnx.ModelProto, but this is a {type(model).__name__}")


def _set(options: _core.CompileOptions, name: str, value: object, expected: str) -> None:
    """None keeps the default."""
    if value is None:
        return
    try:
        setattr(options, name, value)
    except TypeError:
        raise Error(f"`{name}` must be {expected}, but it is {value!r}") from None


def _whole_shapes(shapes: Mapping[str, Sequence[int]]) -> dict[str, list[int]]:
    try:
        return {name: [operator.index(size) for size in shape] for name, shape in shapes.items()}
    except (AttributeError, TypeError):
        raise Error(f"`shapes` must map the names of inputs to whole numbers, but it is {shapes!r}") from None


def _specs(specs: Iterable[_core.TensorSpec]) -> list[TensorSpec]:
    return [
        TensorSpec(spec.name, spec.dtype, None if spec.shape is None else tuple(_known(size) for size in spec.shape))
        for spec in specs
    ]


def _known(size: int) -> int | None:
    return None if size < 0 else size
