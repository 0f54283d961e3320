"""Models from ONNX's text form."""

import numpy as np
import onnx


def model_of(graph, opset=17, **weights):
    """A weight is an array, or the shape of one with seeded normal values."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "my": 1]> {graph}')
    generator = np.random.default_rng(0)
    for name, weight in weights.items():
        values = generator.standard_normal(weight, np.float32) if isinstance(weight, tuple) else weight
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)
