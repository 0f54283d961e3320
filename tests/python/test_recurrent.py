"""RNN, GRU and LSTM against ONNX Runtime."""

import numpy as np
import pytest
from onnx_cases import assert_agrees, assert_matches_onnxruntime, floats, one_node

import willowrt as willow

pytestmark = pytest.mark.parametrize("device", ["reference", "cpu"])

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
CELLS = [("RNN", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("LSTM", {}), ("LSTM", {"input_forget": 1})]
each_cell = pytest.mark.parametrize(("op", "cell"), CELLS)


def operands(op, x, size, directions=1, lengths=None):
    """All that follow x. The weights are small enough that roundings do not grow from step to step."""
    width, batch, scale = GATES[op] * size, x.shape[1], size**-0.5 / 2
    states = floats(2, directions, batch, size)
    shared = [
        floats(directions, width, x.shape[2]) / 2,
        floats(directions, width, size) * scale,
        floats(directions, 2 * width) / 2,
        None if lengths is None else np.array(lengths, np.int32),
        states[0],
    ]
    return [*shared, states[1], floats(directions, 3 * size) / 2] if op == "LSTM" else shared


def layer(op, x, constants, opset=14, **attributes):
    outputs = 3 if op == "LSTM" else 2
    return one_node(op, opset, x, *constants, outputs=outputs, hidden_size=constants[1].shape[2], **attributes)


@each_cell
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("size", "lengths", "extra"), [(5, [4, 1, 0, 6], {}), (37, None, {"clip": 0.7})])
def test_every_input_and_direction(device, op, cell, direction, size, lengths, extra):
    x = floats(6, 4, 3)
    constants = operands(op, x, size, 2 if direction == "bidirectional" else 1, lengths)
    assert_matches_onnxruntime(layer(op, x, constants, direction=direction, **cell, **extra), device, {"x": x})


@each_cell
def test_any_length_and_batch_with_one_compile(device, op, cell):
    feeds = [{"x": floats(*shape)} for shape in [(5, 2, 3), (1, 1, 3), (3, 101, 3)]]
    x = feeds[0]["x"]
    model = layer(op, x, operands(op, x, 20, 2)[:2], opset=7, open_sizes=True, direction="bidirectional", **cell)
    assert assert_matches_onnxruntime(model, device, *feeds).report()["compiles"] == 1


@each_cell
@pytest.mark.parametrize(("direction", "count"), [("reverse", 1), ("bidirectional", 2)])
def test_a_wide_layer_gives_the_same_bits_on_any_threads(device, op, cell, direction, count):
    x = floats(3, 2, 4)
    model = layer(op, x, operands(op, x, 530, count, [3, 2]), direction=direction, **cell)
    expected = assert_matches_onnxruntime(model, device, {"x": x}).run({"x": x})
    for threads in [1, 4]:
        np.testing.assert_equal(willow.compile(model, device=device, threads=threads).run({"x": x}), expected)


@pytest.mark.parametrize(
    ("activations", "parameters"),
    [
        (["HardSigmoid", "Relu", "Softsign"], {"activation_alpha": [0.3], "activation_beta": [0.4]}),
        (["Sigmoid", "ScaledTanh", "Affine"], {"activation_alpha": [0.8, 0.5], "activation_beta": [1.5, 0.1]}),
        (["Sigmoid", "Elu", "LeakyRelu"], {"activation_alpha": [0.8, 0.2]}),
        (["Sigmoid", "Softplus", "ThresholdedRelu"], {"activation_alpha": [0.3]}),
    ],
)
def test_activations(device, activations, parameters):
    x = floats(4, 2, 3)
    model = layer("LSTM", x, operands("LSTM", x, 9), activations=activations, **parameters)
    assert_matches_onnxruntime(model, device, {"x": x})


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_float_types_agree_with_float32(device, op, dtype):
    x = floats(4, 2, 3)
    given = [x, *operands(op, x, 5)]

    def run(element):
        x, *constants = (None if array is None else array.astype(np.float16).astype(element) for array in given)
        return willow.compile(layer(op, x, constants), device=device).run({"x": x})["y0"]

    got, coarser = run(dtype), min(dtype, np.float32, key=lambda element: np.dtype(element).itemsize)
    assert got.dtype == dtype
    assert_agrees(got.astype(coarser), run(np.float32).astype(coarser))


def test_no_steps_give_zero_states(device):
    x = floats(0, 2, 3)
    every, final = willow.compile(layer("GRU", x, operands("GRU", x, 5)), device=device).run({"x": x}).values()
    assert every.shape == (0, 1, 2, 5)
    assert_agrees(final, np.zeros((1, 2, 5), np.float32))


@each_cell
def test_batch_first_is_the_same_transposed(device, op, cell):
    """ONNX Runtime lacks that layout."""
    x = floats(5, 3, 4)
    constants = operands(op, x, 6, 2, [5, 2, 3])

    def run(model, x):
        return list(willow.compile(model, device=device).run({"x": x}).values())

    every, *final = run(layer(op, x, constants, direction="bidirectional", **cell), x)
    x = x.swapaxes(0, 1).copy()
    constants[4:6] = [state.swapaxes(0, 1) for state in constants[4:6]]
    results = run(layer(op, x, constants, direction="bidirectional", layout=1, **cell), x)
    for got, expected in zip(results, [every.transpose(2, 0, 1, 3), *(s.swapaxes(0, 1) for s in final)], strict=True):
        assert_agrees(got, expected)


@pytest.mark.parametrize(
    ("lengths", "attributes", "message"),
    [
        ([2, 5], {}, "sequence length 5 is not between 0 and 4"),
        ([2, 3, 1], {}, r"input 4 must have the shape \[2\]"),
        (None, {"direction": "bidirectional"}, r"input 1 must have the shape \[2,15,3\]"),
        (None, {"activations": ["Tanh"]}, "needs 2 activations"),
        (None, {"activations": ["Tanh", "Gelu"]}, "'Gelu' is not supported"),
    ],
)
def test_names_what_is_wrong(device, lengths, attributes, message):
    x = floats(4, 2, 3)
    with pytest.raises(willow.Error, match=f"subject.*{message}"):
        willow.compile(layer("GRU", x, operands("GRU", x, 5, 1, lengths), **attributes), device=device).run({"x": x})
