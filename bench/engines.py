"""Each engine at its best settings for float32 latency, behind its quickest ordinary Python call.

Every engine is told the shapes of its inputs. Each is imported only in the process that times it.
"""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from bench.model_data import Arrays, declared_inputs, output_names
from bench.suite import Case


@dataclass(frozen=True)
class Runner:
    #: The call that is timed.
    run: Callable[[], Any]
    #: Puts a result of `run` in the form that all engines share.
    named: Callable[[Any], Arrays]
    report: Callable[[], dict[str, Any]] = dict


def _willow(case: Case, threads: int) -> Runner:
    import willowrt

    shapes = {name: array.shape for name, array in case.feed.items()}
    engine = willowrt.compile(case.model, threads=threads, shapes=shapes)
    return Runner(partial(engine.run, case.feed), dict, engine.report)


def _named_sizes(case: Case) -> dict[str, int]:
    """The size of each named dimension of the inputs. Some models give one name to dimensions that differ."""
    sizes = defaultdict(set)
    for value in declared_inputs(case.model):
        for dim, size in zip(value.type.tensor_type.shape.dim, case.feed[value.name].shape, strict=False):
            sizes[dim.dim_param].add(size)
    return {name: found.pop() for name, found in sizes.items() if name and len(found) == 1}


def _onnx_runtime(case: Case, threads: int) -> Runner:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # Errors only.
    for name, size in _named_sizes(case).items():
        options.add_free_dimension_override_by_name(name, size)
    session = onnxruntime.InferenceSession(case.model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return Runner(partial(session.run, names, case.feed), lambda arrays: dict(zip(names, arrays, strict=True)))


def _openvino(case: Case, threads: int) -> Runner:
    import openvino

    core = openvino.Core()
    model = core.read_model(case.model)
    # A model that it cannot give fixed shapes may still run with open ones.
    with contextlib.suppress(RuntimeError):
        model.reshape({name: openvino.PartialShape(list(array.shape)) for name, array in case.feed.items()})
    # Left to itself, it computes in bfloat16 where the processor can.
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    compiled = core.compile_model(model, "CPU", settings)
    request = compiled.create_infer_request()
    return Runner(
        partial(request.infer, case.feed, share_inputs=True, share_outputs=True),
        lambda result: {name: result[name] for name in output_names(case.model)},
    )


WILLOW = "Willow"
#: The first of them that can run a model gives the outputs that the others are compared with.
PEERS = ("ONNX Runtime", "OpenVINO")
ENGINES: dict[str, Callable[[Case, int], Runner]] = {WILLOW: _willow, PEERS[0]: _onnx_runtime, PEERS[1]: _openvino}
