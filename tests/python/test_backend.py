"""ONNX's backend suite on the CPU, all but the group that downloads models.

Running this file as a script rewrites the list of expected failures.
"""

import sys
from pathlib import Path

import numpy as np
import onnx.backend.test
import pytest
from disputed import dispute_over
from onnx import helper
from onnx_cases import floats, parse

import willowrt as willow
from willowrt import backend


class Suite(onnx.backend.test.BackendTest):
    @classmethod
    def assert_similar_outputs(cls, expected, got, *args, **kwargs):
        """ONNX's own overlooks a sequence that is too short, and cannot compare one that holds a scalar."""
        for wanted, output in zip(expected, got, strict=True):
            pair = (wanted, output) if isinstance(wanted, list) else ([wanted], [output])
            super().assert_similar_outputs(*pair, *args, **kwargs)


FAILURES = Path(__file__).with_name("backend_failures.txt")
EXPECTED_FAILURES = dict(line.split(": ", 1) for line in FAILURES.read_text().splitlines())
CASES = {
    name.removesuffix("_cpu"): getattr(group(name), name)
    for title, group in Suite(backend, __name__).test_cases.items()
    for name in dir(group)
    if name.endswith("_cpu") and title != "OnnxBackendRealModelTest"
}


@pytest.mark.parametrize("name", CASES)
def test_suite(name):
    """An expected failure must be a refusal: a wrong result fails all the same, unless it is disputed."""
    try:
        CASES[name]()
    except willow.Error:
        if name not in EXPECTED_FAILURES:
            raise
        pytest.xfail(EXPECTED_FAILURES[name])
    except AssertionError:
        if not dispute_over(name):
            raise
        pytest.xfail(dispute_over(name))


def test_takes_inputs_in_order_by_name_or_alone():
    prepared = backend.prepare(parse("g (float[3] x) => (float[] y, float[] z) { y = Neg(x)  z = Abs(x) }"), threads=1)
    x = floats(3)
    for inputs in [[x], {"x": x}, x]:
        results = prepared.run(inputs)
        np.testing.assert_array_equal(results[0], -x)
        np.testing.assert_array_equal(results["z"], abs(x))
    with pytest.raises(willow.Error, match="has 1 inputs, but is fed 2"):
        prepared.run([x, x])


def test_runs_one_node():
    (y,) = backend.run_node(helper.make_node("Clip", ["x", "", "high"], ["y"]), [floats(5), np.float32(0)])
    np.testing.assert_array_equal(y, np.minimum(floats(5), 0))


def test_has_no_other_device():
    with pytest.raises(willow.Error, match="no device 'CUDA'"):
        backend.prepare(parse("g (float[3] x) => (float[] y) { y = Neg(x) }"), "CUDA")


def list_failures():
    refused, disputed, wrong = [], [], []
    for name, case in sorted(CASES.items()):
        try:
            case()
        except willow.Error as error:
            refused.append(f"{name}: {str(error).splitlines()[0]}\n")
        except AssertionError:
            (disputed if dispute_over(name) else wrong).append(name)
    FAILURES.write_text("".join(refused))
    passed = len(CASES) - len(refused) - len(disputed) - len(wrong)
    print(f"{passed} of {len(CASES)} pass, {len(refused)} are refused, and {len(disputed)} are disputed")
    sys.exit(f"wrong results: {', '.join(wrong)}" if wrong else 0)


if __name__ == "__main__":
    list_failures()
