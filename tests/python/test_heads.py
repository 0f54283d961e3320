"""Thin convolutions of one tensor, which the CPU runs as one."""

import numpy as np
import pytest
from onnx import numpy_helper
from onnx_cases import assert_agrees, assert_matches_onnxruntime, floats, parse

import willowrt as willow


def heads(filters, attributes=None):
    nodes = [f"y{i} = Conv{text}(x, w{i}, b{i})" for i, text in enumerate(attributes or [""] * len(filters))]
    model = parse(
        f"g (float[N,12,H,W] x) => ({', '.join(f'y{i}' for i in range(len(filters)))}) {{ {' '.join(nodes)} }}"
    )
    for i, (channels, size) in enumerate(filters):
        weights = {f"w{i}": floats(channels, 12, size, size) + i, f"b{i}": floats(channels) - i}
        model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def convolutions(engine):
    return sum(step["kernel"] == "cpu.Conv" for step in engine.report()["steps"])


@pytest.mark.parametrize(
    ("filters", "attributes", "count"),
    [
        ([(1, 1), (2, 1), (1, 1)], None, 1),
        ([(2, 3), (2, 3)], ["<pads=[1,1,1,1]>"] * 2, 1),
        ([(2, 3), (2, 1)], None, 2),
        ([(2, 3), (2, 3)], ["<strides=[2,1]>", ""], 2),
        ([(10, 1), (10, 1)], None, 2),
    ],
)
def test_heads_with_one_window_share_a_vector(filters, attributes, count):
    feeds = [{"x": floats(*shape)} for shape in [(1, 12, 9, 11), (3, 12, 5, 4)]]
    assert convolutions(assert_matches_onnxruntime(heads(filters, attributes), "cpu", *feeds)) == count


def test_one_merged_head_takes_new_weights():
    engine, feed = willow.compile(heads([(1, 1), (2, 1)]), constant_weights=False), {"x": floats(1, 12, 4, 5)}
    before = engine.run(feed)
    engine.set_weights({"w1": np.ones((2, 12, 1, 1), np.float32), "b1": np.zeros(2, np.float32)})
    after = engine.run(feed)
    np.testing.assert_array_equal(after["y0"], before["y0"])
    assert_agrees(after["y1"], feed["x"].sum(axis=1, keepdims=True).repeat(2, axis=1))
