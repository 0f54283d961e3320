"""Single ops at old opsets, with odd attributes and at the edges, against ONNX Runtime or NumPy."""

import itertools

import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx_cases import assert_agrees, assert_matches_onnxruntime, each_device, floats, longs, model_of, one_node, parse

import willowrt as willow

pytestmark = each_device

END = np.iinfo(np.int64).max
IMAGE = floats(2, 4, 7, 10)
EMPTY = floats(2, 0, 3)
INTEGERS = np.arange(-12, 12, dtype=np.int32).reshape(2, 3, 4)


def singles(*values):
    return np.array(values, np.float32)


def case(op, opset, x, *constants, **attributes):
    return pytest.param(op, opset, x, constants, attributes, id=f"{op}-{opset}")


def check(device, op, opset, x, *constants, **attributes):
    """With fixed sizes and with open ones, which take different paths through the shape arithmetic."""
    for open_sizes in [False, True]:
        model = one_node(op, opset, x, *constants, open_sizes=open_sizes, **attributes)
        assert_matches_onnxruntime(model, device, {"x": x})


def result(device, op, opset, x, *constants, **attributes):
    return willow.compile(one_node(op, opset, x, *constants, **attributes), device=device).run({"x": x})["y0"]


CASES = [
    case("Clip", 7, IMAGE, min=-0.5),
    case("Clip", 7, IMAGE, min=-0.5, max=0.25),
    case("Clip", 12, INTEGERS, None, np.array(3, np.int32)),
    case("Softmax", 11, IMAGE),
    case("Softmax", 7, floats(2, 5, 1, 1)),
    case("LogSoftmax", 11, IMAGE, axis=-2),
    case("Hardmax", 11, IMAGE, axis=2),
    case("Dropout", 7, IMAGE, ratio=0.3),
    case("Dropout", 12, IMAGE, outputs=2),
    case("PRelu", 9, IMAGE, floats(4, 1, 1)),
    case("Shrink", 9, INTEGERS, lambd=1.5, bias=0.5),
    case("Elu", 7, floats(50, dtype=np.float16), alpha=0.7),
    case("Mean", 8, IMAGE, floats(10), floats(7, 1)),
    case("Mod", 13, INTEGERS, np.array([5, -5, 3, -3], np.int32)),
    case("Pow", 15, INTEGERS, longs(0, 1, 2, 3)),
    case("Reshape", 7, IMAGE, longs(0, -1, 0)),
    case("Reshape", 14, EMPTY, longs(0, 6), allowzero=1),
    case("Reshape", 14, EMPTY, longs(-1, 2)),
    case("Flatten", 9, IMAGE, axis=4),
    case("Squeeze", 7, floats(1, 3, 1)),
    case("Squeeze", 11, floats(1, 3, 1), axes=[-1]),
    case("Unsqueeze", 11, IMAGE, axes=[-1, 0]),
    case("Tile", 7, IMAGE, longs(1, 2, 0, 3)),
    case("Tile", 13, floats(2, 1, 3), longs(2, 3, 1)),
    case("Expand", 8, floats(3, 1), longs(2, 1, 0)),
    case("Concat", 11, EMPTY, floats(2, 2, 3), axis=-2),
    case("DepthToSpace", 7, IMAGE, blocksize=2),
    case("Slice", 9, IMAGE, starts=[1, -5], ends=[END, -1], axes=[3, 2]),
    case("Slice", 13, EMPTY, longs(-1), longs(-END), longs(1), longs(-1)),
    case("Split", 7, IMAGE, outputs=2, axis=3, split=[3, 7]),
    case("Split", 13, IMAGE, longs(0, 4), outputs=2, axis=1),
    case("Split", 18, IMAGE, outputs=3, axis=-1, num_outputs=3),
    case("Gather", 11, IMAGE, np.array([[-1, 0], [2, 2]], np.int32), axis=-2),
    case("Gather", 13, IMAGE, longs(), axis=1),
    case("GatherND", 11, IMAGE, longs(-1, 3, 0, -4).reshape(2, 1, 2)),
    case("GatherND", 12, IMAGE, longs(1, -2, 6, -10)),
    case("GatherND", 13, IMAGE, longs(*range(-4, 4)).reshape(2, 2, 2), batch_dims=1),
    case("GatherND", 13, IMAGE, longs(*range(-4, 4)).reshape(2, 4, 1), batch_dims=2),
    case("GatherND", 13, INTEGERS, longs().reshape(0, 2)),
    case("Pad", 7, IMAGE, pads=[0, 1, 2, 0, 1, 0, 0, 3], value=1.5),
    case("Pad", 11, IMAGE, longs(0, -1, 2, -3, 0, 1, -2, -1)),
    case("Pad", 13, EMPTY, longs(0, 1, 0, 0, 1, 0), singles(2)),
    case("Pad", 18, IMAGE, longs(-2, 3, 4, 1), None, longs(-1, 2), mode="reflect"),
    case("Pad", 18, IMAGE, longs(-2, 3, 4, 1), None, longs(-1, 2), mode="edge"),
    case("Pad", 19, IMAGE, longs(9, 3, 1, 23), None, longs(2, 3), mode="wrap"),
    case("Gemm", 7, floats(5, 3), floats(4, 5), floats(3, 1), transA=1, transB=1, alpha=0.5, beta=-2.0),
    case("MatMul", 9, floats(70), floats(2, 70, 33)),
    case("MatMul", 13, floats(2, 1, 35, 70), floats(3, 70, 33)),
    case("MatMul", 13, INTEGERS, np.arange(4, dtype=np.int32)),
    case("MatMul", 13, floats(2, 0), floats(0, 3)),
    case("Conv", 7, floats(2, 6, 40), floats(68, 3, 4), floats(68), group=2, dilations=[3], pads=[5, 1]),
    case("Conv", 11, floats(1, 2, 5, 6, 7), floats(3, 2, 2, 3, 2), strides=[2, 1, 3], pads=[1, 0, 2, 0, 2, 1]),
    case("Conv", 11, floats(1, 35, 3, 70), floats(5, 35, 1, 1), strides=[1, 2], pads=[2, 0, 0, 3]),
    case("BatchNormalization", 7, floats(2, 3, 4), *[floats(3, 4) ** 2] * 4, spatial=0),
    case("BatchNormalization", 15, floats(5, 3), *[floats(3) ** 2] * 4),
    case("InstanceNormalization", 7, floats(2, 3, 9), floats(3), floats(3), epsilon=0.1),
    case("LayerNormalization", 17, IMAGE, floats(7, 10), axis=2),
    case("LRN", 7, IMAGE, size=3, alpha=0.5),
    case("GlobalMaxPool", 7, floats(2, 3, 5)),
    case("ArgMin", 11, INTEGERS % 3, axis=-1, keepdims=0),
    *(
        case(f"Reduce{kind}", 11, x, axes=[-1, 0], keepdims=0)
        for kind in ["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
        for x in [IMAGE, INTEGERS]
    ),
    case("Upsample", 7, IMAGE, scales=[1, 1, 2, 1.5]),
    case("Upsample", 9, IMAGE, singles(1, 1, 1.7, 3), mode="linear"),
    case("Resize", 10, IMAGE, singles(1, 1, 0.6, 2.3)),
    case("Resize", 10, IMAGE, singles(1, 1, 0.6, 0.7), mode="linear"),
    case("Resize", 11, IMAGE, singles(), singles(), longs(2, 4, 3, 15)),
    case("Resize", 18, IMAGE, None, None, longs(20, 9), axes=[3, 2], keep_aspect_ratio_policy="not_larger"),
]


@pytest.mark.parametrize(("op", "opset", "x", "constants", "attributes"), CASES)
def test_matches_onnxruntime(device, op, opset, x, constants, attributes):
    check(device, op, opset, x, *constants, **attributes)


@pytest.mark.parametrize("step", [1, 2, END, -1, -3, -END - 1])
def test_slice_clamps_as_python_does(device, step):
    bounds = [-END - 1, -(2**31), -6, -2, -1, 0, 1, 4, 2**31 - 1, END]
    pairs = list(itertools.product(bounds, bounds))
    nodes = [helper.make_node("Slice", ["x", str(a), str(b), "0", "step"], [f"{a}:{b}"]) for a, b in pairs]
    constants = [numpy_helper.from_array(longs(value), str(value)) for value in bounds]
    constants.append(numpy_helper.from_array(longs(step), "step"))
    inputs = [helper.make_tensor_value_info("x", 1, [None])]
    engine = willow.compile(model_of(nodes, inputs, [node.output[0] for node in nodes], constants), device=device)
    for size in [9, 5, 0, 1, 2, 7]:
        x = floats(size)
        for (start, end), got in zip(pairs, engine.run({"x": x}).values(), strict=True):
            # Going backwards, ONNX clamps a start before the beginning to the first element.
            assert_agrees(got, x[max(start, -size) : end : step])


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize(
    ("pads", "dilations"), [([0, 0, 0, 0], [1, 1]), ([2, 1, 1, 1], [1, 1]), ([1, 0, 0, 1], [2, 2])]
)
def test_pools_at_the_edges(device, op, ceil_mode, pads, dilations):
    for extra in [{}, {"count_include_pad": 1}] if op == "AveragePool" else [{}]:
        window = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": pads, "dilations": dilations}
        model = one_node(op, 19, IMAGE, open_sizes=True, ceil_mode=ceil_mode, **window, **extra)
        assert_matches_onnxruntime(model, device, *({"x": floats(1, 2, size, size + 1)} for size in range(6, 12)))


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER", "VALID"])
@pytest.mark.parametrize(("window", "stride"), [(1, 2), (2, 1), (2, 3), (3, 2), (4, 3)])
def test_auto_pad_follows_the_size(device, auto_pad, window, stride):
    feeds = [{"x": floats(1, 2, size, size + 1)} for size in range(5, 9)]
    options = {"open_sizes": True, "auto_pad": auto_pad, "strides": [stride] * 2, "kernel_shape": [window] * 2}
    assert_matches_onnxruntime(one_node("Conv", 11, IMAGE, floats(3, 2, window, window), **options), device, *feeds)
    # ONNX Runtime's pools take negative padding where the stride exceeds the window.
    if window >= stride:
        assert_matches_onnxruntime(one_node("MaxPool", 12, IMAGE, **options), device, *feeds)


@pytest.mark.parametrize(
    "coordinates", ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
)
@pytest.mark.parametrize("mode", ["linear", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_resize_coordinates(device, coordinates, mode):
    options = {"mode": mode} if mode == "linear" else {"nearest_mode": mode}
    options["coordinate_transformation_mode"] = coordinates
    # The ties here are exact in float32 too, so ONNX Runtime's rounding does not decide them.
    for scales in [(2, 0.5), (0.61, 1.5), (3, 0.73)]:
        check(device, "Resize", 19, IMAGE, None, singles(1, 1, *scales), **options)
    for sizes in [(14, 1), (28, 5)]:
        check(device, "Resize", 19, IMAGE, None, None, longs(2, 4, *sizes), **options)


def test_nearest_resize_is_exact_on_whole_coordinates(device):
    x = np.arange(14, dtype=np.float32)
    options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    assert result(device, "Resize", 19, x, None, None, longs(4), **options).tolist() == [0, 3, 7, 10]
    assert result(device, "Resize", 19, x[:10], None, singles(0.6), **options).tolist() == [0, 1, 3, 5, 6, 8]


def test_opset_6_broadcasts_at_an_axis(device):
    b = floats(4, 7)
    assert_agrees(result(device, "Sub", 6, IMAGE, b, broadcast=1, axis=1), IMAGE - b[:, :, None])
    assert_agrees(result(device, "Greater", 6, IMAGE, b, broadcast=1, axis=1), b[:, :, None] < IMAGE)
    assert_agrees(result(device, "Mul", 6, IMAGE, floats(10), broadcast=1), IMAGE * floats(10))


def test_group_norm_18_scales_each_group(device):
    scale, bias = floats(2), singles(1, 2)
    groups = IMAGE.reshape(2, 2, -1)
    normal = (groups - groups.mean(-1, keepdims=True)) / np.sqrt(groups.var(-1, keepdims=True) + np.float32(1e-5))
    expected = (normal * scale[:, None] + bias[:, None]).reshape(IMAGE.shape)
    assert_agrees(result(device, "GroupNormalization", 18, IMAGE, scale, bias, num_groups=2), expected)


@pytest.mark.parametrize(
    "op", ["Relu", "Elu", "Selu", "Celu", "LeakyRelu", "HardSigmoid", "HardSwish", "Softplus", "Sign"]
)
def test_nan_propagates(device, op):
    assert np.isnan(result(device, op, 21, singles(np.nan))).all()


def test_steps_between_do_not_overflow(device):
    large = np.full(4, 300, np.float16)
    assert result(device, "ReduceL2", 18, large) == 600
    assert (result(device, "Mean", 13, large * 200, large * 200) == 60000).all()
    rows = np.array([[1000, 1000], [-np.inf, -np.inf], [np.inf, 0]], np.float32)
    assert_agrees(
        result(device, "ReduceLogSumExp", 13, rows, axes=[1], keepdims=0), singles(1000 + np.log(2), -np.inf, np.inf)
    )


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_wide_integers_stay_exact(device, dtype):
    x = np.iinfo(dtype).max - np.arange(6, dtype=dtype)
    three = np.array(3, dtype)
    assert_agrees(result(device, "Sub", 14, x, three), x - three)
    assert_agrees(result(device, "Div", 14, x, three), x // three)
    assert_agrees(result(device, "Less", 13, x, x[::-1]), x < x[::-1])
    assert_agrees(result(device, "ReduceMin", 13, x), x[-1:])
    assert_agrees(result(device, "Cast", 13, x, to=1), x.astype(np.float32))


def test_attention_zeroes_the_probabilities_that_are_nan(device):
    model = parse("""g (float[2,30,8] q, float[2,8,19] k, float[2,19,5] v, float[30,19] mask) => (float[] y)
        <float zero = {0}> {
        s = MatMul(q, k)  m = Add(s, mask)  p = Softmax(m)  n = IsNaN(p)  z = Where(n, zero, p)  y = MatMul(z, v) }""")
    feed = {"q": floats(2, 30, 8), "k": floats(2, 8, 19), "v": floats(2, 19, 5), "mask": floats(30, 19)}
    feed["mask"][[0, 25]] = feed["mask"][3, :7] = -np.inf
    feed["mask"][5, 18], feed["mask"][6, 9], feed["v"][1, 4, 2] = np.nan, np.inf, np.nan
    engine = willow.compile(model, device=device)
    with np.errstate(invalid="ignore"):
        scores = feed["q"].astype(np.float64) @ feed["k"] + feed["mask"]
        powers = np.exp(scores - scores.max(-1, keepdims=True))
        expected = np.nan_to_num(powers / powers.sum(-1, keepdims=True)) @ feed["v"]
    assert not expected[0, [0, 5, 6, 25]].any()
    assert_agrees(engine.run(feed)["y"], expected.astype(np.float32))
    assert device != "cpu" or [step["kernel"] for step in engine.report()["steps"]] == ["Attention"]
