"""Grouped convolutions on each of their paths, against ONNX Runtime."""

import numpy as np
import pytest
from onnx_cases import assert_matches_onnxruntime, floats, one_node

import willowrt as willow

WINDOWS = [{"pads": [1, 1, 1, 1]}, {"strides": [2, 2], "pads": [1, 0, 2, 1]}, {"dilations": [2, 3]}]


@pytest.mark.parametrize("isa", willow.instruction_sets())
@pytest.mark.parametrize(("groups", "members"), [(9, 2), (7, 4), (5, 8), (3, 16), (2, 40)])
def test_an_infinity_stays_in_its_group(groups, members, isa, monkeypatch):
    monkeypatch.setenv("WILLOW_INSTRUCTION_SET", isa)
    x, weights = floats(2, groups * members, 23, 27), floats(groups * members, members, 3, 3)
    x[1, members + 1, 11, 12] = np.inf
    for window in WINDOWS:
        model = one_node("Conv", 17, x, weights, floats(groups * members), group=groups, **window)
        assert_matches_onnxruntime(model, "cpu", {"x": x})
