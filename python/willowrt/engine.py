"""Compiling a model for a device, and running it."""

from __future__ import annotations

import json
import math
import numbers
import os
import pathlib
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from willowrt import _core
from willowrt._arguments import Path, Shapes, checked_path, whole_shapes
from willowrt._core import CancelToken, Error
from willowrt._options import Kept, options_of
from willowrt.futures import RunFuture
from willowrt.model import Model
from willowrt.pictures import PictureInput, PictureOutput, with_files_read
from willowrt.stream import Stream

if TYPE_CHECKING:
    import numpy as np
    import onnx
    from numpy.typing import ArrayLike, NDArray

    from willowrt.extension import CustomOp

Progress = Callable[[float, str], object]


class TensorSpec(NamedTuple):
    """What is known of a tensor before any run."""

    name: str
    dtype: np.dtype[Any] | None
    #: None stands for a size that varies from run to run. The shape itself is None if even the rank is not known.
    shape: tuple[int | None, ...] | None


class Engine:
    """A compiled model, made by `compile` or `load`. Any number of threads may run it at once.

    It pickles as its exported executable, with its custom ops by reference and its limits.
    """

    def __init__(self, engine: _core.Engine, kept: Kept) -> None:
        self._engine = engine
        self._kept = kept
        self._options = engine.options()
        self._takes_pictures = bool(self._options.picture_inputs)

    def __reduce__(self) -> tuple[Callable[[Exported], Engine], tuple[Exported]]:
        return Exported.load, (Exported.of(self),)

    def run(
        self,
        feed: Mapping[str, Any],
        out: Mapping[str, NDArray[Any]] | None = None,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
        seed: int | None = None,
    ) -> dict[str, Any]:
        """Runs the model, and returns its outputs in the order of `outputs`. Other Python threads go on meanwhile.

        A sequence is a list of arrays, a map is a dict, and an empty optional is None. Strings come back as arrays of
        objects. An output that a ZipMap makes is a list of dicts, unless it is written to `out`.

        Args:
            feed: Arrays by input name. Each must have its input's element type: none is converted. Any layout will
                do, and dense row-major arrays are read in place. A picture input also takes a file's path or content.
            out: Arrays to write some or all of the outputs to, in place of new ones. Each must be writeable, dense
                and row-major, have the output's type and shape, and overlap no input or other output.
            timeout: After this many seconds the run stops, and raises `DeadlineExceeded`.
            cancel: Once this token is cancelled the run stops, and raises `Cancelled`.
            seed: Makes the random ops that have no seed of their own repeatable.
        """
        if not isinstance(feed, dict) or self._takes_pictures:
            feed = self._feed(feed)
        if out is None and timeout is None and cancel is None and seed is None and self._has_only_tensors:
            return self._engine.run(feed)
        _check_stops(timeout, cancel)
        if seed is not None and (not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**64):
            raise Error(f"`seed` must be a whole number from 0 to 2**64 - 1, but it is {seed!r}")
        buffers = _buffers(out)
        return self._engine.run_with(self._containers, feed, buffers, timeout, cancel, seed) | buffers

    def run_async(
        self,
        feed: Mapping[str, Any],
        out: Mapping[str, NDArray[Any]] | None = None,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> RunFuture:
        """Starts `run` in the background. The arrays must stay unchanged until the future is done.

        As many runs go on at once as the process has cores, and the others wait their turn, which counts towards
        `timeout`. At exit, Python waits for them all.
        """
        _check_stops(timeout, cancel)
        arrays, buffers, start = self._feed(feed), _buffers(out), time.monotonic()

        def run(token: CancelToken) -> dict[str, NDArray[Any]]:
            return self.run(arrays, buffers, None if timeout is None else timeout - (time.monotonic() - start), token)

        return RunFuture(run, cancel, has_buffers=bool(buffers))

    def warm_up(self, shapes: Shapes | Iterable[Shapes] | None = None) -> None:
        """Takes the first-run costs of some input shapes now: compiling, planning, memory and threads.

        `shapes` maps the names of inputs to their shapes, or is a list of such mappings. Inputs that are left out get
        their `example_shapes`.
        """
        several = shapes if isinstance(shapes, Iterable) and not isinstance(shapes, Mapping) else [shapes or {}]
        for each in several:
            self._engine.warm_up(whole_shapes(each))

    def stream(self, carried: Mapping[str, str]) -> Stream:
        """Runs that hand on their state: `carried` maps each output that holds some to the input that takes it."""
        return Stream(self, _core.Stream(self._engine, dict(carried)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Exports the model, its options, its current weights and its variants as one file, for `load`."""
        self._engine.save(checked_path(path))

    @property
    def weights(self) -> list[TensorSpec]:
        """The initializers of the model's main graph."""
        return _specs(self._engine.weights())

    def read_weight(self, name: str) -> NDArray[Any]:
        """A copy of a weight's current value."""
        return self._engine.read_weight(name)

    def set_weights(self, values: Mapping[str, ArrayLike]) -> None:
        """Copies in new values, all or none. It compiles nothing, and needs `constant_weights=False`.

        Runs in progress finish with the old values. A weight that decides a shape is refused.
        """
        self._engine.set_weights(_by_name(values, "`values` maps the names of weights"))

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

    @property
    def example_shapes(self) -> dict[str, tuple[int, ...]]:
        """The input shapes that the engine is tuned for: the option `shapes`, and defaults for the rest."""
        return {name: tuple(shape) for name, shape in self._engine.example_shapes().items()}

    def report(self) -> dict[str, Any]:
        """Facts on the executable and on the shapes of the latest run. docs/engine.md lists the fields."""
        fields: dict[str, Any] = json.loads(self._engine.report())
        return fields

    def profile(self, feed: Mapping[str, Any], runs: int = 15) -> dict[str, Any]:
        """Where the time of a run goes: each step's median over `runs` runs, and its work, against the machine's peaks.

        Measuring the peaks takes some tenths of a second, and 256 MiB. A tile accelerator gives the cycles of one run.
        docs/tools.md lists the fields, and `profile_table`, `profile_trace` and `profile_page` show them.
        """
        if not isinstance(runs, numbers.Integral) or not 0 < int(runs) < 2**31:
            raise Error(f"`runs` must be a positive whole number, but it is {runs!r}")
        fields: dict[str, Any] = json.loads(self._engine.profile(self._containers, self._feed(feed), int(runs)))
        return fields

    def graph_after(self, name: str = "all") -> str:
        """The graph of core ops, as text: after "import", after a pass and those above it, or after "all"."""
        return self._engine.graph_after(name)

    def model(self) -> Model:
        """A copy of the model that was compiled, as the custom rewrites left it."""
        return Model(self._engine.model())

    @cached_property
    def _containers(self) -> _core.Containers:
        return _core.Containers(self._engine)

    @cached_property
    def _has_only_tensors(self) -> bool:
        return not self._containers.are_needed()

    def _feed(self, feed: Mapping[str, ArrayLike]) -> dict[str, ArrayLike]:
        if isinstance(feed, Mapping):
            return with_files_read(feed, self._options)
        names = ", ".join(repr(spec.name) for spec in self.inputs)
        raise Error(f"a feed maps the names of inputs ({names}) to arrays, but this is a {type(feed).__name__}")


class Exported(NamedTuple):
    """An engine on its way to another process."""

    content: bytes
    options: dict[str, Any]

    @staticmethod
    def of(engine: Engine) -> Exported:
        with tempfile.TemporaryDirectory() as folder:
            engine.save(path := pathlib.Path(folder, "pickled engine"))
            return Exported(path.read_bytes(), engine._kept.load_options)

    def load(self, **changes: Any) -> Engine:
        with tempfile.TemporaryDirectory() as folder:
            (path := pathlib.Path(folder, "pickled engine")).write_bytes(self.content)
            return load(path, **self.options | changes)


def compile(
    model: str | os.PathLike[str] | bytes | Model | onnx.ModelProto,
    device: str | os.PathLike[str] | Mapping[str, object] = "cpu",
    threads: int | None = None,
    precision: str = "full",
    shapes: Shapes | None = None,
    outputs: Iterable[str] | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    *,
    instruction_set: str | None = None,
    fix_shapes: bool = False,
    constant_weights: bool = True,
    disabled_passes: Iterable[str] | None = None,
    sharding: Literal["auto", "manual", "off"] = "auto",
    pipelining: bool = False,
    replicas: int = 1,
    stream_weights: bool = False,
    offline: bool = False,
    picture_inputs: Mapping[str, PictureInput] | Iterable[str] | None = None,
    picture_outputs: Mapping[str, PictureOutput] | Iterable[str] | None = None,
    ops: Iterable[CustomOp] | None = None,
    rewrites: Iterable[Callable[[Model], object]] | None = None,
    libraries: Iterable[Path] | None = None,
    cache_limit: int | None = None,
    memory_limit: int | None = None,
    compile_on_run: bool = True,
    progress: Progress | None = None,
) -> Engine:
    """Compiles a model, or reads its executable from the cache. Raises `Error` if it cannot.

    Args:
        model: The path of an ONNX file, its content, a `Model` or an `onnx.ModelProto`.
        device: "cpu"; "reference", the model as imported and evaluated plainly, to check other results against; or a
            simulated tile accelerator: "ipu1", "ipu2", "bow", "ipu21", the same with a count of chips ("ipu2:4"), or a
            machine's description, as a .json file or a mapping such as `{"base": "ipu2", "tiles": 4}`.
        threads: How many threads a run may use. The default is as many as the process has cores.
        precision: "full" computes in the model's declared types or wider. "half" allows 16-bit arithmetic.
        shapes: The input shapes to tune for, by name. Other shapes that the model allows still run.
        outputs: The names of the tensors that a run returns: any of the model's. The default is its outputs.
        cache_dir: The engine cache's folder. The default is `WILLOW_CACHE_DIR`, or no cache if that is not set.
        instruction_set: One of `instruction_sets()`. The default is `WILLOW_INSTRUCTION_SET`, or else the widest.
        fix_shapes: The inputs in `shapes` take those shapes alone, as if the model declared them.
        constant_weights: False allows `Engine.set_weights`, at the price of the rewrites that depend on their values.
        disabled_passes: Some of `optional_passes()`, to leave out.
        sharding: How nodes are given to a tile accelerator's chips. "manual" is as the model places them, "auto" is
            that or else in stages of equal work, and "off" puts all on the first chip.
        pipelining: Each chip starts on the next batch as soon as it is free.
        replicas: Copies of the model, which share the chips equally.
        stream_weights: Weights stay on the host, and go to the tiles just before each use.
        offline: The engine compiles, caches, exports and reports for a tile accelerator, but a run raises.
        picture_inputs: The inputs that are fed pictures, each with its declaration. Names alone take the defaults.
        picture_outputs: The same for the outputs that come back as pictures.
        ops: Custom ops.
        rewrites: Functions that change the model before it is compiled, in this order.
        libraries: Shared libraries of custom ops and rewrites, which come before those.
        cache_limit: The most bytes that the cache's entries may take. The default is `WILLOW_CACHE_LIMIT`, or 8 GiB.
        memory_limit: A run whose arena and outputs would take more bytes than this raises `OutOfMemoryError`.
        compile_on_run: False makes a run raise where it would have to compile. `Engine.warm_up` still may.
        progress: Called as any compile goes on, with the share that is done, from 0 up to 1, and the stage's name. If
            it raises, the compile is given up.
    """
    options, kept = options_of(
        progress=progress,
        device=device,
        threads=threads,
        precision=precision,
        shapes=shapes,
        outputs=outputs,
        cache_dir=cache_dir,
        instruction_set=instruction_set,
        fix_shapes=fix_shapes,
        constant_weights=constant_weights,
        disabled_passes=disabled_passes,
        sharding=sharding,
        pipelining=pipelining,
        replicas=replicas,
        stream_weights=stream_weights,
        offline=offline,
        picture_inputs=picture_inputs,
        picture_outputs=picture_outputs,
        ops=ops,
        rewrites=rewrites,
        libraries=libraries,
        cache_limit=cache_limit,
        memory_limit=memory_limit,
        compile_on_run=compile_on_run,
    )
    if isinstance(model, str | os.PathLike):
        return Engine(_core.Engine.compile(checked_path(model), options), kept)
    if isinstance(model, Model):
        return Engine(_core.Engine.compile_model(model._model, options), kept)
    if isinstance(model, bytes | bytearray | memoryview):
        content = model if memoryview(model).c_contiguous else bytes(model)
        return Engine(_core.Engine.compile_bytes(content, options), kept)
    if hasattr(model, "SerializeToString"):
        return Engine(_core.Engine.compile_bytes(model.SerializeToString(), options), kept)
    raise Error(f"a model is a path, bytes or an onnx.ModelProto, but this is a {type(model).__name__}")


def load(
    path: str | os.PathLike[str],
    *,
    threads: int | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    instruction_set: str | None = None,
    offline: bool = False,
    ops: Iterable[CustomOp] | None = None,
    libraries: Iterable[Path] | None = None,
    cache_limit: int | None = None,
    memory_limit: int | None = None,
    compile_on_run: bool = True,
    progress: Progress | None = None,
) -> Engine:
    """Opens a file that `Engine.save` wrote. Raises `Error` if it is damaged.

    If another build of Willow wrote it, or for another instruction set, the model in it is compiled, through the cache.
    The options are those of `compile` that the file does not keep.
    """
    options, kept = options_of(
        progress=progress,
        threads=threads,
        cache_dir=cache_dir,
        instruction_set=instruction_set,
        offline=offline,
        ops=ops,
        libraries=libraries,
        cache_limit=cache_limit,
        memory_limit=memory_limit,
        compile_on_run=compile_on_run,
    )
    return Engine(_core.Engine.load(checked_path(path), options), kept)


def _by_name(arrays: Mapping[str, Any], form: str) -> dict[str, Any]:
    if not isinstance(arrays, Mapping):
        raise Error(f"{form} to arrays, but this is a {type(arrays).__name__}")
    return dict(arrays)


def _buffers(out: Mapping[str, NDArray[Any]] | None) -> dict[str, NDArray[Any]]:
    return {} if out is None else _by_name(out, "`out` maps the names of outputs")


def _check_stops(timeout: float | None, cancel: CancelToken | None) -> None:
    if timeout is not None and (not isinstance(timeout, numbers.Real) or math.isnan(timeout)):
        raise Error(f"`timeout` must be a number of seconds, but it is {timeout!r}")
    if cancel is not None and not isinstance(cancel, CancelToken):
        raise Error(f"`cancel` must be a CancelToken, but it is {cancel!r}")


def _specs(specs: Iterable[_core.TensorSpec]) -> list[TensorSpec]:
    return [
        TensorSpec(spec.name, spec.dtype, None if spec.shape is None else tuple(_known(size) for size in spec.shape))
        for spec in specs
    ]


def _known(size: int) -> int | None:
    return None if size < 0 else size
