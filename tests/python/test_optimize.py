"""Models as graphs, and the ONNX that `optimize` writes, with ONNX's checker and ONNX Runtime as the judges."""

from collections import Counter
from dataclasses import replace

import numpy as np
import onnx
import pytest
from oracle import oracle
from text_models import model_of, normal

import willowrt as willow
from bench.model_data import as_arrays, disagreement, models_folder, stored_tensors

NAMES = sorted({path.parent.name for path in models_folder().glob("*/model.onnx")} - {"mislabelled-opset"})
NORM = {"gain": (4,), "bias": (4,), "mean": (4,), "variance": np.float32([1, 2, 3, 4])}
BLOCK = model_of(
    """g (float[n,3,h,w] x) => (float[n,4,a,b] y) <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
        [pad] padded = Pad(x, pads)
        [conv] raw = Conv(padded, filters)
        [norm] normed = BatchNormalization(raw, gain, bias, mean, variance)
        [relu] y = Relu(normed)
    }""",
    filters=(4, 3, 3, 3),
    **NORM,
)


def ops_after(model, *feeds, **options):
    """Holds the optimised model to the original on each feed."""
    lean = willow.optimize(model, **options)
    onnx.checker.check_model(lean.serialize(), full_check=True)
    for feed in feeds:
        assert disagreement(oracle(lean.serialize())(feed), oracle(model.SerializeToString())(feed)) is None
    return [node.op for node in lean.nodes]


@pytest.mark.parametrize("name", NAMES)
def test_a_real_model_stays_sound_and_the_same(name, models, command, tmp_path):
    source, lean = models / name / "model.onnx", tmp_path / "lean.onnx"
    command("optimize", source, "-o", lean)
    onnx.checker.check_model(lean)
    feed = stored_tensors(source.parent, "input") or {"float_input": np.float32([[5.9, 3.0, 5.1, 1.8]])}
    assert disagreement(as_arrays(oracle(lean)(feed)), as_arrays(oracle(source)(feed))) is None
    assert len(onnx.load(lean).graph.node) <= len(onnx.load(source).graph.node)


def test_folds_what_exporters_leave(models):
    ops = Counter(node.op for node in willow.optimize(models / "ultraface" / "model.onnx").nodes)
    assert (ops["Conv"], ops["BatchNormalization"], ops["Shape"]) == (52, 0, 0)


def test_one_named_rewrite_leaves_the_rest():
    feeds = {"x": normal(1, 3, 5, 5)}, {"x": normal(3, 3, 1, 8)}
    assert ops_after(BLOCK, *feeds, rewrites="foldBatchNorm") == ["Pad", "Conv", "Relu"]
    assert ops_after(BLOCK, *feeds, rewrites="foldPadIntoConv") == ["Conv", "BatchNormalization", "Relu"]
    assert ops_after(BLOCK, *feeds) == ["Conv", "Relu"]
    assert "y = Relu(normed)  // relu\n" in str(willow.optimize(BLOCK, "foldBatchNorm"))
    with pytest.raises(willow.Error, match="did you mean 'foldBatchNorm'"):
        willow.optimize(BLOCK, "fold_batchnorm")


def test_assumes_nothing_of_open_sizes():
    model = model_of(
        """g (float[None,2] a, float[None,2] b) => (float[None,2] y) {
            sum = Add(a, b)
            sizes = Shape(sum)
            y = Expand(a, sizes)
        }"""
    )
    feeds = [{"a": normal(rows, 2), "b": normal(3, 2)} for rows in (1, 3)]
    assert "Expand" in ops_after(model, *feeds)
    assert ops_after(model, feeds[1], shapes={"a": (3, 2), "b": (3, 2)}) == ["Identity"]


@pytest.mark.parametrize(("opset", "ops"), [(19, ["Div", "Erf", "Add", "Mul", "Mul"]), (20, ["Gelu"])])
def test_keeps_to_the_models_opset(opset, ops):
    graph = """g (float[n] x) => (float[n] y) <float root = {1.4142135}, float one = {1}, float half = {0.5}> {
        a = Div(x, root)  b = Erf(a)  c = Add(b, one)  d = Mul(x, c)  y = Mul(d, half)
    }"""
    assert ops_after(model_of(graph, opset), {"x": normal(9)}) == ops


