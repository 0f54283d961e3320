"""Quantised ops and the narrow types, against exact arithmetic, ONNX's reference and ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_cases import assert_agrees, assert_matches_onnxruntime, declare, floats, model_of, one_node, parse

import willowrt as willow

on_host = pytest.mark.parametrize("device", ["reference", "cpu"])
each_instruction_set = pytest.mark.parametrize("instruction_set", willow.instruction_sets())
BYTE_PAIRS = [(np.uint8, np.int8), (np.uint8, np.uint8), (np.int8, np.int8), (np.int8, np.uint8)]
SMALL_FLOATS = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float4_e2m1fn"]


def integers(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def run(model, x, **options):
    engine = willow.compile(model, **options)
    return engine.run({"x": x})["y0"], engine.report()["reference_ops"]


@each_instruction_set
@pytest.mark.parametrize(("left", "right"), BYTE_PAIRS)
def test_integer_products_are_exact_on_the_tuned_kernel(left, right, instruction_set):
    shapes = [((1, 1), (1, 1)), ((2, 53, 131), (131, 70)), ((3, 1, 7, 9), (2, 9, 17)), ((200, 300), (300, 129))]
    for a_shape, b_shape in [*shapes, ((5,), (5, 3)), ((4, 0), (0, 3))]:
        a, b = integers(left, *a_shape), integers(right, *b_shape)
        a_zero, b_zero = integers(left), integers(right, b_shape[-1])
        got, untuned = run(one_node("MatMulInteger", 21, a, b, a_zero, b_zero), a, instruction_set=instruction_set)
        assert_agrees(got, (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero))
        assert not untuned


@each_instruction_set
def test_the_largest_products_do_not_saturate(instruction_set):
    feed = {"a": np.full((7, 4097), 255, np.uint8), "b": np.full((4097, 5), -128, np.int8)}
    node = helper.make_node("MatMulInteger", ["a", "b"], ["y"])
    model = model_of([node], [declare(name, array) for name, array in feed.items()], ["y"])
    got = willow.compile(model, instruction_set=instruction_set).run(feed)["y"]
    assert_agrees(got, np.full((7, 5), 255 * -128 * 4097, np.int32))


@on_host
def test_a_zero_point_for_each_row(device):
    a, b, zeros = integers(np.uint8, 4, 4), integers(np.int8, 4, 3), integers(np.uint8, 4)
    got, _ = run(one_node("MatMulInteger", 21, a, b, zeros), a, device=device)
    assert_agrees(got, (a.astype(np.int32) - zeros[:, None]) @ b.astype(np.int32))


@on_host
@pytest.mark.parametrize(
    ("shape", "weights", "attributes"),
    [
        ((2, 40, 9, 8), (6, 40, 3, 3), {"pads": [1, 0, 2, 1]}),
        ((1, 6, 11, 9), (4, 3, 2, 3), {"group": 2, "strides": [2, 1], "dilations": [1, 2], "pads": [0, 2, 1, 2]}),
        ((1, 5, 7, 7), (5, 1, 3, 3), {"group": 5, "pads": [1, 1, 1, 1]}),
        ((2, 3, 10), (4, 3, 1), {"strides": [3]}),
        ((1, 2, 4, 5, 6), (3, 2, 2, 2, 2), {}),
    ],
)
def test_integer_convolutions(shape, weights, attributes, device):
    x, w, zero, count = integers(np.uint8, *shape), integers(np.uint8, *weights), np.uint8(131), weights[0]
    assert_matches_onnxruntime(one_node("ConvInteger", 21, x, w, zero, np.uint8(7), **attributes), device, {"x": x})
    scales, bias = np.linspace(0.01, 0.02, count, dtype=np.float32), integers(np.int16, count).astype(np.int32)
    operands = [np.float32(0.03), zero, w, scales, np.full(count, 120, np.uint8), np.float32(0.7), np.uint8(99), bias]
    assert_matches_onnxruntime(one_node("QLinearConv", 21, x, *operands, **attributes), device, {"x": x})


@each_instruction_set
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
def test_quantizing_rounds_to_even_and_saturates(dtype, instruction_set):
    x = np.concatenate([np.arange(-300, 300) / 4, [np.inf, -np.inf, 1e20, -1e20, 4e4, -4e4]]).astype(np.float32)
    got, untuned = run(one_node("QuantizeLinear", 21, x, np.float32(0.5), dtype(3)), x, instruction_set=instruction_set)
    assert_agrees(got, np.clip(np.rint(x * 2) + 3, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype))
    assert not untuned


@each_instruction_set
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16, np.uint32, np.int32])
def test_chains_store_integers(dtype, instruction_set):
    x = np.tile(np.array([np.nan, np.inf, -np.inf, 2.9, -2.9, 300, -7e4, 3e9, 5e9], np.float32), 5)
    model = one_node("Cast", 21, x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    got, untuned = run(model, x, instruction_set=instruction_set)
    wide = np.nan_to_num(x.astype(np.float64))
    assert_agrees(got, np.clip(wide, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype))
    assert not untuned


@on_host
def test_the_last_block_may_be_short(device):
    x, scales, zeros = floats(3, 10, 2), np.abs(floats(3, 3, 2)) / 50, integers(np.int8, 3, 3, 2)
    for op, data in [("QuantizeLinear", x), ("DequantizeLinear", integers(np.int8, 3, 10, 2))]:
        assert_matches_onnxruntime(one_node(op, 21, data, scales, zeros, axis=1, block_size=4), device, {"x": data})
    with pytest.raises(willow.Error, match="not one for each block of 2 along axis 1"):
        willow.compile(one_node("QuantizeLinear", 21, x, scales, zeros, axis=1, block_size=2))


@pytest.mark.parametrize(("scale", "zero"), [(0.02, 128), (0.03, 128), (0.02, 200)])
def test_a_second_rounding_is_dropped_only_where_it_is_the_same(scale, zero):
    model = parse(f"""g (float[4,6] x) => (y) <float s = {{0.02}}, uint8 z = {{128}},
                                                float t = {{{scale}}}, uint8 w = {{{zero}}}> {{
        q = QuantizeLinear(x, s, z)
        d = DequantizeLinear(q, s, z)
        moved = Transpose(d)
        r = QuantizeLinear(moved, t, w)
        y = DequantizeLinear(r, t, w)
    }}""")
    assert_matches_onnxruntime(model, "cpu", {"x": floats(4, 6) * 2})


@pytest.mark.parametrize(
    ("op", "shape", "weights", "axis"),
    [
        ("MatMul", (2, 5, 9), (9, 9), 1),
        ("MatMul", (2, 5, 9), (9, 9), 0),
        ("Conv", (2, 9, 5, 3), (9, 9, 1, 1), 0),
        ("Conv", (2, 9, 5), (9, 9, 1), 1),
        ("Conv", (2, 9, 5), (9, 9, 2), 0),
    ],
)
def test_products_of_dequantized_operands(op, shape, weights, axis):
    x = integers(np.uint8, *shape)
    constants = {"s": np.float32(0.1), "z": np.uint8(77), "w": integers(np.int8, *weights), "b": floats(9) * 99}
    constants |= {"t": floats(9), "u": integers(np.int8, 9)}
    nodes = [
        helper.make_node("DequantizeLinear", ["x", "s", "z"], ["left"]),
        helper.make_node("DequantizeLinear", ["w", "t", "u"], ["right"], axis=axis),
        helper.make_node(op, ["left", "right", "b"][: 3 if op == "Conv" else 2], ["y"]),
    ]
    initializers = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    engine = assert_matches_onnxruntime(model_of(nodes, [declare("x", x)], ["y"], initializers), "cpu", {"x": x})
    assert engine.report()["reference_ops"] == []


@on_host
def test_dynamic_quantization_of_zeros_and_of_one_sign(device):
    x = floats(5, 37)
    model = one_node("DynamicQuantizeLinear", 21, x, outputs=3)
    assert_matches_onnxruntime(model, device, *({"x": values} for values in [x, np.abs(x), -np.abs(x), x * 0]))


@on_host
@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_small_floats_round_as_ml_dtypes_does(name, device):
    dtype = np.dtype(getattr(ml_dtypes, name))
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype)
    values = codes.astype(np.float32)
    np.testing.assert_array_equal(run(one_node("Cast", 23, codes, to=1), codes, device=device)[0], values)

    grid = np.unique(values[np.isfinite(values)])
    ties = (grid[1:] + grid[:-1]) / 2
    x = np.concatenate([grid, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), grid[[0, -1]] * 2])
    model = one_node("Cast", 23, x, to=helper.np_dtype_to_tensor_dtype(dtype), saturate=0)
    np.testing.assert_array_equal(run(model, x, device=device)[0].view(np.uint8), x.astype(dtype).view(np.uint8))


@on_host
@pytest.mark.parametrize("name", ["int4", "uint4", "int2", "uint2", "float8_e4m3fn"])
def test_narrow_weights_are_dequantized(name, device):
    weights = (integers(np.uint8, 65, 67) % 16).astype(getattr(ml_dtypes, name))
    scales = floats(67)
    model = one_node("DequantizeLinear", 25, scales, weights)
    model.graph.node[0].input[:] = ["c0", "x"]
    assert_agrees(run(model, scales, device=device)[0], ReferenceEvaluator(model).run(None, {"x": scales})[0])
    assert_agrees(run(one_node("Identity", 25, weights), weights, device=device)[0], weights)


@on_host
@pytest.mark.parametrize(
    "name", ["int4", "uint2", "float4_e2m1fn", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e8m0fnu"]
)
def test_narrow_elements_are_moved_unchanged(name, device):
    dtype = getattr(ml_dtypes, name)
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(dtype).bits
    x = (np.arange(17 * 17) % 2**bits).astype(np.uint8).view(dtype).reshape(17, 17)
    y = run(one_node("Transpose", 25, x), x, device=device)[0]
    assert y.dtype == dtype
    np.testing.assert_array_equal(y.astype(np.float32), x.T.astype(np.float32))
    shape = np.array([9, 9])
    y = run(one_node("ConstantOfShape", 25, shape, value=numpy_helper.from_array(x[0, 3:4])), shape, device=device)[0]
    assert y.tobytes() == np.full(shape, x[0, 3]).tobytes()


def test_other_ops_refuse_narrow_types():
    with pytest.raises(willow.Error, match="the element type float8_e4m3fn in this op is not supported"):
        willow.compile(one_node("BitCast", 26, np.zeros((3, 3), ml_dtypes.float8_e4m3fn), to=2))
