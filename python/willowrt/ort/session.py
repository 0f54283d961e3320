"""ONNX Runtime's session, as a thin layer on an engine."""

from __future__ import annotations

import os
import random
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import willowrt
from willowrt import _core
from willowrt._core import Error
from willowrt.futures import in_background
from willowrt.ort import errors
from willowrt.ort.binding import IOBinding, OrtValue
from willowrt.ort.options import RunOptions, SessionOptions

PROVIDER = "CPUExecutionProvider"
#: What ONNX Runtime reports for a model that has no version.
NO_VERSION = 2**63 - 1

_seeds: random.Random | None = None

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    #: An open size is its name, or None.
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str]
    version: int
    producer_name: str = ""
    domain: str = ""
    description: str = ""
    graph_name: str = ""
    graph_description: str = ""


def set_seed(seed: int) -> None:
    """Makes the runs that follow repeatable, in their order."""
    global _seeds
    _seeds = random.Random(seed)


def _warn_of_other_providers(providers: Providers | None) -> None:
    for provider in providers or []:
        if (name := provider if isinstance(provider, str) else provider[0]) != PROVIDER:
            warnings.warn(f"the provider {name!r} is not available, so the CPU is used", stacklevel=3)


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **_others: object,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"a model is a path or bytes, but this is a {type(path_or_bytes).__name__}")
        self._options = options = sess_options or SessionOptions()
        _warn_of_other_providers(providers)
        try:
            threads = max(options.intra_op_num_threads, 0)
            #: What runs the model. ONNX Runtime's session has no such attribute.
            self.engine = willowrt.compile(path_or_bytes, threads=threads, constant_weights=not options._initializers)
            if options._initializers:
                self.engine.set_weights(options._initializers)
            if options.optimized_model_filepath:
                willowrt.optimize(path_or_bytes).save(options.optimized_model_filepath)
        except Error as error:
            raise errors.of_loading(error) from None
        self._summary = self.engine._engine.summary()
        self._inputs = {spec.name: spec for spec in (*self._summary.inputs, *self._summary.optional_inputs)}
        self._required = {spec.name for spec in self._summary.inputs if not spec.onnx_type.startswith("optional")}
        self._output_names = [spec.name for spec in self._summary.outputs]
        self._profiled_feed: dict[str, Any] | None = None

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        return self._run(output_names, input_feed, run_options and run_options._token)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback(results, user_data, error)` on another thread. The error is empty if all went well."""
        feed = self._feed(input_feed)

        def run() -> None:
            try:
                results = self.run(output_names, feed, run_options)
            except (errors.Fail, errors.InvalidArgument) as error:
                callback([], user_data, str(error))
            else:
                callback(results, user_data, "")

        in_background(run)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        """Its failures are RuntimeErrors."""
        names = list(iobinding._outputs)
        if not names:
            raise RuntimeError("no output is bound")
        bound = {name: array for name, array in iobinding._outputs.items() if array is not None}
        try:
            feed = self._feed(iobinding._inputs)
            # State is often bound as an input and as an output, and an engine does not write where it reads.
            arrays = [value for value in feed.values() if isinstance(value, np.ndarray)]
            direct = {name: out for name, out in bound.items() if not any(np.may_share_memory(out, x) for x in arrays)}
            results = dict(zip(names, self._run(names, feed, run_options and run_options._token, direct), strict=True))
        except (ValueError, errors.Fail, errors.InvalidArgument) as error:
            raise RuntimeError(str(error)) from None
        for name in bound.keys() - direct.keys():
            OrtValue(bound[name]).update_inplace(results[name])
        iobinding._results = list((results | bound).values())

    def _feed(self, given: Mapping[str, Any]) -> dict[str, Any]:
        if not self._required <= given.keys():
            raise ValueError(f"the inputs {sorted(self._required - given.keys())} are missing from the feed")
        return {
            name: value if type(value) is np.ndarray else self._converted(name, value) for name, value in given.items()
        }

    def _converted(self, name: str, value: Any) -> Any:
        """Nested lists take the input's element type."""
        if isinstance(value, OrtValue):
            return value._content
        spec = self._inputs.get(name)
        if spec is None or not isinstance(value, list) or "seq(" in spec.onnx_type or "map(" in spec.onnx_type:
            return value
        return np.array(value, spec.dtype)

    def _run(self, names: Sequence[str] | None, given: Mapping[str, Any], cancel: Any, out: Any = None) -> list[Any]:
        feed = self._feed(given)
        if self._options.enable_profiling:
            self._profiled_feed = feed
        try:
            outputs = self.engine.run(feed, out or None, None, cancel, _seeds.getrandbits(64) if _seeds else None)
        except Error as error:
            raise errors.of_running(error) from None
        try:
            return [outputs[name] for name in names or self._output_names]
        except KeyError as error:
            raise errors.InvalidArgument(
                f"the model has no output named {error}; it has {self._output_names}"
            ) from None

    def _described(self, specs: Sequence[_core.TensorSpec]) -> list[NodeArg]:
        def size_of(size: int, name: str) -> int | str | None:
            return size if size >= 0 else self._options._sizes.get(name, name or None)

        return [
            NodeArg(spec.name, spec.onnx_type, list(map(size_of, spec.shape or [], spec.size_names))) for spec in specs
        ]

    def get_inputs(self) -> list[NodeArg]:
        return self._described(self._summary.inputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._described(self._summary.optional_inputs)

    def get_outputs(self) -> list[NodeArg]:
        """As declared, with the sizes that compiling has found to be fixed."""
        outputs = self._described(self._summary.outputs)
        found = {spec.name: spec.shape for spec in self.engine.outputs}
        for output in outputs:
            sizes = found[output.name] if output.type.startswith("tensor") else None
            if sizes is not None and len(output.shape) in (0, len(sizes)):
                declared = output.shape or [None] * len(sizes)
                output.shape[:] = [old if new is None else new for old, new in zip(declared, sizes, strict=True)]
        return outputs

    def get_modelmeta(self) -> ModelMetadata:
        about = self._summary.about
        return ModelMetadata(self._summary.metadata, int(about.pop("version", NO_VERSION)), **about)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(self, providers: Providers | None = None, provider_options: object = None) -> None:
        _warn_of_other_providers(providers)

    def disable_fallback(self) -> None:
        """There is one provider, and so nothing to fall back on."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """Profiles the latest feed again, and returns the name of the trace that it writes."""
        feed, self._profiled_feed = self._profiled_feed, None
        if feed is None:
            return ""
        name = f"{self._options.profile_file_prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}.json"
        Path(name).write_text(willowrt.profile_trace(self.engine.profile(feed)))
        return name
