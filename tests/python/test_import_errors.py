"""A bad model gets an error that names the place and the cause."""

import contextlib
import random

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_cases import floats, longs, model_of, one_node, parse

import willowrt as willow

X = floats(1, 4, 5, 6)


def run(model, **feed):
    return willow.compile(model, device="reference").run(feed)


def refusal(model, **feed):
    with pytest.raises(willow.Error) as caught:
        run(model, **feed)
    return str(caught.value)


@pytest.mark.parametrize(
    ("op", "opset", "constants", "attributes", "cause"),
    [
        ("Conv", 17, [floats(8, 3, 1, 1)], {}, "the weights expect 3 input channels, but 'x' is float32[1,4,5,6]"),
        ("Conv", 17, [floats(8, 4, 1, 1)], {"strides": [0, 1]}, "strides must be 2 numbers of at least 1"),
        ("Conv", 17, [floats(8, 4, 1, 1)], {"kernel_shape": [3, 3]}, "kernel_shape is [3,3]"),
        ("Conv", 17, [floats(8, 4, 7, 7)], {}, "the window is larger than the padded input"),
        ("MaxPool", 17, [], {}, "the attribute 'kernel_shape' is missing"),
        ("Add", 17, [floats(5)], {}, "do not broadcast"),
        ("Add", 17, [longs(1)], {}, "one element type"),
        ("And", 17, [X], {}, "cannot be float32"),
        ("Relu", 17, [X], {}, "the op has 1 input, but the node has 2"),
        ("Relu", 5, [], {}, "before opset 6"),
        ("Gelu", 17, [], {}, "the op does not exist at this opset"),
        ("Upsample", 13, [floats(4)], {}, "removed in opset 10"),
        ("Squeeze", 13, [], {"axes": [0]}, "no attribute 'axes'"),
        ("Squeeze", 13, [longs(1)], {}, "axis 1 must have size 1"),
        ("Unsqueeze", 13, [longs(1, -5)], {}, "axis 1 is given twice"),
        ("Softmax", 13, [], {"axis": 4}, "axis 4 is out of range"),
        ("Softmax", 13, [], {"axis": 1.0}, "must be INT, but is FLOAT"),
        ("Reshape", 13, [longs(7, -1)], {}, "cannot take the shape [7,-1]"),
        ("Reshape", 13, [longs(-1, -1)], {}, "cannot take the shape [-1,-1]"),
        ("Reshape", 13, [None], {}, "'shape' cannot be left out"),
        ("Transpose", 13, [], {"perm": [0, 0, 1, 2]}, "not an order of the axes"),
        ("Expand", 13, [longs(2**40, 2**40, 1, 1, 1, 1)], {}, "more than 1099511627776 elements"),
        ("Slice", 13, [longs(0), longs(1), longs(0), longs(0)], {}, "a step cannot be zero"),
        ("Split", 13, [longs(3)], {}, "cannot be split"),
        ("Pad", 13, [longs(1, 1)], {}, "it needs 8 amounts"),
        ("Resize", 13, [], {}, "either scales or sizes"),
        ("Resize", 13, [None, np.full(4, np.nan, np.float32)], {}, "cannot be a scale"),
        ("Cast", 13, [], {"to": 99}, "99 is not one of ONNX's element types"),
        ("Cast", 13, [], {"to": TensorProto.COMPLEX64}, "complex64 is not supported"),
    ],
)
def test_a_bad_node(op, opset, constants, attributes, cause):
    message = refusal(one_node(op, opset, X, *constants, **attributes), x=X)
    assert f"node 'subject' ({op}, opset {opset}): " in message
    assert cause in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{ a = Add(x, y)  y = Neg(a) }", "cycle"),
        ("{ y = Add(x, ghost) }", "node 'Add:y' (Add): nothing defines its input 'ghost'"),
        ("{ a = Neg(x) }", "nothing defines the output 'y'"),
        ("{ y = Neg(x)  y = Abs(x) }", "'y' is defined twice"),
        ("<float[3] w = {1, 2}> { y = Add(x, w) }", "initializer 'w': float32[3] takes 12 bytes, but its data has 8"),
        ("<int64 i = {120}> { y = Gather(x, i) }", "the index 120 is out of range"),
        (
            "<int64[2] s = {10, 12}, int64[2] i = {0, 12}> { m = Reshape(x, s)  y = GatherND(m, i) }",
            "the index 12 is out of range",
        ),
        ("<int64[2] i = {0, 0}> { y = GatherND(x, i) }", "an index must have 1 to 1 coordinates"),
        ("<int64[1] i = {0}> { y = GatherND<batch_dims = 1>(x, i) }", "batch_dims is 1"),
        (
            '{ y = local.F(x) } <domain: "local", opset_import: ["local": 1]> F (a) => (b) { b = local.F(a) }',
            "calls itself",
        ),
    ],
)
def test_a_broken_graph(text, cause):
    assert cause in refusal(parse("g (float[120] x) => (float[] y) " + text), x=X.ravel())


