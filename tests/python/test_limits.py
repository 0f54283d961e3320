"""Each limit of docs/limits.md, at its value and one past it."""

import io

import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image
from text_models import model_of

import willowrt as willow

X = np.float32([2])


def result_of(model, **feed):
    return willow.compile(model).run({"x": X} | feed)["y"].ravel().tolist()


def rank(count):
    model = model_of("g (float[1] x) => (float[] y) { y = Reshape(x, shape) }", shape=np.ones(count, np.int64))
    return result_of(model) == [2]


def nested_graphs(count):
    """Python's protobuf copies and parses nothing this deep, so each graph is built in its place."""
    model = model_of("g (float[1] x, bool c) => (float[1] y) {}")
    graph = model.graph
    for level in range(count - 1):
        node = graph.node.add(op_type="If", input=["c"], output=[graph.output[0].name])
        graph, other = (node.attribute.add(name=f"{side}_branch", type="GRAPH").g for side in ("then", "else"))
        graph.output.add(name=f"then{level}")
        other.node.add(op_type="Identity", input=["x"], output=[other.output.add(name=f"else{level}").name])
    graph.node.add(op_type="Neg", input=["x"], output=[graph.output[0].name])
    return result_of(model, c=np.array(True)) == [-2]


def with_functions(model, bodies):
    """The function `F<n>` is a chain of the ops of that body."""
    for index, ops in enumerate(bodies):
        nodes = [
            helper.make_node(op, [f"v{at}"], [f"v{at + 1}"], domain="my" if op[0] == "F" else "")
            for at, op in enumerate(ops)
        ]
        function = helper.make_function("my", f"F{index}", ["v0"], [f"v{len(ops)}"], nodes, model.opset_import)
        model.functions.append(function)
    return model


def nested_functions(count):
    model = model_of(f"g (float[1] x) => (float[1] y) {{ y = my.F{count - 1}(x) }}")
    return result_of(with_functions(model, [["Neg"], *([f"F{index}"] for index in range(count - 1))])) == [-2]


def nodes(count):
    calls, rest = divmod(count - 2, 1024)
    model = model_of("g (float[1] x) => (float[1] y) { y = my.F1(x) }")
    return result_of(with_functions(model, [["Identity"] * 1023, ["F0"] * calls + ["Identity"] * rest + ["Neg"]])) == [
        -2
    ]


def chunks(count):
    model = model_of(
        f"g (float[{count}] x) => (float[] y) {{ s = SplitToSequence(x, one)  y = SequenceAt(s, at) }}",
        one=np.array(1),
        at=np.array(-1),
    )
    return result_of(model, x=np.arange(count, dtype=np.float32)) == [count - 1]


def elements(count):
    text = "g (float[1] x) => (int64[1] y) { filled = Expand(x, shape)  y = Shape(filled) }"
    return result_of(model_of(text, shape=np.int64([count]))) == [count]


def stride(step):
    model = model_of(f"g (float[1,1,1] x) => (float[] y) {{ y = MaxPool<kernel_shape = [1], strides = [{step}]>(x) }}")
    return result_of(model, x=X.reshape(1, 1, 1)) == [2]


def volume(length):
    model = model_of(f"g (float[1,1,1,1,{length}] x) => (float[] y) {{ y = Conv(x, w) }}", w=X.reshape([1] * 5))
    return (willow.compile(model).run({"x": np.ones((1, 1, 1, 1, length), np.float32)})["y"] == 2).all()


def description(length):
    device = '{"base": "ipu2", "tiles": 4}'.ljust(length)
    return willow.compile(model_of("g (float[1] x) => (float[1] y) { y = Neg(x) }"), device).run({"x": X})["y"] == -2


def threads(count):
    engine = willow.compile(model_of("g (float[1] x) => (float[1] y) { y = Neg(x) }"), threads=count)
    return engine.run({"x": X})["y"] == -2


def pixels(count):
    Image.new("1", (16384, -(-count // 16384))).save(file := io.BytesIO(), "PNG", compress_level=1)
    return willow.read_picture(file.getvalue()).shape[:2] == (16384, 16384)


@pytest.mark.parametrize(
    ("works", "limit"),
    [
        (rank, 64),
        (nested_graphs, 64),
        (nested_functions, 100),
        (nodes, 2**20),
        (chunks, 4096),
        (elements, 2**40),
        (stride, 2**24),
        (volume, 2**24),
        (description, 2**14),
        (threads, 1024),
        pytest.param(pixels, 2**28, marks=pytest.mark.full),
    ],
)
def test_on_both_sides(works, limit):
    assert works(limit)
    with pytest.raises(willow.Error, match=f"(more than|longer than|above|from 1 to) {limit}"):
        works(limit + 1)


@pytest.mark.parametrize(("count", "is_folded"), [(2**16, True), (2**16 + 1, False)])
def test_folding_that_grows_a_constant(count, is_folded):
    model = model_of("g () => (float[] y) { y = Tile(one, count) }", one=np.float32([1]), count=np.int64([count]))
    engine = willow.compile(model)
    assert engine.run({})["y"].sum() == count
    assert (engine.report()["memory"]["weight_bytes"] >= 4 * count) == is_folded


@pytest.mark.parametrize("opens", [willow.compile, willow.Builder])
@pytest.mark.parametrize(
    ("target", "is_allowed"),
    [
        ("hub/repository/snapshots/main/onnx/inner/data", True),
        ("hub/repository/blobs/data", True),
        ("hub/blobs/ab/data", True),
        ("hub/token", False),
        ("hub/repository/snapshots/main/onnx-private/data", False),
    ],
)
def test_where_a_link_to_external_data_may_lead(tmp_path, opens, target, is_allowed):
    folder = tmp_path / "hub/repository/snapshots/main/onnx"
    for each in (folder, (tmp_path / target).parent):
        each.mkdir(parents=True, exist_ok=True)
    model = model_of("g () => (float[1] y) { y = Neg(w) }", w=X)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="data", size_threshold=0)
    (folder / "data").symlink_to((folder / "data").rename(tmp_path / target))
    if is_allowed:
        opened = opens(folder / "model.onnx")
        engine = opened if opens is willow.compile else willow.compile(opened.getModelProto())
        assert engine.run({})["y"] == -X
    else:
        with pytest.raises(willow.Error, match=r"is a link to .* does not lie in the model's folder"):
            opens(folder / "model.onnx")


@pytest.mark.parametrize(("count", "is_folded"), [(2**10, True), (2**10 + 1, False)])
def test_folding_a_lookup(count, is_folded):
    model = model_of("g () => (float[] y) { y = Gather(table, at) }", table=(2, 2**10), at=np.zeros(count, np.int64))
    assert (willow.compile(model).report()["memory"]["weight_bytes"] >= 4 * 2**20) == is_folded


@pytest.mark.parametrize(("count", "is_folded"), [(2, True), (3, False)])
def test_folding_that_multiplies_a_large_constant(count, is_folded):
    model = model_of("g () => (float[] y) { y = Add(row, column) }", row=(2**17,), column=(count, 1))
    assert (willow.compile(model).report()["memory"]["weight_bytes"] >= 8 * 2**17) == is_folded
