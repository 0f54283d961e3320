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


class Dense:
    """y = Relu(x·w + b), on small whole numbers, so that every order of summing gives NumPy's bits."""

    def __init__(self, seed=0, width=32):
        generator = np.random.default_rng(seed)
        self.weights = {
            name: generator.integers(-4, 5, shape, np.int8).astype(np.float32)
            for name, shape in (("w", (width, width)), ("b", (width,)))
        }
        self.width = width

    def model(self):
        """It also sums y along the axis that is fed. Each axis needs a variant of its own."""
        model = parse(f"""
            dense (float[n, {self.width}] x, int64[1] axis) => (float[n, {self.width}] y, float[p, q] sums) {{
                product = MatMul(x, w)
                biased = Add(product, b)
                y = Relu(biased)
                sums = ReduceSum(y, axis)
            }}""")
        model.graph.initializer.extend(onnx.numpy_helper.from_array(v, name) for name, v in self.weights.items())
        return model

    def save(self, path, external=False):
        """Returns the file that holds the weights."""
        data = path.with_suffix(".data")
        data.unlink(missing_ok=True)
        onnx.save(self.model(), path, save_as_external_data=external, location=data.name, size_threshold=0)
        return data if external else path

    def feed(self, rows=3, axis=0):
        x = np.random.default_rng(rows).integers(-4, 5, (rows, self.width)).astype(np.float32)
        return {"x": x, "axis": np.array([axis])}

    def assert_answers(self, outputs, rows=3, axis=0):
        y = np.maximum(self.feed(rows)["x"] @ self.weights["w"] + self.weights["b"], 0)
        assert list(outputs) == ["y", "sums"]
        np.testing.assert_array_equal(outputs["y"], y, strict=True)
        np.testing.assert_array_equal(outputs["sums"], y.sum(axis, keepdims=True), strict=True)

    def check(self, engine, rows=3, axis=0):
        """Runs the engine, and returns its report."""
        self.assert_answers(engine.run(self.feed(rows, axis)), rows, axis)
        return engine.report()


def endless():
    """Squares a matrix a thousand times. With `endless_feed` that takes minutes, in small tasks."""
    nodes = " ".join(f"x{i + 1} = MatMul(x{i}, x{i})" for i in range(1000))
    return parse(f"endless (float[n, n] x0) => (float[n, n] x1000) {{ {nodes} }}")


def endless_feed(size=2048):
    return {"x0": np.eye(size, dtype=np.float32)}
