"""The paired and the halved product on operands that are hard for them, against float64."""

import itertools

import numpy as np
import pytest
from onnx_cases import one_node

import willowrt as willow

ROWS, DEPTH, COLUMNS = 53, 1100, 330
#: Of the largest output in an element's row, relative to its column's scale: the promises of the two precisions, with
#: a tenth of the room, since a model has many layers.
TOLERANCES = {"full": 1e-5, "half": 1e-3}

each_isa = pytest.mark.parametrize("isa", willow.instruction_sets())


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def scales(seed, count, decades):
    return (10 ** np.random.default_rng(seed).uniform(-decades, decades, count)).astype(np.float32)


def with_outliers(array):
    return np.where(np.random.default_rng(9).random(array.shape) < 0.003, array * 300, array)


A, B = normal(0, ROWS, DEPTH), normal(1, DEPTH, COLUMNS)
#: Each has its operands, and the scale of each column of the result.
CASES = {
    "plain": (A, B, 1),
    "rows of all scales": (A * scales(2, ROWS, 30)[:, None], B, 1),
    "columns of all scales": (A, B * scales(3, COLUMNS, 25), scales(3, COLUMNS, 25)),
    "channels that the weights scale back": (A * scales(4, DEPTH, 8), B / scales(4, DEPTH, 8)[:, None], 1),
    "large channels": (A * scales(4, DEPTH, 4), B, 1),
    "a huge channel with no weights": (
        A * np.where(np.arange(DEPTH) == 7, 1e12, 1),
        B * (np.arange(DEPTH) != 7)[:, None],
        1,
    ),
    "outliers": (with_outliers(A), with_outliers(B), 1),
    "all positive": (np.abs(A) + 3, np.abs(B), 1),
    "a constant": (np.full_like(A, 255), B, 1),
}


def product(a, b, **options):
    a, b = a.astype(np.float32), b.astype(np.float32)
    return willow.compile(one_node("MatMul", 17, a, b), **options).run({"x": a})["y0"]


@each_isa
@pytest.mark.parametrize(
    ("case", "precision"), [one for one in itertools.product(CASES, TOLERANCES) if one != ("outliers", "half")]
)
def test_each_row_and_column_keeps_its_own_accuracy(case, precision, isa):
    a, b, column_scales = CASES[case]
    expected = a.astype(np.float32).astype(np.float64) @ b.astype(np.float64) / column_scales
    errors = np.abs(product(a, b, precision=precision, instruction_set=isa) / np.float64(column_scales) - expected)
    assert (errors.max(axis=1) <= TOLERANCES[precision] * np.abs(expected).max(axis=1)).all()


@each_isa
def test_outliers_in_both_operands_hold_half_precision_only_to_the_largest_output(isa):
    """They lengthen every row and column, which is what int16 is scaled by, without adding to most results."""
    a, b, _ = CASES["outliers"]
    expected = a.astype(np.float64) @ b
    errors = np.abs(product(a, b, precision="half", instruction_set=isa) - expected)
    assert errors.max() <= TOLERANCES["half"] * np.abs(expected).max()


@each_isa
@pytest.mark.parametrize("precision", TOLERANCES)
def test_silence_gives_zeros_and_no_row_affects_another(precision, isa):
    options = {"precision": precision, "instruction_set": isa}
    a = A.copy()
    a[3], a[20, 5], a[21, 900] = 0, np.inf, np.nan
    got, others = product(a, B, threads=3, **options), ~np.isin(np.arange(ROWS), [3, 20, 21])
    np.testing.assert_array_equal(got[others], product(A, B, threads=1, **options)[others])
    assert not got[3].any()
    assert np.isnan(got[21]).all()
    if precision == "full":
        np.testing.assert_array_equal(got[20], np.inf * B[5])
    assert not np.isfinite(got[20]).any()


@each_isa
def test_selections_and_whole_numbers_are_exact(isa):
    chosen = np.random.default_rng(0).integers(0, DEPTH, COLUMNS)
    np.testing.assert_array_equal(product(A, np.eye(DEPTH)[:, chosen] / 2, instruction_set=isa), A[:, chosen] / 2)
    a, b = np.round(A * 9), np.round(B * 9)
    np.testing.assert_array_equal(product(a, b, instruction_set=isa), a @ b)


@pytest.mark.parametrize("precision", TOLERANCES)
def test_an_infinite_weight_spoils_only_its_column(precision):
    b = B.copy()
    b[600, 70] = np.inf
    assert (~np.isfinite(product(A, b, precision=precision))).nonzero()[1].tolist() == [70] * ROWS


def test_half_precision_halves_the_weights():
    model = one_node("MatMul", 17, A, B)
    assert willow.compile(model, precision="half").report()["memory"]["weight_bytes"] < 0.55 * B.nbytes


@each_isa
def test_a_huge_feature_stays_out_of_the_columns_that_ignore_it(isa):
    a, b = A.copy(), B.copy()
    a[:, 7], b[7, 1:] = 1.7e9, 0
    expected = (a.astype(np.float64) @ b)[:, 1:]
    got = willow.compile(one_node("MatMul", 21, a, b), instruction_set=isa).run({"x": a})["y0"][:, 1:]
    np.testing.assert_allclose(got, expected, 0, TOLERANCES["full"] * np.abs(expected).max())
