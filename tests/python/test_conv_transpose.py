"""ConvTranspose against ONNX Runtime."""

import numpy as np
import pytest
from onnx_cases import assert_matches_onnxruntime, each_device, floats, has_tiles, one_node, stays_on_tiles

import willowrt as willow


def random_layer(seed):
    """An input, the weights and bias, and attributes that leave some output."""
    random = np.random.default_rng(seed)
    rank = 1 + seed % 3
    groups, channels, filters = random.integers(1, 4, 3).tolist()
    sizes, window, strides, dilations = (random.integers(1, high, rank) for high in [6, 7, 7 - rank, 4])
    extra = random.integers(0, strides)
    whole = (sizes - 1) * strides + (window - 1) * dilations + 1 + extra
    before = random.integers(0, whole)
    attributes = {"strides": strides, "dilations": dilations, "output_padding": extra}
    attributes["pads"] = np.concatenate([before, random.integers(0, whole - before)])
    constants = floats(groups * channels, filters, *window), floats(groups * filters)
    attributes = {name: values.tolist() for name, values in attributes.items()}
    return floats(2, groups * channels, *sizes), constants, attributes | {"group": groups}


@pytest.mark.parametrize("device", ["reference", "cpu"])
@pytest.mark.parametrize("seed", range(60))
def test_random_attributes(device, seed):
    x, constants, attributes = random_layer(seed)
    model = one_node("ConvTranspose", 11, x, *constants, open_sizes=seed % 2, **attributes)
    assert_matches_onnxruntime(model, device, {"x": x})


@each_device
@pytest.mark.parametrize(
    ("weights", "attributes"),
    [
        ((4, 3, 2, 2), {"strides": [2, 2]}),
        ((4, 3, 4, 4), {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
        ((4, 3, 3, 3), {"strides": [2, 2], "pads": [1, 1, 1, 1], "output_padding": [1, 1]}),
        ((4, 1, 4, 3), {"strides": [2, 1], "group": 4}),
        ((4, 2, 3, 4), {"strides": [2, 3], "auto_pad": "SAME_UPPER"}),
        ((4, 2, 3, 4), {"strides": [2, 3], "auto_pad": "SAME_LOWER"}),
    ],
)
def test_any_picture_size_with_one_compile(device, weights, attributes):
    feeds = [{"x": floats(*shape)} for shape in [(1, 4, 5, 6), (2, 4, 9, 3)]]
    model = one_node("ConvTranspose", 11, feeds[0]["x"], floats(*weights), open_sizes=True, **attributes)
    engine = assert_matches_onnxruntime(model, device, *feeds)
    assert stays_on_tiles(engine) if has_tiles(device) else engine.report()["compiles"] == 1


@pytest.mark.parametrize("shape", [[10, 12], [9, 11], [11, 10]])
def test_a_given_output_shape(shape):
    x = floats(1, 2, 5, 4)
    model = one_node("ConvTranspose", 11, x, floats(2, 3, 3, 3), strides=[2, 3], output_shape=shape)
    assert_matches_onnxruntime(model, "cpu", {"x": x})


def test_an_infinity_reaches_only_its_own_window():
    x = np.ones((1, 1, 4), np.float32)
    x[..., 1] = np.inf
    model = one_node("ConvTranspose", 11, x, np.ones((1, 1, 3), np.float32), strides=[2])
    assert willow.compile(model).run({"x": x})["y0"].ravel().tolist() == [1, 1, np.inf, np.inf, np.inf, 1, 2, 1, 1]


@pytest.mark.parametrize(
    ("weights", "attributes", "message"),
    [((3, 2, 2), {}, "channels must agree"), ((2, 2, 2), {"pads": [3, 3]}, "axis 2 of the output would be empty")],
)
def test_names_what_is_wrong(weights, attributes, message):
    with pytest.raises(willow.Error, match=f"subject.*{message}"):
        willow.compile(one_node("ConvTranspose", 11, floats(1, 2, 4), floats(*weights), **attributes))
