"""Each engine at its best settings for float32 latency, behind its quickest ordinary Python call.

Each function here imports its engine, which happens only in the process that times it, and returns the call that opens
the model. Every engine is told the shapes of its inputs, where its way of opening a model allows. Those of a
decoder stay open.
"""

import contextlib
import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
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
    #: Makes the call for one more thread, where `run` serves only one at a time.
    another_run: Callable[[], Callable[[], Any]] | None = None


Opener = Callable[[], Runner]


def in_series(runners: Sequence[Runner]) -> Runner:
    """Runs one after another. The names of the outputs start with their runner's number."""

    def named(results: list[Any]) -> Arrays:
        each = (runner.named(result) for runner, result in zip(runners, results, strict=True))
        return {f"{index}/{name}": array for index, arrays in enumerate(each) for name, array in arrays.items()}

    if len(runners) == 1:
        return runners[0]
    return Runner(lambda: [runner.run() for runner in runners], named, runners[0].report)


def _decoding(case: Case, stream: Any) -> Callable[[], Arrays]:
    """A run of the prompt, or of the later feeds, on a copy of the stream. It gives the last step's outputs."""
    if case.later_feeds:
        stream.run(case.feed)
        # A peer may write over the outputs that it gave.
        stream = stream.copy()

    def run() -> Arrays:
        own = stream.copy()
        for feed in case.later_feeds or [case.feed]:
            outputs: Arrays = own.run(feed)
        return outputs

    return run


@dataclass
class PeerStream:
    """Willow's stream for a peer, whose outputs go back in with no copy."""

    step: Callable[[Arrays], Arrays]
    carried: dict[str, str]
    state: Arrays = field(default_factory=dict)

    def run(self, feed: Arrays) -> Arrays:
        outputs = self.step(self.state | feed)
        self.state = {name: outputs.pop(output) for output, name in self.carried.items()}
        return outputs

    def copy(self) -> Self:
        return replace(self, state={name: array.copy() for name, array in self.state.items()})


def _willow_runner(engine: Any, case: Case) -> Runner:
    run = _decoding(case, engine.stream(case.carried)) if case.carried else partial(engine.run, case.feed)
    return Runner(run, as_arrays, engine.report, lambda: engine.report()["compiles"] == 0)


def willow_compiler(case: Case, threads: int) -> Callable[..., Any]:
    import willowrt

    os.environ.pop("WILLOW_CACHE_DIR", None)
    shapes = None if case.carried else {name: array.shape for name, array in case.feed.items()}
    return partial(willowrt.compile, case.model, threads=threads, shapes=shapes, precision=case.precision)


def willow(case: Case, threads: int, cache: Path | None = None) -> Opener:
    compile_model = willow_compiler(case, threads)
    return lambda: _willow_runner(compile_model(cache_dir=cache), case)


def willow_exported(case: Case, threads: int, folder: Path) -> Opener:
    """The first process to come exports the file."""
    import willowrt

    compile_model, path = willow_compiler(case, threads), folder / "model.willow"
    if not path.exists():
        compile_model().save(path)
    return lambda: _willow_runner(willowrt.load(path, threads=threads), case)


def onnx_runtime(case: Case, threads: int, spins: bool = True) -> Opener:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # Errors only.
    if not spins:
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    for name, size in case.named_sizes.items():
        options.add_free_dimension_override_by_name(name, size)

    def open_model() -> Runner:
        session = onnxruntime.InferenceSession(case.model, options, providers=["CPUExecutionProvider"])

        def named(arrays: list[Any]) -> Arrays:
            return dict(zip(case.outputs, arrays, strict=True))

        if case.carried:
            stream = PeerStream(lambda feed: named(session.run(case.outputs, feed)), case.carried)
            return Runner(_decoding(case, stream), dict)
        return Runner(partial(session.run, case.outputs, case.feed), lambda arrays: as_arrays(named(arrays)))

    return open_model


def openvino(case: Case, threads: int, cache: Path | None = None, precision: str = "f32") -> Opener:
    """With a cache it is given the model's path, which spares it reading the model, but leaves the shapes open."""
    import openvino
    import openvino.frontend

    core = openvino.Core()
    # These load libraries, which is part of importing it.
    core.get_property("CPU", "FULL_DEVICE_NAME")
    openvino.frontend.FrontEndManager().load_by_framework("onnx")
    if precision == "bf16" and "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        raise RuntimeError("this processor has no bfloat16")
    settings = {
        "PERFORMANCE_HINT": "LATENCY" if case.callers == 1 else "THROUGHPUT",
        # Left to itself, it computes in bfloat16 where the processor can.
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": threads,
    }

    def compile_model() -> Any:
        if cache:
            return core.compile_model(case.model, "CPU", {**settings, "CACHE_DIR": str(cache)})
        model = core.read_model(case.model)
        if not case.carried:
            # A model that it cannot give fixed shapes may still run with open ones.
            with contextlib.suppress(RuntimeError):
                model.reshape({name: openvino.PartialShape(list(array.shape)) for name, array in case.feed.items()})
        return core.compile_model(model, "CPU", settings)

    def open_model() -> Runner:
        compiled = compile_model()

        def new_request() -> Callable[..., Any]:
            return partial(compiled.create_infer_request().infer, share_inputs=True, share_outputs=True)

        def new_run() -> Callable[[], Any]:
            return partial(new_request(), case.feed)

        def named(result: Any) -> Arrays:
            return {name: result[name] for name in case.outputs}

        if case.carried:
            # Each of the two reads the past where the other has written it.
            requests = itertools.cycle([new_request(), new_request()])
            return Runner(_decoding(case, PeerStream(lambda feed: named(next(requests)(feed)), case.carried)), dict)
        return Runner(new_run(), named, reused=partial(compiled.get_property, "LOADED_FROM_CACHE"), another_run=new_run)

    return open_model


WILLOW = "Willow"
#: The first of them that can run a model gives the outputs that the others are compared with.
PEERS = ("ONNX Runtime", "OpenVINO")
ENGINES = (WILLOW, *PEERS)
#: The peers at the settings that suit some of the suites.
SLEEPING_PEER, BFLOAT16_PEER = f"{PEERS[0]}, no spin", f"{PEERS[1]} bf16"
OPENERS: dict[str, Callable[[Case, int], Opener]] = {
    WILLOW: willow,
    PEERS[0]: onnx_runtime,
    PEERS[1]: openvino,
    SLEEPING_PEER: partial(onnx_runtime, spins=False),
    BFLOAT16_PEER: partial(openvino, precision="bf16"),
}
