"""Single ops of each family against ONNX Runtime, on a small, a large and an odd shape."""

import statistics
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxruntime

import willowrt as willow
from bench import table
from bench.worker import time_runs

SHAPES = {"small": (1, 16, 8, 8), "large": (4, 64, 112, 112), "odd": (3, 19, 37, 53)}
COLUMNS = ("Op", *(f"Ratio, {name}" for name in SHAPES))
WARM_UP_SECONDS, TURN_SECONDS = 0.01, 0.04

#: Each makes `y` from `x`, and may read `z` of the same shape. The type is theirs.
CASES: dict[str, tuple[str, str]] = {
    **{op: ("float32", f"y = {op}(x)") for op in ("Relu", "Sigmoid", "Erf", "Sin", "Softmax", "GlobalAveragePool")},
    **{f"Add-{kind}": (kind, "y = Add(x, z)") for kind in ("float32", "float16", "float64", "int64")},
    "Div-int32": ("int32", "y = Div(x, z)"),
    "Pow": ("float32", "y = Pow(x, z)"),
    "Tanh-float64": ("float64", "y = Tanh(x)"),
    "Where": ("float32", "less = Less(x, z)  y = Where(less, x, z)"),
    "Cast": ("float32", "y = Cast<to = 6>(x)"),
    "Cast-uint8": ("uint8", "y = Cast<to = 1>(x)"),
    "ReduceSum": ("float32", "y = ReduceSum(x, one)"),
    "ReduceSum-int64": ("int64", "y = ReduceSum(x, last)"),
    "ReduceMax": ("float32", "y = ReduceMax<axes = [3]>(x)"),
    "ArgMax": ("float32", "y = ArgMax<axis = 1>(x)"),
    "TopK": ("float32", "y, at = TopK(x, three)"),
    "CumSum": ("float32", "axis = Squeeze(last)  y = CumSum(x, axis)"),
    "Transpose": ("float32", "y = Transpose<perm = [0, 2, 3, 1]>(x)"),
    "Transpose-uint8": ("uint8", "y = Transpose<perm = [0, 2, 3, 1]>(x)"),
    "Concat": ("float32", "y = Concat<axis = 3>(x, z)"),
    "Slice": ("float32", "y = Slice(x, one, far, last, three)"),
    "Pad": ("float32", 'y = Pad<mode = "reflect">(x, pads)'),
    "Gather": ("float32", "y = Gather<axis = 3>(x, pads)"),
    "NonZero": ("float32", "less = Less(x, z)  y = NonZero(less)"),
    "MatMul": ("float32", "t = Transpose<perm = [0, 1, 3, 2]>(z)  y = MatMul(x, t)"),
    "MatMul-float64": ("float64", "t = Transpose<perm = [0, 1, 3, 2]>(z)  y = MatMul(x, t)"),
    "MaxPool": ("float32", "y = MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(x)"),
    "AveragePool": ("float32", "y = AveragePool<kernel_shape = [2, 2]>(x)"),
    "Resize": ("float32", 'y = Resize<mode = "linear">(x, "", scales)'),
    "LRN": ("float32", "y = LRN<size = 5>(x)"),
}
CONSTANTS = """int64[1] one = {1}, int64[1] three = {3}, int64[1] last = {-1}, int64[1] far = {1000},
    int64[8] pads = {0, 0, 1, 2, 0, 0, 3, 1}, float[4] scales = {1, 1, 2, 2}"""


def _model(body: str, feed: dict[str, Any]) -> bytes:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> g () => () <{CONSTANTS}> {{ {body} }}')
    for name, x in feed.items():
        kind = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, x.shape))
    model.graph.output.add(name="y")
    content: bytes = model.SerializeToString()
    return content


def _seconds(run: Any) -> float:
    time_runs(run, WARM_UP_SECONDS, 1)
    return statistics.median(time_runs(run, TURN_SECONDS, 3))


def _ratio(name: str, shape: tuple[int, ...], threads: int) -> float:
    """ONNX Runtime's session is gone, with its spinning threads, before Willow is timed."""
    kind, body = CASES[name]
    generator = np.random.default_rng(0)
    feed = {each: generator.uniform(1, 5, shape).astype(kind) for each in "xz"}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(model := _model(body, feed), options)
    (expected,), peer = session.run(None, feed), _seconds(partial(session.run, None, feed))
    del session
    engine = willow.compile(model, threads=threads)
    np.testing.assert_allclose(engine.run(feed)["y"], expected, 1e-4, 1e-5, err_msg=name)
    return peer / _seconds(partial(engine.run, feed))


def measure(name: str, threads: int) -> dict[str, float]:
    """Prints the row."""
    ratios = {size: _ratio(name, shape, threads) for size, shape in SHAPES.items()}
    print(table.line([name, *(f"{ratio:.2f}" for ratio in ratios.values())], COLUMNS), flush=True)
    return ratios
