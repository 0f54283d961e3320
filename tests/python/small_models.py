"""Small models, written in ONNX's text form, whose results NumPy can check."""

import numpy as np
import onnx
import onnx.parser


def parse(graph):
    return onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]>\n' + graph)


def identity(dtype, rank):
    """Returns its input `x` as `y`, whatever its sizes."""
    element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x, y = (onnx.helper.make_tensor_value_info(name, element, [f"d{axis}" for axis in range(rank)]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["x"], ["y"])], "identity", [x], [y])
    return onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])


def difference():
    """The order of its inputs matters, and that of its outputs is not alphabetical."""
    return parse("""
        difference (float[n, 3] a, float[n, 3] b) => (float[n, 3] rectified, float[n, 3] negated) {
            gap = Sub(a, b)
            rectified = Relu(gap)
            negated = Neg(gap)
        }""")


def lookup():
    """Takes elements of [10, 20] by index."""
    return parse("""
        lookup (int64[n] indices) => (float[n] values) <float[2] table = {10, 20}> {
            values = Gather(table, indices)
        }""")


def convolutions(seed=0):
    """Has weights, and enough work for several threads."""
    model = parse("""
        convolutions (float[n, 16, h, w] x) => (float[n, 16, h, w] y) {
            first = Conv <pads = [1, 1, 1, 1]> (x, w1)
            active = Relu(first)
            y = Conv <pads = [1, 1, 1, 1]> (active, w2)
        }""")
    generator = np.random.default_rng(seed)
    for name in ("w1", "w2"):
        weights = generator.standard_normal((16, 16, 3, 3), np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return model


def sample(dtype, shape, seed=0):
    """Values that every element type holds, and few of them equal."""
    values = np.random.default_rng(seed).integers(0, 2 if np.dtype(dtype) == bool else 120, shape)
    return np.asarray(values).astype(dtype)


DTYPES = [
    *("float16", "float32", "float64", "bool"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
]
