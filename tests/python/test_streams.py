"""Streams whose state stays in place, against the same steps fed by hand to ONNX Runtime or worked out in NumPy."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from onnx_cases import assert_agrees, parse

import willowrt as willow

DECODER = parse(
    """decoder (float[B,3,S,16] x, float[B,3,T,16] keys, float[B,3,T,16] values) => (y, all_keys, all_values) {
        all_keys = Concat<axis=2>(keys, x)
        v = Tanh(x)
        all_values = Concat<axis=2>(values, v)
        turned = Transpose<perm=[0,1,3,2]>(all_keys)
        scores = MatMul(x, turned)
        shares = Softmax(scores)
        y = MatMul(shares, all_values)
    }"""
)
BOTH = {"all_keys": "keys", "all_values": "values"}
CACHE = parse(
    """cache (float[2,5,3] old, float[2,1,3] x, int64[2] at) => (new, total) {
        new = TensorScatter(old, x, at)
        total = ReduceSum(new)
    }""",
    opset=24,
)


def tokens(seed, count):
    return np.random.default_rng(seed).standard_normal((2, 3, count, 16), np.float32) / 2


def by_hand(steps):
    """The last step's result and state."""
    session = onnxruntime.InferenceSession(DECODER.SerializeToString())
    keys = values = tokens(0, 0)
    for x in steps:
        y, keys, values = session.run(None, {"x": x, "keys": keys, "values": values})
    return y, keys, values


@pytest.mark.parametrize("isa", willow.instruction_sets())
def test_a_past_outgrows_its_room(isa):
    stream = willow.compile(DECODER, instruction_set=isa).stream(BOTH)
    steps = [tokens(seed, count) for seed, count in enumerate([9, 1, 0, 53, 1, 1, 3, 70, 1])]
    for done, x in enumerate(steps, 1):
        y, keys, values = by_hand(steps[:done])
        assert_agrees(stream.run({"x": x})["y"], y)
        assert_array_equal(stream.state["keys"], keys)
        assert_agrees(stream.state["values"], values)


def test_copies_append_to_their_own_pasts():
    first = willow.compile(DECODER).stream(BOTH)
    start, one, other, last = (tokens(seed, 2) for seed in range(4))
    first.run({"x": start})
    second = first.copy()
    first.run({"x": one})
    second.run({"x": other})
    assert_agrees(first.run({"x": last})["y"], by_hand([start, one, last])[0])
    assert_agrees(second.run({"x": last})["y"], by_hand([start, other, last])[0])


def test_one_past_is_carried_and_the_other_fed():
    stream = willow.compile(DECODER).stream({"all_keys": "keys"})
    steps, values = [tokens(seed, 2) for seed in range(3)], tokens(0, 0)
    for x in steps:
        results = stream.run({"x": x, "values": values})
        values = results["all_values"]
    assert_agrees(results["y"], by_hand(steps)[0])


def test_a_cache_is_filled_without_touching_the_array_that_started_it():
    stream = willow.compile(CACHE).stream({"new": "old"})
    start = np.arange(30, dtype=np.float32).reshape(2, 5, 3)
    expected, feed = start.copy(), {"old": start}
    for step in range(4):
        x, at = np.full((2, 1, 3), -step, np.float32), np.array([step, 4 - step])
        expected[[0, 1], at] = -step
        assert stream.run({"x": x, "at": at, **feed})["total"] == expected.sum()
        feed = {}
    assert_array_equal(stream.state["old"], expected)
    assert_array_equal(start.ravel(), np.arange(30))
