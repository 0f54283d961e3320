"""Engines in pickles, arrays through DLPack, and the library in a process with others."""

import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from text_models import model_of, normal

import willowrt as willow
from bench.worker import in_fresh_process

X = normal(4, 6)
NEGATION = model_of("g (float[n,m] x) => (float[n,m] y) { y = Neg(x) }")


def run_and_report(engine):
    return engine.run({"x": X})["y"], engine.report()


def test_a_pickle_runs_elsewhere_without_compiling():
    model = model_of("g (float[n,6] x) => (float[] y) { a = Mul(x, w)  y = my.Op(a) }", w=(6,))
    engine = willow.compile(model, threads=1, constant_weights=False, ops=[willow.CustomOp("Op", np.abs, domain="my")])
    engine.set_weights({"w": np.full(6, 2, np.float32)})
    y, report = in_fresh_process(run_and_report, pickle.loads(pickle.dumps(engine)))
    assert_array_equal(y, np.abs(2 * X))
    assert (report["compiles"], report["threads"]) == (0, 1)


class Foreign:
    """Has DLPack, and nothing else."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


@pytest.mark.parametrize("x", [X, X.T, X[::2, ::-1], X[:0]], ids=["dense", "transposed", "strided", "empty"])
def test_anything_with_dlpack_is_fed_and_filled(x):
    y = np.empty(x.shape, np.float32)
    willow.compile(NEGATION).run({"x": Foreign(x)}, out={"y": Foreign(y)})
    assert_array_equal(y, -x)


def test_dense_memory_is_not_copied():
    """Only an engine that sees the very memory can find that it overlaps."""
    x = X.copy()
    with pytest.raises(willow.Error, match="overlaps"):
        willow.compile(NEGATION).run({"x": Foreign(x)}, out={"y": x})


@pytest.mark.native
def test_the_library_exports_only_its_own_names(build_folder):
    listing = subprocess.run(
        ["nm", "-DC", "--defined-only", build_folder / "lib" / "libwillow.so"], capture_output=True, text=True
    )
    names = [line.split(" ", 2)[2].split(" for ")[-1] for line in listing.stdout.splitlines()]
    assert len(names) > 100
    assert [name for name in names if "willow::" not in name] == []


@pytest.mark.full
@pytest.mark.parametrize(
    "order", list(itertools.permutations(["willowrt", "onnx, onnxruntime", "torch"])), ids=", ".join
)
def test_shares_a_process_in_any_order(order, models):
    program = f"""
import sys, numpy, {", ".join(order)}
feed = {{"Input3": torch.rand(1, 1, 28, 28).softmax(3).numpy()}}
onnx.checker.check_model(sys.argv[1])
(ours,) = willowrt.compile(willowrt.optimize(sys.argv[1])).run(feed).values()
numpy.testing.assert_allclose(ours, onnxruntime.InferenceSession(sys.argv[1]).run(None, feed)[0], atol=1e-4)
"""
    subprocess.run([sys.executable, "-c", program, models / "mnist" / "model.onnx"], check=True)