def test_all_unsupported_ops_are_listed_first():
    model = parse("""g (bool c, float[120] x) => (float[] y) {
          bad = Add(x, c)  a = unused.First(x)  b = local.F(a)  image = Sharpen(x)
          y = If(c) <then_branch = t () => (float[] r) { r = unused.Second(b) },
                     else_branch = e () => (float[] r) { r = unused.First(b) }> }
        <domain: "local", opset_import: ["unused": 3]> F (a) => (b) { [deep] b = unused.Third(a) }""")
    assert refusal(model, c=np.array(True), x=X.ravel()).endswith(
        "these ops are not supported: Sharpen (opset 21, node 'Sharpen:image'); "
        "unused.First (opset 3, node 'First:a', and 1 more); unused.Second (opset 3, node 'Second:r'); "
        "unused.Third (opset 3, node 'deep')"
    )


def test_an_opset_from_the_future():
    assert "opset 999" in refusal(one_node("Relu", 999, X), x=X)


def test_a_mislabelled_opset(models):
    with pytest.raises(willow.Error, match=r"model\.onnx: node 'Pad:63' \(Pad, opset 18\)"):
        willow.compile(models / "mislabelled-opset/model.onnx")


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "../outside"}, "does not lie in the model's folder"),
        ({"location": "sub/../../outside"}, "does not lie in the model's folder"),
        ({"location": "{root}/outside"}, "does not lie in the model's folder"),
        ({"location": "absent"}, "absent: cannot open"),
        ({"location": "inside", "offset": "12"}, "takes 8 bytes, but its data has 4"),
        ({"location": "inside", "offset": "12", "length": "8"}, "does not lie within the 16 bytes"),
        ({"location": "inside", "offset": "-4"}, "does not lie within the 16 bytes"),
        ({"location": "inside", "length": "many"}, "must be an integer"),
    ],
)
def test_bad_external_data(tmp_path, entries, cause):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2], data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value.format(root=tmp_path))
    model = model_of([], [], ["w"], [tensor]).SerializeToString()
    (tmp_path / "model").mkdir()
    (tmp_path / "model/model.onnx").write_bytes(model)
    for path in ["outside", "model/inside"]:
        (tmp_path / path).write_bytes(bytes(16))
    assert cause in refusal(tmp_path / "model/model.onnx")


def test_external_data_needs_a_path(tmp_path, monkeypatch):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="data")
    (tmp_path / "data").write_bytes(bytes(8))
    monkeypatch.chdir(tmp_path)
    assert "must be given by its path" in refusal(model_of([], [], ["w"], [tensor]))


def test_a_sparse_index_out_of_range():
    values, indices = numpy_helper.from_array(floats(1), "w"), numpy_helper.from_array(longs(6))
    model = model_of([], [], ["w"])
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 3]))
    assert "the sparse index 6 lies outside float32[2,3]" in refusal(model)


def test_damaged_bytes_run_or_raise():
    whole = parse("""g (float[1,4,5,6] x) => (float[] y) <float[1,4,1,1] w = {1,2,3,4}, int64[2] t = {0,-1}> {
        c = Conv<pads = [1,0,1,0], strides = [2,1]>(x, w)  p = MaxPool<kernel_shape = [2,2]>(c)
        r = Reshape(p, t)  y = Softmax<axis = 1>(r) }""").SerializeToString()
    assert run(whole, x=X)["y"].shape == (1, 15)
    for length in range(whole.index(b"Softmax")):
        refusal(whole[:length], x=X)
    generator = random.Random(1)
    for _ in range(2000):
        damaged = bytearray(whole)
        damaged[generator.randrange(len(whole))] = generator.randrange(128)
        with contextlib.suppress(willow.Error):
            run(bytes(damaged), x=X)
