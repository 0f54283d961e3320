"""Small models at the corners of ops, most of which the differential tests found."""

import numpy as np
import pytest
from onnx_cases import assert_agrees, assert_matches_onnxruntime, each_device, floats, longs, one_node, parse

import willowrt as willow


@each_device
@pytest.mark.parametrize(
    "nodes",
    [
        "t = Transpose<perm=[0,2,1]>(x) s = MatMul(x, t) p = Softmax(s) y = MatMul(p, x)",
        "s = ReduceSum<keepdims=0>(x, first) y = LayerNormalization<axis=1>(x, s)",
    ],
)
def test_an_empty_result_whose_parts_are_not_empty(device, nodes):
    model = parse(f"g (float[2,3,0] x) => (y) <int64[1] first = {{0}}> {{ {nodes} }}")
    assert willow.compile(model, device=device).run({"x": floats(2, 3, 0)})["y"].shape == (2, 3, 0)


@each_device
@pytest.mark.parametrize("dtype", ["float16", "double"])
def test_causal_attention_with_a_mask_of_any_float_type(device, dtype):
    text = "g (T[1,2,3,4] x, T[3,3] mask) => (y) { y = Attention<is_causal=1, scale=-0.5>(x, x, x, mask) }"
    x, mask = floats(1, 2, 3, 4, dtype=dtype), floats(3, 3, dtype=dtype)
    got = willow.compile(parse(text.replace("T[", f"{dtype}["), 23), device=device).run({"x": x, "mask": mask})["y"]
    wide = x.astype(np.float64)
    weights = np.tril(np.exp(-0.5 * wide @ wide.swapaxes(2, 3) + mask))
    assert_agrees(got, (weights / weights.sum(-1, keepdims=True) @ wide).astype(dtype))


@each_device
def test_a_half_equals_its_own_copy(device):
    model = parse("""g (float16[1,64] x, int64[1] row) => (same, count) {
        y = Sigmoid(x)
        copy = Gather(y, row)
        same = Equal(y, copy)
        largest = ReduceMax<keepdims=0>(y)
        moved = Unsqueeze(largest, row)
        count = Equal(y, moved)
    }""")
    results = willow.compile(model, device=device).run({"x": floats(1, 64, dtype=np.float16), "row": longs(0)})
    assert results["same"].all()
    assert results["count"].any()


