"""InferenceSession, used as a PopART program uses it. tests/session/popart_test.cpp covers the C++ interface."""

import json

import numpy as np
import pytest

import willowrt as popart


def affine(shape=(2, 3)):
    """A model of y = (x + 1) * 2, and the ids of x, x + 1 and y. Whole numbers keep every result exact."""
    builder = popart.Builder()
    x = builder.addInputTensor(popart.TensorInfo("FLOAT", shape), "x")
    shifted = builder.aiOnnx.add([x, builder.addInitializedInputTensor(np.float32([1]), "one")])
    y = builder.aiGraphcore.scale([shifted], 2)
    builder.addOutputTensor(y)
    return builder.getModelProto(), x, shifted, y


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def prepared(model, flow, **arguments):
    with popart.DeviceManager().createCpuDevice() as device:
        session = popart.InferenceSession(fnModel=model, dataFlow=flow, deviceInfo=device, **arguments)
    session.prepareDevice()
    return session


@pytest.mark.parametrize("replicas", [1, 2])
@pytest.mark.parametrize(
    ("return_type", "select"),
    [
        (("ALL",), lambda y: y),
        (("EveryN", 2), lambda y: y[1::2]),
        (("final",), lambda y: y[-1]),
        (("Sum",), lambda y: y.sum(axis=0)),
    ],
)
def test_anchor_types(return_type, select, replicas):
    model, x, _, y = affine()
    options = popart.SessionOptions(enableReplicatedGraphs=True, replicatedGraphCount=replicas)
    session = prepared(model, popart.DataFlow(4, {y: popart.AnchorReturnType(*return_type)}), userOptions=options)
    anchors = session.initAnchorArrays()
    data = counting(4, 2, 3) if replicas == 1 else counting(4, replicas, 2, 3)
    for _ in range(2):
        session.run(popart.PyStepIO({x: data}, anchors))
        np.testing.assert_array_equal(anchors[y], select((data + 1) * 2), strict=True)


def test_any_tensor_is_an_anchor_and_arrays_come_before_the_compile():
    model, x, shifted, _ = affine()
    flow = popart.DataFlow(1, [x, shifted, "one"])
    patterns = popart.Patterns(["PostNRepl"]).enableRuntimeAsserts(False)
    session = popart.InferenceSession(model, flow, popart.DeviceManager().createCpuDevice(), patterns=patterns)
    anchors = session.initAnchorArrays()
    data = counting(3, 2).T
    with pytest.raises(popart.popart_exception, match="prepareDevice must be called before run"):
        session.run(popart.PyStepIO({x: data}, anchors))
    session.prepareDevice()
    session.weightsFromHost()
    session.run(popart.PyStepIO({x: data}, anchors))
    np.testing.assert_equal(anchors, {x: data, shifted: data + 1, "one": np.float32([1])})


def test_callbacks_come_once_for_each_tensor_and_batch():
    model, x, _, y = affine()
    session = prepared(model, popart.DataFlow(3, [y]))
    data, result = counting(3, 2, 3), session.initAnchorArrays()[y]
    inputs, outputs, completed = iter(data), iter(result), []
    stepio = popart.PyStepIOCallback(
        lambda _id, _prefetch: next(inputs).copy(), completed.append, lambda _id: next(outputs), completed.append
    )
    session.run(stepio)
    np.testing.assert_array_equal(result, (data + 1) * 2)
    assert completed == [x, y] * 3

    with pytest.raises(StopIteration):
        session.run(stepio)
    stepio.input_callback = lambda *_: session.run(stepio)
    with pytest.raises(popart.Error, match="cannot run the session that called it"):
        session.run(stepio)
    session.run(popart.PyStepIO({x: -data}, {y: result}))
    np.testing.assert_array_equal(result, (1 - data) * 2)


