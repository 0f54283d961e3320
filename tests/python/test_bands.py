"""Layers that run band by band, against ONNX Runtime and against the same layers run one by one."""

import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx_cases import assert_matches_onnxruntime, model_of

import willowrt as willow


def chain(seed, axes):
    """Convolutions, pools and elementwise ops in a row, with residuals, on pictures or signals of any size."""
    random = np.random.default_rng(seed)
    nodes, weights, name, channels = [], [], "x", 8
    block_start = None
    for layer in range(random.integers(3, 7)):
        kind = random.choice(["dense", "depthwise", "pointwise", "pool", "residual", "activation"])
        taps, stride, dilation = (int(random.choice(choices)) for choices in ([2, 3, 5], [1, 1, 2], [1, 1, 2]))
        window = {"strides": [stride] * axes, "pads": random.integers(0, taps, 2 * axes).tolist()}
        result, inputs = f"v{layer}", [name]
        if kind == "residual" and block_start:
            nodes.append(helper.make_node("Mul", [name, block_start], [result]))
        elif kind == "pool":
            nodes.append(helper.make_node("MaxPool", inputs, [result], kernel_shape=[taps] * axes, **window))
            block_start = None
        elif kind == "activation":
            nodes.append(helper.make_node("Tanh", inputs, [result]))
        else:
            filters = channels if kind in ("depthwise", "residual") else int(random.choice([8, 20, 48]))
            if kind == "pointwise":
                taps, window = 1, {}
            if kind == "residual":
                taps, dilation, window = 3, 2, {"pads": [2] * 2 * axes}
            block_start = name if kind == "residual" else None
            shape = [filters, 1 if kind == "depthwise" else channels, *[taps] * axes]
            values = random.standard_normal(shape, np.float32) / np.float32(np.prod(shape[1:]) ** 0.5)
            weights.append(numpy_helper.from_array(values, f"w{layer}"))
            groups = channels // shape[1]
            nodes.append(
                helper.make_node(
                    "Conv", [name, f"w{layer}"], [result], group=groups, dilations=[dilation] * axes, **window
                )
            )
            channels = filters
        name = result
    declared = helper.make_tensor_value_info("x", 1, ["N", 8, *"HW"[:axes]])
    return model_of(nodes, [declared], [name], weights)


@pytest.mark.parametrize("axes", [1, 2])
def test_any_size_and_any_number_of_threads_give_the_same_bits(axes):
    shapes = [(1, 8, 30011), (3, 8, 1500)] if axes == 1 else [(1, 8, 150, 140), (3, 8, 101, 97), (1, 8, 333, 99)]
    feeds = [{"x": np.random.default_rng(0).standard_normal(shape, np.float32)} for shape in shapes]
    banded = 0
    for seed in range(12):
        model, options = chain(seed, axes), {"shapes": {"x": shapes[0]}}
        report = assert_matches_onnxruntime(model, "cpu", feeds[0]).report()
        banded += "Bands" in [step["kernel"] for step in report["steps"]]
        plain = willow.compile(model, disabled_passes=["fuseBands"], **options)
        expected = [plain.run(feed) for feed in feeds]
        for threads in (1, 2, 5, 24):
            engine = willow.compile(model, threads=threads, **options)
            for feed, outputs in zip(feeds, expected, strict=True):
                np.testing.assert_equal(engine.run(feed), outputs, err_msg=f"seed {seed}, {threads} threads")
    assert banded >= 8
