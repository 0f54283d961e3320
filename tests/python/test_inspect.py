"""`willow inspect` and `willow bench`, and the calls behind them."""

import itertools
import json

import onnx
import pytest
from text_models import model_of

import willowrt as willow

MODEL = model_of(
    """g (float[n,3,8,8] x) => (float[] y, int64[] best) <int64[1] k = {2}> {
        [conv] a = Conv<pads = [1, 1, 1, 1]>(x, filters)
        [norm] b = BatchNormalization(a, c, c, c, c)
        [pool] p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b)
        f = Flatten(p)
        [dense] d = MatMul(f, matrix)
        [top] y, best = TopK(d, k)
    }""",
    filters=(4, 3, 3, 3),
    c=(4,),
    matrix=(64, 10),
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(MODEL, "model.onnx")


def test_the_json_is_the_engines_report(command):
    printed = json.loads(command("inspect", "model.onnx", "--shape", "x=5x3x8x8", "--json"))
    report = willow.compile("model.onnx", shapes={"x": (5, 3, 8, 8)}).report()
    assert printed | {"compile_seconds": 0} == report | {"compile_seconds": 0}
    assert report["inputs"] == [{"name": "x", "type": "float32", "shape": [None, 3, 8, 8]}]
    assert report["parameters"] == 1 + 108 + 4 + 640
    assert report["flops"] == 2 * 5 * (4 * 64 * 27 + 640)
    assert (report["ops"]["Conv"], len(report["ops"])) == (1, 6)
    assert {name for entry in report["unsupported"]["tile"] for name in entry["nodes"]} == {"top"}


def test_a_cache_hit_knows_as_much():
    first, second = (willow.compile("model.onnx", cache_dir="cache").report() for _ in range(2))
    assert second["cache"] == "hit"
    assert all(first[field] == second[field] for field in ("ops", "parameters", "flops", "unsupported", "memory"))


def test_live_buffers_of_the_plan_lie_apart(models):
    memory = willow.compile(models / "ultraface" / "model.onnx", disabled_passes=["updateInPlace"]).report()["memory"]
    assert len(memory["buffers"]) > 10
    assert max(each["offset"] + each["bytes"] for each in memory["buffers"]) <= memory["arena_bytes"]
    for a, b in itertools.combinations(sorted(memory["buffers"], key=lambda each: each["offset"]), 2):
        assert (
            a["offset"] + a["bytes"] <= b["offset"]
            or a["last_step"] < b["first_step"]
            or b["last_step"] < a["first_step"]
        )


def test_the_text(command):
    printed = command("inspect", "model.onnx", "--plan")
    for part in (
        "x: float32[?,3,8,8]",
        "Conv 1",
        "Parameters: 753",
        "15.1 kFLOP",
        "run on the host: ",
        "Written by",
    ):
        assert part in printed


def test_the_graph_after_a_pass(command):
    engine = willow.compile("model.onnx")
    assert ["BatchNorm(" in engine.graph_after(name) for name in ("import", "simplify", "foldBatchNorm", "all")] == [
        True,
        True,
        False,
        False,
    ]
    assert command("inspect", "model.onnx", "--after", "simplify") == engine.graph_after("simplify") + "\n"
    assert "did you mean 'simplify'?" in command("inspect", "model.onnx", "--after", "simplfy", status=1)


def test_names_cannot_steer_the_terminal(command):
    model = model_of("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    model.graph.output[0].name = model.graph.node[0].output[0] = model.graph.node[0].name = "\x1b[2Jé"
    onnx.save(model, "model.onnx")
    for name in ("inspect", "run", "profile", "compare"):
        assert "\\x1b[2Jé" in command(name, "model.onnx")


def test_a_model_that_cannot_run_is_still_described(command):
    onnx.save(model_of("g (float[1] x) => (float[1] y) { y = my.Op(x) }"), "model.onnx")
    assert "not supported: my.Op" in command("inspect", "model.onnx", status=1)


def test_a_benchmark(command):
    printed = json.loads(
        command("bench", "model.onnx", "--seconds", "0", "--callers", "2", "--shape", "x=4x3x8x8", "--json")
    )
    for figures in (printed, willow.benchmark("model.onnx", seconds=0, callers=2, shapes={"x": (4, 3, 8, 8)})):
        assert (figures["runs"], figures["inputs"], figures["startup"]["cache"]) == (10, {"x": [4, 3, 8, 8]}, "off")
        times = [figures["latency_seconds"][name] for name in ("min", "p50", "p90", "p99", "max")]
        assert sorted([0, *times])[1:] == times
        assert figures["memory"]["weight_bytes"] >= 4 * 640
    assert "runs a second" in command("bench", "model.onnx", "--seconds", "0")
    onnx.save(model_of("g () => (float[2] y) { y = Neg(c) }", c=(2,)), "constant.onnx")
    assert willow.benchmark("constant.onnx", seconds=0)["inputs"] == {}
