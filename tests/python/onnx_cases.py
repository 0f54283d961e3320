"""Small ONNX models for tests, and checks of Willow's results on them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import willowrt as willow

TILE_DEVICES = ["ipu2", pytest.param('{"base": "ipu2", "tiles": 4}', id="4-tiles")]
each_device = pytest.mark.parametrize("device", ["reference", "cpu", *TILE_DEVICES])

#: How many roundings of the element type two results may differ by, relative to the largest expected value. Float32
#: leaves room for long sums and approximated functions. The 16-bit types are computed in float32 and rounded.
ROUNDINGS = {"float64": 2**10, "float32": 2**6, "float16": 2, "bfloat16": 2}
EPSILON = {"float64": 2.0**-52, "float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}


def assert_agrees(got, expected):
    if isinstance(expected, dict):
        assert got.keys() == expected.keys()
        got, expected = (np.array([entries[key] for key in expected], np.float32) for entries in (got, expected))
    if not isinstance(expected, np.ndarray):
        assert type(got) is type(expected)
        for item, wanted in zip(got or [], expected or [], strict=True):
            assert_agrees(item, wanted)
        return
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    name = expected.dtype.name
    if name not in EPSILON:
        np.testing.assert_array_equal(got, expected)
        return
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(got, expected, rtol=0, atol=ROUNDINGS[name] * EPSILON[name] * largest)


def has_tiles(device):
    return "ipu" in device


def stays_on_tiles(engine):
    return all(partition["target"].startswith("tile/") for partition in engine.report()["partitions"])


def floats(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def longs(*values):
    return np.array(values, np.int64)


def declare(name, array, shape=None):
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape if shape is None else shape)


def model_of(nodes, inputs, outputs, initializers=(), opset=21):
    """Its outputs are names, and have no declared types."""
    graph = helper.make_graph(nodes, "test", inputs, [onnx.ValueInfoProto(name=name) for name in outputs], initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def one_node(op, opset, x, *constants, outputs=1, open_sizes=False, **attributes):
    """A model of the input "x" and one node. A constant that is None is left out."""
    names = ["" if array is None else f"c{i}" for i, array in enumerate(constants)]
    initializers = [numpy_helper.from_array(array, name) for name, array in zip(names, constants, strict=True) if name]
    results = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(op, ["x", *names], results, name="subject", **attributes)
    return model_of([node], [declare("x", x, [None] * x.ndim if open_sizes else None)], results, initializers, opset)


def parse(text, opset=21):
    """A graph in ONNX's text syntax, and any functions of the domain "local" after it."""
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1, "unused": 3]> {text}')


def assert_matches_onnxruntime(model, device, *feeds):
    """Runs all the feeds on one engine, and returns it."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    shapes = {name: value.shape for name, value in feeds[0].items() if isinstance(value, np.ndarray | np.generic)}
    engine = willow.compile(model, device=device, shapes=shapes)
    for feed in feeds:
        for got, expected in zip(engine.run(feed).values(), session.run(None, feed), strict=True):
            assert_agrees(got, expected)
    return engine
