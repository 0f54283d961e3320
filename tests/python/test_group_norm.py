"""Group norms as exporters spell them, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from text_models import model_of, normal

import willowrt as willow


@pytest.mark.parametrize("groups", [1, 4, 24])
def test_normalises_a_picture_where_it_lies(groups):
    graph = """g (float[n,24,h,w] x) => (float[] y) {
        pooled = MaxPool<kernel_shape = [1, 2]>(x)
        grouped = Reshape(pooled, split)
        normed = InstanceNormalization(grouped, scale, bias)
        sizes = Shape(pooled)
        whole = Reshape(normed, sizes)
        y = GlobalMaxPool(whole)
    }"""
    scale, bias = normal(2, groups)
    engine = willow.compile(model_of(graph, split=np.array([0, groups, -1]), scale=scale, bias=bias))
    for x in (100 + normal(2, 24, 37, 41), normal(1, 24, 1, 3)):
        rows = np.maximum(x[..., 1:], x[..., :-1]).reshape(len(x), groups, -1).astype(np.float64)
        normed = (rows - rows.mean(2, keepdims=True)) / np.sqrt(rows.var(2, keepdims=True) + 1e-5)
        expected = (normed * scale[:, None] + bias[:, None]).reshape(len(x), 24, -1).max(2)
        assert_allclose(engine.run({"x": x})["y"][..., 0, 0], expected, atol=1e-4)
    # The one copy takes the input to channels-last.
    assert [step["kernel"] for step in engine.report()["steps"]].count("cpu.Copy") == 1