def test_rewrites_around_what_it_leaves_alone():
    model = model_of(
        """g (float[n,5] x, bool flag) => (float[n,4] y) {
            sums = CumSum(x, axis)
            raw = Gemm<transB = 1>(sums, matrix)
            normed = BatchNormalization(raw, gain, bias, mean, variance)
            same = Identity(normed)
            y = If(flag) <then_branch = a () => (float[n,4] t) { t = Neg(same) },
                          else_branch = b () => (float[n,4] e) { e = Abs(same) }>
        }""",
        axis=np.array(1),
        matrix=(4, 5),
        **NORM,
    )
    assert ops_after(model, {"x": normal(3, 5), "flag": np.array(True)}) == ["CumSum", "Gemm", "Identity", "If"]


def test_external_data_is_read_in(tmp_path):
    onnx.save(
        onnx.load_from_string(BLOCK.SerializeToString()),
        tmp_path / "m.onnx",
        save_as_external_data=True,
        size_threshold=0,
    )
    assert willow.optimize(tmp_path / "m.onnx").serialize() == willow.optimize(BLOCK).serialize()


def test_external_data_of_functions_and_sparse_tensors_is_read_in(tmp_path):
    def external(name, values):
        tensor = onnx.numpy_helper.from_array(values, name)
        (tmp_path / name).write_bytes(tensor.raw_data)
        onnx.external_data_helper.set_external_data(tensor, name)
        tensor.ClearField("raw_data")
        return tensor

    model = model_of(
        """g (float[2] x) => (float[2] y) { shifted = my.Shift(x)  y = Add(shifted, sparse) }
        <domain: "my", opset_import: ["": 17]> Shift (a) => (b) { c = Constant<value = float {0}>()  b = Add(a, c) }"""
    )
    model.functions[0].node[0].attribute[0].t.CopyFrom(external("shift", np.float32([1, 2])))
    sparse = onnx.helper.make_sparse_tensor(external("sparse", np.float32([5])), external("at", np.int64([1])), [2])
    model.graph.sparse_initializer.append(sparse)
    (path := tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    for content in (willow.Model(path).serialize(), willow.Builder(path).getModelProto()):
        assert willow.compile(content).run({"x": np.float32([10, 20])})["y"].tolist() == [11, 27]


class TestEditing:
    def test_a_replacement_takes_dead_nodes_and_weights_along(self):
        model = willow.Model(BLOCK)
        relu = model.producer("y")
        assert model.readers("normed") == [relu]
        model.replace(relu, willow.Node("Mul", ["raw", model.add_constant("gain", np.float32(2))], ["y"]))
        assert [node.op for node in model.nodes] == ["Pad", "Conv", "Mul"]
        assert model.constant("gain") is None
        onnx.checker.check_model(model.serialize(), full_check=True)

    def test_attributes_of_every_kind_survive(self):
        attributes = (
            'i = 1, f = 0.5, s = "é", is = [1, 2], fs = [1.0, 2.5], ss = ["a"], t = float[1] {3}, g = b () => () {}'
        )
        source = model_of(f"g (float x) => (float y) {{ y = my.Op<{attributes}>(x) }}")
        model = willow.Model(source)
        (node,) = model.nodes
        assert [node.attributes[name] for name in ("i", "f", "s", "is", "fs", "ss", "t")] == [
            1,
            0.5,
            "é",
            [1, 2],
            [1, 2.5],
            ["a"],
            3,
        ]
        model.replace(node, replace(node, name="again"))
        before, after = (
            {each.name: each for each in proto.graph.node[0].attribute}
            for proto in (source, onnx.load_from_string(model.serialize()))
        )
        assert onnx.numpy_helper.to_array(after.pop("t").t) == onnx.numpy_helper.to_array(before.pop("t").t)
        assert after == before

    @pytest.mark.parametrize(
        ("outputs", "cause"),
        [(["other"], "'y' is needed"), (["y", "raw"], "'raw' is defined twice"), (["y", "x"], "'x' is defined twice")],
    )
    def test_a_bad_replacement_changes_nothing(self, outputs, cause):
        model = willow.Model(BLOCK)
        before = model.serialize()
        with pytest.raises(willow.Error, match=cause):
            model.replace(model.producer("y"), willow.Node("Split", ["normed"], outputs))
        assert model.serialize() == before
