"""The CPU on float64, integers and bytes, and its ways round the float32 kernels, against the reference."""

import numpy as np
import onnx
import pytest
from onnx_cases import assert_agrees
from text_models import model_of

import willowrt as willow

SHAPES = [(1, 1, 3, 3), (2, 19, 37, 53), (1, 3, 300, 17)]
INTEGERS, REALS = ("int32", "int64"), ("float32", "float64")
BODIES = {
    "y = Div(x, z)": INTEGERS,
    "y = Mod(x, z)": INTEGERS,
    "y = Mod<fmod = 1>(x, z)": INTEGERS,
    "a = BitwiseAnd(x, z)  b = BitwiseXor(a, x)  y = BitwiseOr(b, z)": (*INTEGERS, "uint8"),
    "a = Mul(x, z)  b = Add(a, x)  y = Max(b, z)": (*INTEGERS, "uint8"),
    "y = Less(x, z)": (*INTEGERS, *REALS, "uint8"),
    **{f"y = {op}(x)": ("float64",) for op in ("Exp", "Log", "Tanh", "Sigmoid", "Reciprocal", "Softmax", "LogSoftmax")},
    "a = Abs(x)  y = Pow(a, z)": ("float64",),
    "y = LayerNormalization(x, z)": ("float64",),
    "y = ReduceSum(x, last)": (*INTEGERS, "float64"),
    "y = ReduceMax<axes = [2]>(x)": (*INTEGERS, *REALS),
    "a = ReduceMax(x)  b = ReduceMin(x)  y = Sub(a, b)": ("float32",),
    "a = Abs(x)  y = ReduceMean(a)": ("float32",),
    "y = ReduceMin<axes = [3]>(x)": (*INTEGERS, *REALS),
    "t = Transpose<perm = [0, 1, 3, 2]>(z)  y = MatMul(x, t)": ("int32", "float64"),
    "y = Transpose<perm = [0, 2, 3, 1]>(x)": ("uint8", "float16"),
    "y = MaxPool<kernel_shape = [3, 2], strides = [2, 1], pads = [1, 0, 1, 1]>(x)": ("uint8", "int8"),
    "y = MaxPool<kernel_shape = [2, 2], dilations = [2, 1]>(x)": ("float32", "int8"),
    "y = AveragePool<kernel_shape = [2, 3]>(x)": REALS,
    'y = Resize(x, "", scales)': ("uint8", "int64"),
}


@pytest.mark.parametrize("isa", willow.instruction_sets())
@pytest.mark.parametrize(("body", "kind"), [(body, kind) for body, kinds in BODIES.items() for kind in kinds])
def test_agrees_with_the_reference(body, kind, isa):
    generator, dtype = np.random.default_rng(0), np.dtype(kind)
    element = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(dtype)).lower()

    def sample(shape):
        if dtype.kind == "f":
            return generator.normal(0, 3, shape).astype(dtype)
        values = generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
        return values >> generator.integers(0, 8 * dtype.itemsize, shape, dtype)

    for shape in SHAPES:
        declared = f"{element}{list(shape)}"
        text = f"g ({declared} x, {declared} z) => ({element}[] y) {{ {body} }}"
        model = model_of(text, 17 if "Reduce" in body else 18, last=np.int64([-1]), scales=np.float32([1, 1, 2, 1.5]))
        feed = {"x": sample(shape), "z": sample(shape)}
        feed["z"][feed["z"] == 0] = 1
        expected = willow.compile(model, "reference").run(feed)["y"]
        assert_agrees(willow.compile(model, threads=3, instruction_set=isa).run(feed)["y"], expected)
