"""Each engine at its best settings for float32 latency, behind its quickest ordinary Python call.

Each function here imports its engine, which happens only in the process that times it, and returns the call that opens
the model. Every engine is told the shapes of its inputs, where its way of opening a model allows. Those of a
decoder stay open.
"""

import contextlib
import copy
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from bench.model_data import Arrays, as_arrays
from bench.suite import Case


@dataclass(frozen=True)
class Runner:
    #: The call that is timed.
    run: Callable[[], Any]
    #: Puts a result of `run` in the form that all engines share.
    named: Callable[[Any], Arrays]
    report: Callable[[], dict[str, Any]] = dict
    #: Whether the engine opened the model without compiling it.
    reused: Callable[[], bool] = bool


Opener = Callable[[], Runner]


def _decoding(case: Case, stream: Any) -> Callable[[], Arrays]:
    """A run of the prompt, or of the later feeds, on a copy of the stream. It gives the last step's outputs."""
    if case.later_feeds:
        stream.run(case.feed)

    def run() -> Arrays:
        own = stream.copy()
        for feed in case.later_feeds or [case.feed]:
            outputs: Arrays = own.run(feed)
        return outputs

    return run


@dataclass
class SessionStream:
    """Willow's stream for a session of ONNX Runtime, whose outputs go back in with no copy."""

    session: Any
    outputs: list[str]
    carried: dict[str, str]
    state: Arrays

    def run(self, feed: Arrays) -> Arrays:
        outputs = dict(zip(self.outputs, self.session.run(self.outputs, self.state | feed), strict=True))
        self.state = {name: outputs.pop(output) for output, name in self.carried.items()}
        return outputs

    def copy(self) -> Self:
        return copy.copy(self)


def _willow_runner(engine: Any, case: Case) -> Runner:
    run = _decoding(case, engine.stream(case.carried)) if case.carried else partial(engine.run, case.feed)
    return Runner(run, as_arrays, engine.report, lambda: engine.report()["compiles"] == 0)


def _willow_compiler(case: Case, threads: int) -> Callable[..., Any]:
    import willowrt

    os.environ.pop("WILLOW_CACHE_DIR", None)
    shapes = None if case.carried else {name: array.shape for name, array in case.feed.items()}
    return partial(willowrt.compile, case.model, threads=threads, shapes=shapes)


def willow(case: Case, threads: int, cache: Path | None = None) -> Opener:
    compile_model = _willow_compiler(case, threads)
    return lambda: _willow_runner(compile_model(cache_dir=cache), case)


def willow_exported(case: Case, threads: int, folder: Path) -> Opener:
    """The first process to come exports the file."""
    import willowrt

    compile_model, path = _willow_compiler(case, threads), folder / "model.willow"
    if not path.exists():
        compile_model().save(path)
    return lambda: _willow_runner(willowrt.load(path, threads=threads), case)


def onnx_runtime(case: Case, threads: int) -> Opener:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # Errors only.
    for name, size in case.named_sizes.items():
        options.add_free_dimension_override_by_name(name, size)

    def open_model() -> Runner:
        session = onnxruntime.InferenceSession(case.model, options, providers=["CPUExecutionProvider"])
        if case.carried:
            return Runner(_decoding(case, SessionStream(session, case.outputs, case.carried, {})), dict)
        run = partial(session.run, case.outputs, case.feed)
        return Runner(run, lambda arrays: as_arrays(dict(zip(case.outputs, arrays, strict=True))))

    return open_model


def openvino(case: Case, threads: int, cache: Path | None = None) -> Opener:
    """With a cache it is given the model's path, which spares it reading the model, but leaves the shapes open."""
    import openvino
    import openvino.frontend

    core = openvino.Core()
    # These load libraries, which is part of importing it.
    core.get_property("CPU", "FULL_DEVICE_NAME")
    openvino.frontend.FrontEndManager().load_by_framework("onnx")
    # Left to itself, it computes in bfloat16 where the processor can.
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}

    def compile_model() -> Any:
        if cache:
            return core.compile_model(case.model, "CPU", {**settings, "CACHE_DIR": str(cache)})
        model = core.read_model(case.model)
        # A model that it cannot give fixed shapes may still run with open ones.
        with contextlib.suppress(RuntimeError):
            model.reshape({name: openvino.PartialShape(list(array.shape)) for name, array in case.feed.items()})
        return core.compile_model(model, "CPU", settings)

    def open_model() -> Runner:
        compiled = compile_model()
        return Runner(
            partial(compiled.create_infer_request().infer, case.feed, share_inputs=True, share_outputs=True),
            lambda result: {name: result[name] for name in case.outputs},
            reused=partial(compiled.get_property, "LOADED_FROM_CACHE"),
        )

    return open_model


WILLOW = "Willow"
#: The first of them that can run a model gives the outputs that the others are compared with.
PEERS = ("ONNX Runtime", "OpenVINO")
ENGINES: dict[str, Callable[[Case, int], Opener]] = {WILLOW: willow, PEERS[0]: onnx_runtime, PEERS[1]: openvino}
