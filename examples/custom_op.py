"""Puts an op written in NumPy in place of a standard one, by a custom rewrite."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import willowrt as willow


def median(x: NDArray[Any]) -> Any:
    return np.median(x, axis=-1)


def median_type(x: willow.TensorType) -> willow.TensorType:
    return willow.TensorType(x.dtype, x.shape[:-1])


def use_medians(model: willow.Model) -> None:
    for node in model.nodes:
        if node.op == "ReduceMean":
            model.replace(node, willow.Node("Median", node.inputs, node.outputs, domain="example"))


builder = willow.Builder(opsets={"ai.onnx": 17})
x = builder.addInputTensor("FLOAT", [2, 3], "x")
y = builder.aiOnnx.reducemean([x], axes=[1], keepdims=0)
builder.addOutputTensor(y)

op = willow.CustomOp("Median", median, median_type, domain="example")
engine = willow.compile(builder.getModelProto(), ops=[op], rewrites=[use_medians])
print(engine.run({x: np.array([[1, 2, 90], [7, 5, 6]], np.float32)})[y])
