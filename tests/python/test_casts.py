"""The CPU's vector conversions, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from text_models import model_of

import willowrt as willow

HALVES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}
#: Every sign, exponent and leading digits, with the ties of both 16-bit types and their neighbours.
TAILS = np.uint32([0, 1, 0xFFF, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0x8001, 0xFFFF])
FLOATS = ((np.arange(2**16, dtype=np.uint32) << 16)[:, None] | TAILS).ravel().view(np.float32)[:-3]

pytestmark = [
    pytest.mark.parametrize("instruction_set", willow.instruction_sets()),
    pytest.mark.filterwarnings("ignore:.* encountered in cast"),
]


def cast(x, source, target, instruction_set):
    number = getattr(willow.DataType, target.upper()).value
    model = model_of(f"g ({source}[n] x) => ({target}[n] y) {{ y = Cast<to = {number}>(x) }}")
    return willow.compile(model, instruction_set=instruction_set).run({"x": x})["y"]


def assert_same(got, expected):
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    assert_array_equal(got, expected)
    assert_array_equal(np.signbit(got[got == 0]), np.signbit(expected[got == 0]))


@pytest.mark.parametrize("name", HALVES)
def test_to_and_from_16_bits(name, instruction_set):
    assert_same(cast(FLOATS, "float", name, instruction_set), FLOATS.astype(HALVES[name]))
    every = np.arange(2**16, dtype=np.uint16).view(HALVES[name])
    assert_same(cast(every, name, "float", instruction_set), every)


def test_to_int32_saturates(instruction_set):
    expected = np.clip(np.nan_to_num(FLOATS.astype(np.float64)), -(2**31), 2**31 - 1).astype(np.int32)
    assert_array_equal(cast(FLOATS, "float", "int32", instruction_set), expected)


def test_from_bytes(instruction_set):
    assert_array_equal(cast(np.arange(1, 256, dtype=np.uint8), "uint8", "float", instruction_set), np.arange(1, 256))
