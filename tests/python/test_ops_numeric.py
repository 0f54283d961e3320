"""Ranking, signal, image and random ops at their edges, against ONNX Runtime or NumPy."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from onnx_cases import assert_agrees, assert_matches_onnxruntime, floats, longs, one_node, parse

import willowrt as willow

pytestmark = pytest.mark.parametrize("device", ["reference", "cpu"])

IMAGE = floats(2, 4, 7, 10)
TIES = np.random.default_rng(0).integers(-3, 4, (3, 40, 300))
#: Inside the image, across its edges, and smaller than a pixel.
BOXES = np.float32([[1.3, 0.7, 16.1, 11.9], [-7.1, -5.3, 30.3, 21.1], [4.1, 4.3, 4.6, 4.9]])
DRAWS = 20_000
#: A sample's mean strays further than this many standard errors once in 500 million times.
STANDARD_ERRORS = 6


def case(op, opset, x, *constants, **attributes):
    return pytest.param(op, opset, x, constants, attributes, id=f"{op}-{opset}")


def check(device, op, opset, x, *constants, **attributes):
    model = one_node(op, opset, x, *constants, open_sizes=True, **attributes)
    assert_matches_onnxruntime(model, device, {"x": x})


def results(device, op, opset, x, *constants, **attributes):
    return list(willow.compile(one_node(op, opset, x, *constants, **attributes), device=device).run({"x": x}).values())


# fmt: off
CASES = [
    case("TopK", 9, IMAGE, k=3, axis=2, outputs=2),
    case("TopK", 10, floats(2, 900), longs(900), outputs=2),
    case("TopK", 11, TIES, longs(7), largest=0, outputs=2),
    case("TopK", 11, TIES.astype(np.float32), longs(1), axis=1, outputs=2),
    case("TopK", 11, IMAGE, longs(0), outputs=2),
    case("ArgMax", 13, TIES.astype(np.float32), axis=1, select_last_index=1),
    case("ArgMin", 13, TIES.astype(np.int32), axis=1),
    case("ArgMin", 13, TIES.astype(np.float32), axis=2, select_last_index=1),
    case("CumSum", 11, IMAGE, np.array(-2), exclusive=1, reverse=1),
    case("CumSum", 14, TIES + 2**53, np.array(1)),
    case("CumSum", 14, floats(2, 0, 3), np.array(1)),
    case("ReverseSequence", 10, IMAGE, longs(4, 1), batch_axis=0, time_axis=1),
    case("ReverseSequence", 10, TIES[:, :2], longs(2, 3)),
    case("Det", 11, floats(2, 3, 6, 6)),
    case("Det", 11, np.float32([[0, 1, 2], [0, 3, 4], [0, 5, 7]])),
    case("LpPool", 11, IMAGE, kernel_shape=[3, 2], p=3, pads=[1, 0, 2, 1], strides=[2, 1]),
    case("LpPool", 18, IMAGE, kernel_shape=[2, 3], strides=[2, 3], dilations=[1, 2], ceil_mode=1),
    case("GlobalLpPool", 7, IMAGE, p=1),
    case("MaxPool", 12, IMAGE.round(), kernel_shape=[2, 3], strides=[2, 2], dilations=[1, 2], ceil_mode=1, outputs=2),
    case("MaxPool", 8, floats(2, 2, 4, 5, 6), kernel_shape=[2, 3, 2], pads=[1] * 6, storage_order=1, outputs=2),
    case("MaxUnpool", 11, floats(1, 2, 3), longs(1, 2, 5, 7, 8, 11).reshape(1, 2, 3), kernel_shape=[2], strides=[2]),
    case("MaxRoiPool", 7, IMAGE, np.c_[np.float32([1, 0, 1]), BOXES], pooled_shape=[3, 4], spatial_scale=0.5),
    case("RoiAlign", 10, IMAGE, BOXES, longs(1, 0, 1), output_height=3, output_width=2, spatial_scale=0.5),
    case("RoiAlign", 16, IMAGE, BOXES, longs(1, 0, 1), output_width=4, spatial_scale=0.5),
    case("RoiAlign", 16, IMAGE, BOXES, longs(0, 0, 1), output_height=2, sampling_ratio=2, mode="max"),
    case("Col2Im", 18, floats(2, 12, 18), longs(6, 7), longs(2, 3), strides=[2, 1], dilations=[1, 2],
         pads=[1, 2, 0, 1]),
    case("DeformConv", 19, IMAGE, floats(6, 2, 2, 3), 3 * floats(2, 24, 4, 8), floats(6), floats(2, 12, 4, 8),
         group=2, offset_group=2, strides=[2, 1], dilations=[1, 2], pads=[1, 2, 0, 0]),
    case("BatchNormalization", 15, IMAGE, *floats(4, 4), training_mode=1, momentum=0.7, outputs=3),
    case("Resize", 11, IMAGE, np.float32([]), np.float32([1, 1, 1.7, 0.6]), mode="cubic", exclude_outside=1),
    case("Resize", 19, IMAGE, None, np.float32([1, 1, 0.8, 0.75]), mode="cubic",
         coordinate_transformation_mode="align_corners"),
    case("Resize", 18, IMAGE, None, None, longs(2, 4, 3, 23), mode="cubic", antialias=1, cubic_coeff_a=-0.5),
    case("Resize", 18, IMAGE, None, None, longs(2, 4, 5, 3), mode="linear", antialias=1, exclude_outside=1),
    *(
        case("Resize", 13, IMAGE, np.float32([0, 0, -0.2, 0.1, 1, 1, 0.9, 1.3]), None, longs(2, 4, 9, 6), mode=mode,
             coordinate_transformation_mode="tf_crop_and_resize", extrapolation_value=2.5)
        for mode in ["nearest", "linear", "cubic"]
    ),
]
# fmt: on


@pytest.mark.parametrize(("op", "opset", "x", "constants", "attributes"), CASES)
def test_matches_onnxruntime(device, op, opset, x, constants, attributes):
    check(device, op, opset, x, *constants, **attributes)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample_inside_and_far_outside(device, mode):
    for padding, corners in itertools.product(["zeros", "border", "reflection"], [0, 1]):
        options = {"mode": mode, "padding_mode": padding, "align_corners": corners}
        check(device, "GridSample", 20, IMAGE, 1.5 * floats(2, 15, 20, 2), **options)
        if mode != "cubic":
            check(device, "GridSample", 20, floats(1, 2, 3, 4, 5), floats(1, 4, 3, 2, 3), **options)


def test_top_k_takes_any_k_on_one_engine(device):
    model = parse("g (float[n,m] x, int64[1] k) => (float[] y, int64[] i) { y, i = TopK(x, k) }")
    assert_matches_onnxruntime(
        model, device, *({"x": floats(3, m), "k": longs(k)} for m, k in [(9, 4), (50, 2), (3, 3)])
    )


def test_nan_ranks_first(device):
    x = np.float32([1, np.nan, np.inf, 2, np.nan, -1])
    assert results(device, "TopK", 11, x, longs(3), outputs=2)[1].tolist() == [1, 4, 2]
    assert results(device, "TopK", 11, x, longs(2), largest=0, outputs=2)[1].tolist() == [5, 0]
    for series in [x, np.stack([x, x[::-1]], 1)]:
        assert_agrees(results(device, "ArgMin", 13, series, keepdims=0)[0], np.array(series.argmin(0)))


@pytest.mark.parametrize("length", [1, 16, 67, 122, 315, 400])
def test_dft_of_any_length(device, length):
    x = floats(2, 100, 3, 2, dtype=np.float64)
    numbers = x[..., 0] + 1j * x[..., 1]

    def dft(given, **attributes):
        return results(device, "DFT", 17, given, np.array(length), **attributes)[0]

    def parts(z):
        return np.stack([z.real, z.imag], -1)

    assert_agrees(dft(x), parts(np.fft.fft(numbers, length, 1)))
    assert_agrees(dft(x, inverse=1), parts(np.fft.ifft(numbers, length, 1)))
    assert_agrees(dft(x[..., :1].copy(), onesided=1), parts(np.fft.rfft(numbers.real, length, 1)))
    assert_agrees(dft(x, inverse=1, onesided=1), np.fft.irfft(numbers, length, 1)[..., None])


def test_stft_of_any_signal(device):
    model = one_node("STFT", 17, floats(2, 99, 1), np.array(5), floats(16), open_sizes=True)
    assert_matches_onnxruntime(model, device, {"x": floats(2, 99, 1)}, {"x": floats(1, 16, 1)})


def test_stft_of_a_steady_signal_has_no_bin_of_exactly_zero(device):
    """Vocoders divide by the real parts, to get phases."""
    window, levels = np.hanning(21)[:20].astype(np.float32), floats(50, 1, 1)
    window[1] = np.nextafter(window[1], 1)
    signal = np.repeat(levels, 20, axis=1)
    y = willow.compile(one_node("STFT", 17, signal, np.array(5), window), device=device).run({"x": signal})["y0"]
    np.testing.assert_allclose(y[..., 0], levels * np.fft.rfft(window.astype(np.float64)).real, rtol=1e-5)


def test_mel_weights_of_a_speech_model(device):
    feed = {"x": np.array(80)}
    edges = np.array(20, np.float32), np.array(7600, np.float32)
    model = one_node("MelWeightMatrix", 17, feed["x"], np.array(400), np.array(16000), *edges)
    assert_agrees(willow.compile(model, device=device).run(feed)["y0"], ReferenceEvaluator(model).run(None, feed)[0])


@pytest.mark.parametrize(
    ("op", "opset", "x", "constants", "attributes"),
    [
        case("TopK", 11, IMAGE, longs(11), outputs=2, cause="k must be from 0 to 10"),
        case("ReverseSequence", 10, floats(3, 2), longs(1, 4), cause="out of range"),
        case("ReverseSequence", 10, floats(3, 2), longs(-1, 2), cause="out of range"),
        case("Det", 11, IMAGE, cause="square"),
        case("DFT", 17, IMAGE, cause="1 element or 2"),
        case("STFT", 17, floats(1, 8, 1), np.array(0), floats(4), cause="cannot be cut"),
        case("RoiAlign", 16, IMAGE, BOXES, longs(0, 2, 1), cause="box 1 is in image 2"),
        case("RoiAlign", 16, IMAGE, BOXES * np.inf, longs(0, 0, 1), cause="has a corner at inf"),
        case("MaxUnpool", 11, floats(1, 1, 2), longs(1, 4)[None, None], kernel_shape=[2], cause="out of range"),
        case("Col2Im", 18, floats(1, 4, 5), longs(3, 3), longs(2, 2), cause="must have the shape"),
        case("GridSample", 20, IMAGE, floats(1, 2, 2, 2), cause="must have the shape"),
    ],
)
def test_bad_operands_are_errors(device, op, opset, x, constants, attributes):
    attributes = dict(attributes)
    with pytest.raises(willow.Error, match=f"subject.*{attributes.pop('cause')}"):
        results(device, op, opset, x, *constants, **attributes)


def assert_mean(samples, mean, deviation):
    assert abs(samples.mean() - mean) < STANDARD_ERRORS * deviation / np.sqrt(samples.size)


def test_random_ops_follow_their_distributions(device):
    x = np.full(DRAWS, 0.3, np.float32)
    [normal] = results(device, "RandomNormalLike", 22, x, mean=2.0, scale=3.0, seed=1.0)
    assert_mean(normal, 2, 3)
    assert_mean(abs(normal - 2) < 3, 0.6827, 0.5)
    assert_mean((normal[1:] - 2) * (normal[:-1] - 2), 0, 9)
    [uniform] = results(device, "RandomUniformLike", 22, x, low=-1.0, high=3.0, dtype=TensorProto.DOUBLE, seed=2.0)
    assert uniform.dtype == np.float64
    assert -1 < uniform.min() < uniform.max() < 3
    assert_mean(uniform < 0, 0.25, 0.5)
    assert_mean(results(device, "Bernoulli", 22, x, seed=3.0)[0], 0.3, 0.5)
    logits = np.float32([[5, -np.inf, 5 + np.log(3)]])
    [classes] = results(device, "Multinomial", 22, logits, sample_size=DRAWS, seed=4.0)
    assert (classes.dtype, set(classes.flat)) == (np.int32, {0, 2})
    assert_mean(classes == 0, 0.25, 0.5)


def test_only_a_seed_makes_random_values_repeat(device):
    model = parse("""g (float[1] x) => (float[] a, float[] b, float[] c, float[] d) {
        a = RandomNormal<shape = [8]>()  b = RandomNormal<shape = [8]>()
        c = RandomUniform<shape = [8], seed = 1.0>()  d = RandomUniform<shape = [8], seed = 2.0>() }""")
    for where in [device, "ipu2"]:
        engine = willow.compile(model, device=where)
        first, second = (engine.run({"x": floats(1)}) for _ in range(2))
        assert len({run[name].tobytes() for run in [first, second] for name in "ab"}) == 4
        assert first["c"].tolist() == second["c"].tolist() != first["d"].tolist()


def test_a_random_condition_is_not_decided_when_compiling(device):
    model = parse("""g (float[1] x) => (float[] y) <float half = {0.5}> {
        u = RandomUniform<shape = [1]>()  heads = Less(u, half)
        y = If(heads) <then_branch = t () => (float[] a) { a = Identity(x) },
                       else_branch = e () => (float[] b) { b = Neg(x) }> }""")
    engine = willow.compile(model, device=device)
    assert {engine.run({"x": np.float32([1])})["y"][0] for _ in range(64)} == {-1, 1}


def test_scan_of_opset_8_with_lengths(device):
    text = """g (int64[2] n, float[2,3] s, float[2,4,3] x) => (float[] t, float[] y) {
        t, y = Scan(n, s, x) <num_scan_inputs = 1, directions = [1],
            body = b (float[3] a, float[3] e) => (float[3] c, float[3] d) { c = Add(a, e)  d = Mul(a, e) }> }"""
    feeds = ({"n": n, "s": floats(2, 3), "x": floats(2, 4, 3)} for n in [longs(4, 2), longs(1, 3)])
    assert_matches_onnxruntime(parse(text, 8), device, *feeds)


def test_bit_cast_keeps_the_bits_of_halves(device):
    bits = np.arange(2**16, dtype=np.uint16)
    assert_agrees(results(device, "BitCast", 26, bits.view(np.float16), to=TensorProto.UINT16)[0], bits)
    assert_agrees(results(device, "BitCast", 26, bits, to=TensorProto.FLOAT16)[0].view(np.uint16), bits)