@each_device
def test_symmetric_resize_keeps_a_coordinate_that_is_whole(device):
    # Position i reads at size / 2 + (i + 1/2 - count / 2) / scale - 1/2.
    attributes = {"coordinate_transformation_mode": "half_pixel_symmetric", "nearest_mode": "floor"}
    for size in range(2, 24):
        x, count = np.arange(size, dtype=np.float32), size * 3 // 4
        model = one_node("Resize", 19, x, None, np.float32([0.75]), **attributes)
        expected = [(3 * size + 4 * (2 * i + 1 - count) - 3) // 6 for i in range(count)]
        assert willow.compile(model, device=device).run({"x": x})["y0"].tolist() == expected


@each_device
def test_an_old_clip_has_finite_default_limits(device):
    x = np.float32([-np.inf, 0, np.inf])
    for limit in ({"min": -1.0}, {"max": 1.0}):
        assert_matches_onnxruntime(one_node("Clip", 10, x, **limit), device, {"x": x})


def test_branches_that_only_the_fed_sizes_suit_wait_for_the_first_run():
    model = parse("""g (float[100] data, float[n] x) => (y) <float zero = {0}, float[3] three = {1, 2, 3}> {
        sum = ReduceSum<keepdims=0>(data)
        positive = Greater(sum, zero)
        y = If(positive) <then_branch = a () => (u) { u = Neg(x) }, else_branch = b () => (v) { v = Neg(three) }>
    }""")
    results = willow.compile(model).run({"data": np.ones(100, np.float32), "x": np.float32([4, 5, 6])})
    assert results["y"].tolist() == [-4, -5, -6]


@each_device
def test_hardmax_of_empty_rows(device):
    assert_matches_onnxruntime(one_node("Hardmax", 13, floats(2, 0), open_sizes=True), device, {"x": floats(2, 0)})


@each_device
def test_a_shape_that_a_branch_works_out_from_sizes_alone(device):
    model = parse("""g (bool c, float[n] x) => (y) {
        y = If(c) <else_branch = b () => (v) { v = Identity(x) }, then_branch = a () => (u) {
            size = Shape(x)
            real = Cast<to=1>(size)
            square = Mul(real, real)
            root = Sqrt(square)
            same = Cast<to=7>(root)
            u = ConstantOfShape(same)
        }>
    }""")
    assert_matches_onnxruntime(model, device, *({"c": np.array(True), "x": floats(n)} for n in (3, 5)))


@each_device
def test_attention_scores_beyond_float16(device):
    model = parse("g (float16[1,2,2] x) => (y) { y = com.microsoft.MultiHeadAttention<num_heads=1>(x, x, x) }")
    model.opset_import.add(domain="com.microsoft", version=1)
    x = np.float16([[[400, 0], [0, 400]]])
    assert_agrees(willow.compile(model, device=device).run({"x": x})["y"], x)


@each_device
def test_a_softmax_into_part_of_a_concat_whose_innermost_size_is_one(device):
    model = parse("g (float[9,n] x) => (y) { p = Softmax<axis=0>(x) y = Concat<axis=1>(x, p) }")
    assert_matches_onnxruntime(model, device, *({"x": floats(9, n)} for n in (3, 1)))


@each_device
def test_gemm_truncates_fractions_of_integers(device):
    a, b, c = np.int32([[3, -4], [-7, 1]]), np.int32([[1, 2], [5, -2]]), np.int32([1, -6])
    engine = willow.compile(one_node("Gemm", 21, a, b, c, alpha=0.5, beta=0.25), device=device)
    assert_agrees(engine.run({"x": a})["y0"], (0.5 * (a @ b) + 0.25 * c).astype(np.int32))


def test_buffers_are_held_to_the_sizes_that_data_gives_in_the_end():
    model = parse("""g (int64[100] x) => (values, first) {
        positions = NonZero(x)
        values, first = Unique(positions)
    }""")
    engine, x = willow.compile(model), np.zeros(100, np.int64)
    for count in (0, 3, 0, 1):
        x[:] = np.arange(100) < count
        buffers = {name: np.empty(count, np.int64) for name in ("values", "first")}
        engine.run({"x": x}, out=buffers)
        assert buffers["values"].tolist() == buffers["first"].tolist() == list(range(count))
    with pytest.raises(willow.Error, match=r"the output 'first' is int64\[1\], but its buffer is int64\[2\]"):
        engine.run({"x": x}, out={"first": np.empty(2, np.int64)})


def test_attention_on_keys_of_no_depth_takes_the_mean_of_the_values():
    text = (
        "g (float[1,9,0] q, float[1,0,5] k, float[1,5,3] v) => (y) { s = MatMul(q, k) p = Softmax(s) y = MatMul(p, v) }"
    )
    feed = {"q": floats(1, 9, 0), "k": floats(1, 0, 5), "v": floats(1, 5, 3)}
    assert_agrees(willow.compile(parse(text)).run(feed)["y"], np.tile(feed["v"].mean(axis=1), (1, 9, 1)))


def test_tiles_leave_a_gather_whose_partial_results_cannot_fit_to_the_host():
    x = floats(1 << 22)
    indices = np.arange(x.size)[::-1].copy()
    engine = willow.compile(one_node("Gather", 13, x, indices), device="ipu2")
    np.testing.assert_array_equal(engine.run({"x": x})["y0"], x[::-1])


@pytest.mark.parametrize(("dilation", "stride"), [(4, 1), (6, 1), (9, 2), (7, 3)])
def test_taps_that_meet_only_padding(dilation, stride):
    x, pads = floats(1, 20, 6, 8), [dilation, 2 * dilation, dilation + 1, 2 * dilation]
    model = one_node("Conv", 17, x, floats(24, 20, 3, 5), dilations=[dilation] * 2, strides=[stride] * 2, pads=pads)
    assert_matches_onnxruntime(model, "cpu", {"x": x})


@each_device
def test_a_slice_that_is_empty_at_the_guessed_size(device):
    model = parse(
        "g (float[N] x, float[6,2] w) => (y) <int64[1] start = {15}, int64[1] end = {-3}>"
        " { s = Slice(x, start, end) y = MatMul(s, w) }"
    )
    x, w = floats(24), floats(6, 2)
    assert_agrees(willow.compile(model, device=device).run({"x": x, "w": w})["y"], x[15:-3] @ w)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_nan_fills_its_row_of_an_old_softmax(op):
    x = floats(2, 3, 4).astype(np.float64)
    x[0, 1, 2] = np.nan
    y = willow.compile(one_node(op, 11, x, axis=1)).run({"x": x})["y0"]
    assert np.isnan(y[0]).all()
    assert np.isfinite(y[1]).all()


@pytest.mark.parametrize("size", ["8", "N"])
def test_a_weight_that_a_size_from_data_depends_on_can_change(size):
    model = parse(
        f"g (float[{size}] x, int64[1] shape) => (y, z) <float limit = {{3}}>"
        " { z = Reshape(x, shape) below = Less(x, limit) y = NonZero(below) }"
    )
    engine = willow.compile(model, constant_weights=False)
    feed = {"x": np.arange(8, dtype=np.float32), "shape": longs(8)}
    assert engine.run(feed)["y"].tolist() == [[0, 1, 2]]
    engine.set_weights({"limit": np.array(5, np.float32)})
    assert engine.run(feed)["y"].tolist() == [[0, 1, 2, 3, 4]]


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("coordinates", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
@pytest.mark.parametrize("scales", ["4, 8", "2.5, 5.25", "2, 4"])
def test_an_upsampled_output(mode, coordinates, scales):
    model = parse(
        f"g (float[N,5,H,W] x) => (y) <float[4] scales = {{1, 1, {scales}}}>"
        f' {{ y = Resize<mode="{mode}", coordinate_transformation_mode="{coordinates}">(x, , scales) }}'
    )
    assert_matches_onnxruntime(model, "cpu", {"x": floats(2, 5, 6, 8)}, {"x": floats(1, 5, 2, 4)})
