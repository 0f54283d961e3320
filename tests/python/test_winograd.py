"""Winograd's forms at the edges of their tiles, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx_cases import declare, floats, model_of, one_node

import willowrt as willow

#: Of the largest output: the accuracy that full precision promises, with half the room.
TOLERANCE = 5e-5
CHANNELS = 72


@pytest.mark.parametrize("dilations", [(1, 1), (2, 3), (5, 1)])
@pytest.mark.parametrize("taps", [(3, 3), (5, 5), (1, 3), (5, 1), (1, 7), (7, 1)])
def test_every_output_passes_the_epilogue_once(taps, dilations):
    weights = floats(CHANNELS, CHANNELS, *taps) / np.float32(CHANNELS)
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["sums"], dilations=dilations, pads=[9, 4, 8, 7]),
        helper.make_node("Sigmoid", ["sums"], ["gate"]),
        helper.make_node("Mul", ["sums", "gate"], ["y"]),
    ]
    x = floats(2, CHANNELS, 37, 41)
    model = model_of(
        nodes, [declare("x", x, [None, CHANNELS, None, None])], ["y"], [numpy_helper.from_array(weights, "w")]
    )
    session = onnxruntime.InferenceSession(model.SerializeToString())
    engine = willow.compile(model, shapes={"x": x.shape}, threads=3)
    # Transformed weights come on top of the plain ones.
    assert engine.report()["memory"]["weight_bytes"] > 2 * weights.nbytes
    for feed in ({"x": x}, {"x": x[:1, :, :14, :9]}):
        expected = session.run(None, feed)[0]
        np.testing.assert_allclose(engine.run(feed)["y"], expected, rtol=0, atol=TOLERANCE * np.abs(expected).max())


@pytest.mark.parametrize("marker", [-1e9, -3e30])
def test_a_marker_for_missing_data_stays_in_its_own_windows(marker):
    x, weights = floats(1, CHANNELS, 40, 40), floats(CHANNELS, CHANNELS, 3, 3)
    x[0, 5, 17, 18] = marker
    model = one_node("Conv", 21, x, weights)
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]
    engines = [willow.compile(model, disabled_passes=passes) for passes in ([], ["winograd"])]
    assert [each.report()["memory"]["weight_bytes"] > 2 * weights.nbytes for each in engines] == [True, False]
    for engine in engines:
        # Each pixel is held to its own largest channel.
        scale = np.abs(expected).max(1, keepdims=True)
        np.testing.assert_allclose(engine.run({"x": x})["y0"] / scale, expected / scale, 0, TOLERANCE)
