"""Finding the first layer that diverges."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from text_models import model_of, normal

import willowrt as willow
from bench.model_data import stored_tensors

CHAIN = model_of(
    """g (float[2,8] x) => (float[] y) {
        [first] a = MatMul(x, w)  [bend] b = Relu(a)  [side] c = Tanh(a)  [join] d = Add(b, c)
        [second] e = MatMul(d, w)  [squash] f = Sigmoid(e)  [last] y = Neg(f)
    }""",
    w=(8, 8),
)
FEED = {"x": normal(2, 8)}


def turning(name, op):
    def rewrite(model):
        (node,) = (each for each in model.nodes if name in (each.name, *each.outputs))
        model.replace(node, replace(node, op=op))

    return rewrite


def first_divergence(model, feed, *rewrites):
    return willow.compare(
        willow.compile(model, rewrites=rewrites), willow.compile(model, "reference"), feed
    ).first_divergence


@pytest.mark.parametrize("name", ["bend", "side", "squash", "last"])
def test_names_the_layer_of_a_wrong_rewrite(name):
    assert first_divergence(CHAIN, FEED, turning(name, "Abs")).node == name


def test_names_the_earlier_of_two_and_sees_past_a_removed_tensor():
    def split_sum(model):
        parts = [willow.Node("MatMul", [name, "w"], [name + "w"]) for name in "bc"]
        model.replace(model.producer("e"), *parts, willow.Node("Add", ["bw", "cw"], ["e"]))

    assert first_divergence(CHAIN, FEED, split_sum) is None
    assert first_divergence(CHAIN, FEED, split_sum, turning("squash", "Abs"), turning("bend", "Abs")).node == "bend"


def test_in_a_real_model(models):
    path = models / "shufflenet-v2" / "model.onnx"
    name = [node.outputs[0] for node in willow.Model(path).nodes if node.op == "Relu"][20]
    found = first_divergence(path, stored_tensors(path.parent, "input"), turning(name, "Abs"))
    assert (found.tensor, found.op) == (name, "Relu")


def test_against_saved_values():
    saved = willow.compile(CHAIN, "reference", outputs=["y", "e", "b"]).run(FEED)
    assert willow.compare(willow.compile(CHAIN), saved, FEED).first_divergence is None
    result = willow.compare(willow.compile(CHAIN, rewrites=[turning("side", "Abs")]), saved, FEED)
    assert [each.tensor for each in result.compared] == ["b", "e", "y"]
    assert result.first_divergence.node == "second"


@pytest.mark.parametrize(
    ("saved", "error"), [([1, np.nan, np.inf], 0), ([2, np.nan, np.inf], 0.5), ([1, 0, np.inf], np.inf), ([1], np.inf)]
)
def test_special_values_must_match(saved, error):
    engine = willow.compile(model_of("g (float[3] x) => (float[3] y) { y = Abs(x) }"))
    assert willow.compare(engine, {"y": saved}, {"x": np.float32([1, np.nan, np.inf])}).compared[0].error == error


class TestCommand:
    @pytest.fixture(autouse=True)
    def files(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        onnx.save(CHAIN, "model.onnx")

    @pytest.mark.parametrize("options", ["", "--precision half --against cpu", "--device ipu2"])
    def test_agrees(self, command, options):
        assert "All agree within" in command("compare", "model.onnx", *options.split())

    def test_names_the_layer_of_a_wrong_rewrite(self, command, build_folder):
        printed = command(
            "compare", "model.onnx", "--extension", build_folder / "tests" / "libwrong_rewrite.so", status=3
        )
        assert "The first layer that diverges is 'side' (Tanh)" in printed

    def test_takes_what_run_saved(self, command):
        command("run", "model.onnx", "-o", "y", "-o", "c", "--save", "saved")
        assert "All agree" in command("compare", "model.onnx", "--expected", "saved")
        assert "'side'" in command("compare", "model.onnx", "--expected", "saved", "--seed", "1", status=3)

    def test_takes_onnx_test_data(self, command, models):
        data = models / "mnist" / "test_data_set_0"
        assert "All agree" in command(
            "compare", data.with_name("model.onnx"), "-i", data / "input_0.pb", "--expected", data
        )


def test_one_huge_element_hides_no_fault_in_the_others():
    engine = willow.compile(model_of("g (float[4] x) => (float[4] y) { y = Neg(x) }"))
    feed = {"x": np.float32([1e9, 1, 2, 3])}
    assert willow.compare(engine, {"y": np.float32([-1e9, -1, -2, -3])}, feed).first_divergence is None
    assert willow.compare(engine, {"y": np.float32([-1e9, -1, -2, 3])}, feed).first_divergence is not None
