"""Single ops of each family against ONNX Runtime, on a small, a large and an odd shape."""

import re
import statistics
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxruntime

import willowrt as willow
from bench import table
from bench.sweep_cases import CASES, constants_for
from bench.worker import time_runs

SHAPES = {"small": (1, 16, 8, 8), "large": (4, 64, 112, 112), "odd": (3, 19, 37, 53)}
COLUMNS = ("Op", *(f"Ratio, {name}" for name in SHAPES))
WARM_UP_SECONDS, TURN_SECONDS = 0.01, 0.02
ROUNDS = 3
#: Of the largest output, for each type's size in bytes.
TOLERANCES = {2: 5e-3, 4: 1e-4, 8: 1e-10}
OPSETS = '"": 20, "ai.onnx.ml": 3, "com.microsoft": 1'


def _model_and_feed(name: str, shape: tuple[int, int, int, int]) -> tuple[bytes, dict[str, Any]]:
    kind, body = CASES[name]
    generator, words = np.random.default_rng(0), set(re.findall(r"\w+", body))
    feed = {each: generator.uniform(1, 5, shape).astype(kind) for each in "xz" if each in words}
    if "i" in words:
        feed["i"] = generator.integers(0, shape[-1], shape)
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{OPSETS}]> g () => () {{ {body} }}")
    for each, x in feed.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(each, element, x.shape))
    for each, value in constants_for(shape, kind).items():
        if each in words:
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, each))
    model.graph.output.add(name="y")
    return model.SerializeToString(), feed


def _seconds(run: Any) -> float:
    time_runs(run, WARM_UP_SECONDS, 1)
    return statistics.median(time_runs(run, TURN_SECONDS, 1))


def _check(name: str, got: Any, expected: Any) -> None:
    if name.startswith("Random"):
        np.testing.assert_equal(got.shape, expected.shape, name)
    elif expected.dtype.kind == "f":
        bound = TOLERANCES[expected.itemsize] * float(np.abs(expected).max())
        np.testing.assert_allclose(got, expected, 0, bound, err_msg=name)
    else:
        # Quantised results may round either way.
        np.testing.assert_allclose(got.astype(float), expected.astype(float), 0, "Q" in name, err_msg=name)


def _ratio(name: str, shape: tuple[int, int, int, int], threads: int) -> float:
    """Each of ONNX Runtime's sessions is gone, with its spinning threads, before Willow is timed."""
    model, feed = _model_and_feed(name, shape)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    engine = willow.compile(model, threads=threads)
    _check(name, engine.run(feed)["y"], onnxruntime.InferenceSession(model, options).run(None, feed)[0])
    return statistics.median(
        _seconds(partial(onnxruntime.InferenceSession(model, options).run, None, feed))
        / _seconds(partial(engine.run, feed))
        for _ in range(ROUNDS)
    )


def measure(name: str, threads: int) -> dict[str, float]:
    """Prints the row."""
    ratios = {size: _ratio(name, shape, threads) for size, shape in SHAPES.items()}
    print(table.line([name, *(f"{ratio:.2f}" for ratio in ratios.values())], COLUMNS), flush=True)
    return ratios
