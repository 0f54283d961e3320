"""Custom ops and rewrites, from Python and from a shared library."""

import gc
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from text_models import model_of, normal

import willowrt as willow
from willowrt import CustomOp, TensorType

DOUBLING = CustomOp("Op", lambda x: 2 * x, domain="my")
ONE_OP = model_of("g (float[n,m] x) => (float[] y) { t = Transpose(x)  [mine] u = my.Op(t)  y = Relu(u) }")
X = normal(3, 5)


@pytest.mark.parametrize("device", ["cpu", "reference", "ipu2"])
def test_runs_on_every_device(device):
    engine = willow.compile(ONE_OP, device, shapes={"x": X.shape}, ops=[replace(DOUBLING)])
    gc.collect()
    assert_array_equal(engine.run({"x": X})["y"], np.maximum(2 * X.T, 0))


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_several_outputs_attributes_and_open_sizes(device):
    def kernel(x, absent, y, times, words, table):
        assert (absent, words) == (None, ["a", "b"])
        return np.tile(x, times) + table, np.int32(len(y))

    def shape_rule(x, absent, y, times, **_):
        return [TensorType(x.dtype, [x.shape[0] * times]), TensorType(np.int32, [])]

    graph = """g (float16[n] x) => (float16[] a, int32 b) {
        a, b = my.Op<times = 3, words = ["a", "b"], table = float16[1] {0}>(x, "", x)
    }"""
    engine = willow.compile(model_of(graph), device, ops=[CustomOp("Op", kernel, shape_rule, "my")])
    for x in (np.ones(count, np.float16) for count in (1, 4, 9)):
        outputs = engine.run({"x": x})
        assert_array_equal(outputs["a"], np.tile(x, 3), strict=True)
        assert outputs["b"] == len(x)
    assert engine.report()["compiles"] == 1


def test_a_size_that_is_asked_for_gets_its_variant():
    def shape_rule(x):
        return TensorType(x.dtype, [min(x.shape[0], 4), x.shape[1]])

    engine = willow.compile(ONE_OP, ops=[CustomOp("Op", lambda x: x[:4], shape_rule, "my")])
    for columns in (9, 2, 3, 5):
        assert engine.run({"x": normal(2, columns)})["y"].shape == (min(columns, 4), 2)
    assert engine.report()["compiles"] == 2


def test_runs_in_a_loop_and_from_several_threads():
    graph = """g (int64 turns, float[3,5] x) => (float[] y) {
        y = Loop(turns, "", x) <body = b (int64 i, bool go, float[3,5] a) => (bool on, float[3,5] b) {
            on = Identity(go)  b = my.Op(a)
        }>
    }"""
    engine = willow.compile(model_of(graph), ops=[DOUBLING])
    with ThreadPoolExecutor(4) as threads:
        for turns, y in enumerate(
            threads.map(lambda count: engine.run({"turns": np.array(count), "x": X})["y"], range(20))
        ):
            assert_array_equal(y, X * 2**turns)


def test_takes_the_place_of_a_built_in_op():
    engine = willow.compile(ONE_OP, ops=[DOUBLING, CustomOp("Relu", np.negative)])
    assert_array_equal(engine.run({"x": X})["y"], -2 * X.T)


@pytest.mark.parametrize(
    ("changes", "error", "cause"),
    [
        (
            {"kernel": lambda x: x[:1]},
            willow.Error,
            r"'mine'.*gives float32\[1,3\], but the shape rule says float32\[5,3\]",
        ),
        ({"kernel": lambda x: (x, x)}, willow.Error, "gives 2 arrays"),
        ({"kernel": lambda x: 1 // 0}, ZeroDivisionError, "by zero"),
        ({"shape_rule": lambda x: 5}, willow.Error, "'mine'.*gives 5"),
        ({"shape_rule": lambda x: TensorType(x.dtype, [-1])}, willow.Error, "'mine'.*negative"),
        ({"name": "Other"}, willow.Error, "not supported: my.Op"),
    ],
)
def test_a_faulty_op_is_named(changes, error, cause):
    with pytest.raises(error, match=cause):
        willow.compile(ONE_OP, ops=[replace(DOUBLING, **changes)]).run({"x": X})


def test_the_cache_key_covers_ops(tmp_path):
    others = replace(DOUBLING, kernel=lambda x: 3 * x), replace(DOUBLING, version="2")
    engines = [willow.compile(ONE_OP, ops=[op], cache_dir=tmp_path) for op in (DOUBLING, DOUBLING, *others)]
    assert [engine.report()["cache"] for engine in engines] == ["miss", "hit", "miss", "miss"]
    assert_array_equal(engines[1].run({"x": X})["y"], np.maximum(2 * X.T, 0))


def test_a_rule_that_changed_unseen_is_caught(tmp_path):
    def first(count):
        return CustomOp("Op", lambda x: x[:count], lambda x: TensorType(x.dtype, [count, x.shape[1]]), "my")

    willow.compile(ONE_OP, ops=[first(1)], cache_dir=tmp_path)
    with pytest.raises(willow.Error, match="new version"):
        willow.compile(ONE_OP, ops=[first(2)], cache_dir=tmp_path).run({"x": X})


def scaling_by(factor):
    def rewrite(model):
        node = model.producer("u")
        model.replace(
            node, willow.Node("Mul", [*node.inputs, model.add_constant("k", np.float32(factor))], node.outputs)
        )

    return rewrite


def test_the_cache_goes_by_what_a_rewrite_does(tmp_path):
    for factor, cache in ((2, "miss"), (3, "miss"), (2, "hit")):
        engine = willow.compile(ONE_OP, rewrites=[scaling_by(factor)], cache_dir=tmp_path)
        assert engine.report()["cache"] == cache
        assert_array_equal(engine.run({"x": X})["y"], np.maximum(factor * X.T, 0))


def test_an_export_holds_its_rewrites_and_needs_its_ops(tmp_path):
    path, expected = tmp_path / "model.willow", np.maximum(2 * X.T, 0)
    willow.compile(ONE_OP, rewrites=[scaling_by(2)]).save(path)
    assert_array_equal(willow.load(path, instruction_set="baseline").run({"x": X})["y"], expected)
    willow.compile(ONE_OP, ops=[DOUBLING]).save(path)
    assert_array_equal(willow.load(path, ops=[DOUBLING]).run({"x": X})["y"], expected)
    with pytest.raises(willow.Error, match=r"not supported: my\.Op"):
        willow.load(path)


def test_a_library(build_folder, command, tmp_path):
    library = shutil.copy(build_folder / "examples" / "libextension.so", tmp_path)
    model = model_of("g (float[n,m] x) => (float[] y) { r = example.Repeat<times = 2>(x)  y = example.Swish(r) }")
    onnx.save(model, tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", X)
    expected = np.tile(X / (1 + np.exp(-X)), 2)
    assert_allclose(willow.compile(model, libraries=[library]).run({"x": X})["y"], expected, atol=1e-6)

    run = ("run", tmp_path / "model.onnx", "-i", tmp_path / "x.npy", "--cache-dir", tmp_path, "--extension", library)
    assert "compiled" in command(*run, "--save", tmp_path / "out", logs=True)
    assert_allclose(np.load(tmp_path / "out" / "y.npy"), expected, atol=1e-6)
    assert "from the cache" in command(*run, logs=True)
    with (tmp_path / "libextension.so").open("ab") as file:
        file.write(b"another build")
    assert "compiled" in command(*run, logs=True)
    assert "x.npy: " in command(*run, "--extension", tmp_path / "x.npy", status=1)
