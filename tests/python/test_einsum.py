"""Einsum against NumPy."""

import numpy as np
import pytest
from onnx_cases import assert_agrees, each_device, floats, one_node

import willowrt as willow


@each_device
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bqc, bchw -> bqhw", [(2, 3, 4), (2, 4, 5, 6)]),
        ("i,j", [(3,), (4,)]),
        ("baC", [(2, 3, 4)]),
        ("ii", [(4, 4)]),
        ("ijiki->kij", [(3, 2, 3, 4, 3)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...j,j->...i", [(2, 3, 4, 5), (5,)]),
        ("ij,jk->ik", [(3, 1), (4, 2)]),
        ("ab,cd,bc,d->a", [(2, 3), (4, 5), (3, 4), (5,)]),
        ("ij,ij,ij->j", [(2, 3), (1, 3), (2, 3)]),
        ("abx,bcy->ca", [(2, 3, 4), (3, 5, 2)]),
        (",i->i", [(), (3,)]),
        ("ij,jk", [(2, 0), (0, 3)]),
    ],
)
def test_agrees_with_numpy(device, equation, shapes):
    x, *others = (np.asarray(floats(*shape)) for shape in shapes)
    expected = np.asarray(np.einsum(equation, x.astype(np.float64), *others), np.float32)
    for open_sizes in [False, True]:
        model = one_node("Einsum", 12, x, *others, equation=equation, open_sizes=open_sizes)
        assert_agrees(willow.compile(model, device=device, shapes={"x": x.shape}).run({"x": x})["y0"], expected)


def test_integers_stay_exact():
    x = np.array([[2**40 + 1, 3], [5, -7]])
    model = one_node("Einsum", 12, x, np.array([2**20 + 1, 1]), equation="ij,j")
    assert_agrees(willow.compile(model).run({"x": x})["y0"], x @ [2**20 + 1, 1])


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ijk", "does not fit"),
        ("ijk...", "does not fit"),
        ("ij,jk", "a term for each"),
        ("ij->k", "label 'k'"),
        ("ij->ii", "label 'i'"),
        ("i.j", "only letters"),
        ("ii", "must be square"),
    ],
)
def test_names_what_is_wrong(equation, message):
    with pytest.raises(willow.Error, match=f"subject.*{message}"):
        willow.compile(one_node("Einsum", 12, floats(2, 3), equation=equation))