def test_wrong_arrays_are_refused():
    model, x, _, y = affine()
    session = prepared(model, popart.DataFlow(2, [y]), name="affine")
    good = counting(2, 2, 3)
    for inputs, outputs, message in [
        ({}, {y: good.copy()}, "session 'affine': input 'x': the PyStepIO has no array"),
        ({x: good[0]}, {y: good.copy()}, "holds 6 elements, and must hold 12"),
        ({x: good.astype(np.float64)}, {y: good.copy()}, "holds float32, but the buffer holds float64"),
        ({x: good}, {y: good.copy().T}, "anchor 'Scale:0'"),
    ]:
        with pytest.raises(popart.Error, match=message):
            session.run(popart.PyStepIO(inputs, outputs))


def test_input_shapes_are_fixed(tmp_path):
    model, x, _, y = affine([-1, 3])
    path = tmp_path / "model.onnx"
    path.write_bytes(model)
    flow = popart.DataFlow(1, [y])
    with pytest.raises(popart.Error, match="fix its shape with an InputShapeInfo"):
        prepared(path, flow)

    shapes = popart.InputShapeInfo()
    shapes.add(x, counting(5, 3))
    assert prepared(path, flow, inputShapeInfo=shapes).getInfo(y) == popart.TensorInfo("FLOAT", [5, 3])
    shapes.add(x, popart.TensorInfo("FLOAT", [5, 4]))
    with pytest.raises(popart.Error, match="cannot be fixed as"):
        prepared(path, flow, inputShapeInfo=shapes)


def test_a_cache_hit_knows_inputs_weights_and_anchors(tmp_path):
    model, x, shifted, y = affine()
    progress = []
    options = popart.SessionOptions()
    options.enableEngineCaching = True
    options.cachePath = tmp_path
    options.compilationProgressLogger = lambda done, total: progress.append(done / total)
    first, second = (prepared(model, popart.DataFlow(1, [y]), userOptions=options) for _ in range(2))

    assert [json.loads(session.getSummaryReport())["cache"] for session in (first, second)] == ["miss", "hit"]
    assert first.getAllTensorIds() >= {x, "one", shifted, y}
    assert second.getAllTensorIds() == {x, "one", y}
    assert not second.hasInfo(shifted)
    assert progress == [0, 1, 0, 1]


def test_options_are_checked_and_those_for_poplar_warn(capfd):
    model, _, _, y = affine()
    options = popart.SessionOptions()
    options.engineOptions["debug.instrument"] = "true"
    prepared(model, popart.DataFlow(1, [y]), userOptions=options)
    assert "engineOptions tunes Poplar, and has no effect" in capfd.readouterr().err
    options.threads = "many"
    with pytest.raises(popart.Error, match="threads cannot be 'many'"):
        prepared(model, popart.DataFlow(1, [y]), userOptions=options)


def test_an_anchor_whose_size_depends_on_data():
    builder = popart.Builder(opsets={"ai.onnx": 13})
    x, axes = builder.addInputTensor("FLOAT", [2, 2]), builder.addInputTensor("INT64", [1])
    sums = builder.aiOnnx.reducesum([x, axes])
    session = prepared(builder.getModelProto(), popart.DataFlow(2, [sums]))
    feed = {x: counting(2, 2, 2), axes: np.int64([0, 1])}
    result = np.zeros((2, 2), np.float32)
    session.run(popart.PyStepIO(feed, {sums: result}))
    np.testing.assert_array_equal(result, [[2, 4], [9, 13]])
    with pytest.raises(popart.Error, match="holds 2 elements, and must hold 4"):
        session.run(popart.PyStepIO(feed, {sums: result[0]}))


def test_a_real_model_gives_what_an_engine_gives(models):
    path = models / "mnist" / "model.onnx"
    engine = popart.compile(path)
    (image,), (scores,) = engine.inputs, engine.outputs
    images = counting(3, *image.shape) % 7
    session = prepared(str(path), popart.DataFlow(3, [scores.name]))
    anchors = session.initAnchorArrays()
    session.run(popart.PyStepIO({image.name: images}, anchors))
    np.testing.assert_array_equal(anchors[scores.name], [engine.run({image.name: one})[scores.name] for one in images])
