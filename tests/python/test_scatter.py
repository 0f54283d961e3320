"""The scattering ops against ONNX Runtime and NumPy."""

import itertools

import numpy as np
import pytest
from onnx_cases import assert_agrees, assert_matches_onnxruntime, each_device, floats, longs, one_node

import willowrt as willow

X = floats(4, 5, 6)
REDUCTIONS = ["add", "mul", "max", "min"]


def tuples(*axes):
    return np.array(list(itertools.product(*axes)))


def check_scatter_nd(device, indices, **attributes):
    updates = floats(*indices.shape[:-1], *X.shape[indices.shape[-1] :]) + 1
    model = one_node("ScatterND", 18, X, indices, updates, open_sizes=True, **attributes)
    return assert_matches_onnxruntime(model, device, {"x": X})


@each_device
@pytest.mark.parametrize(
    "axes", [[[2]], [range(4)], [[1, 2], [0, 1, 2]], [[3], range(5), [2, 3]], [[-2, -1], [-5]]], ids=str
)
def test_a_slice_assignment_needs_no_scatter(device, axes):
    engine = check_scatter_nd(device, tuples(*axes))
    assert device == "reference" or engine.report()["reference_ops"] == []


@each_device
@pytest.mark.parametrize(
    "indices",
    [
        tuples([0, 2]),
        tuples([2, 1]),
        tuples([-1, 0]),
        tuples([0, 1], [1, 2])[[0, 2, 1, 3]],
        tuples([0, 1], [1, 2])[::3],
    ],
)
def test_indices_that_are_nearly_a_slice(device, indices):
    check_scatter_nd(device, indices)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_scatter_nd_reduces_repeated_indices(reduction, depth):
    check_scatter_nd("cpu", np.random.default_rng(0).integers(-2, 2, (3, 7, depth)), reduction=reduction)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize(("axis", "dtype"), [(0, np.float32), (1, np.int32), (-1, np.float64)])
def test_scatter_elements_reduces_repeated_indices(reduction, axis, dtype):
    x, updates = (3 * X).astype(dtype), (3 * floats(3, 5, 4)).astype(dtype)
    indices = np.random.default_rng(0).integers(-4, 4, updates.shape, np.int32)
    model = one_node("ScatterElements", 18, x, indices, updates, axis=axis, reduction=reduction)
    assert_matches_onnxruntime(model, "cpu", {"x": x})


@pytest.mark.parametrize(("starts", "mode"), [(None, "linear"), ([0, 3, 1, 2], "linear"), ([4, 9, 0, 7], "circular")])
def test_tensor_scatter_writes_each_sequence_at_its_own_place(starts, mode):
    updates, expected = floats(4, 2, 6), X.copy()
    for sequence, start in enumerate(starts or [0] * 4):
        expected[sequence, (start + np.arange(2)) % 5] = updates[sequence]
    model = one_node("TensorScatter", 24, X, updates, starts and longs(*starts), mode=mode)
    assert_agrees(willow.compile(model).run({"x": X})["y0"], expected)


@pytest.mark.parametrize(
    ("op", "operands", "message"),
    [
        ("ScatterND", [tuples([3, 4]), floats(2, 5, 6)], "index 4 is out of range"),
        ("ScatterND", [tuples([0]), floats(1, 6, 5)], "a slice of updates for each index"),
        ("ScatterElements", [np.full((1, 1, 1), -5), floats(1, 1, 1)], "index -5 is out of range"),
        ("ScatterElements", [np.full((1, 6, 1), 0), floats(1, 6, 1)], "leave axis 1"),
        ("TensorScatter", [floats(4, 2, 6), longs(0, 0, 4, 0)], "updates from the index 4 on are out of range"),
    ],
)
def test_names_what_is_wrong(op, operands, message):
    with pytest.raises(willow.Error, match=f"subject.*{message}"):
        willow.compile(one_node(op, 24, X, *operands)).run({"x": X})
