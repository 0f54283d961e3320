"""InferenceSession, used as a PopART program uses it. tests/session/popart_test.cpp covers the C++ interface."""

import json

import numpy as np
import onnx
import onnxruntime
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


@pytest.fixture(params=[None, {}, {"tilesPerIPU": 4}], ids=["cpu", "ipu2", "4_tiles"])
def created(request):
    """Makes sessions on each device in turn."""

    def create(model, flow, chips=1, **arguments):
        manager, options = popart.DeviceManager(), request.param
        chosen = (
            manager.createCpuDevice() if options is None else manager.createIpuModelDevice(options | {"numIPUs": chips})
        )
        with chosen as device:
            return popart.InferenceSession(fnModel=model, dataFlow=flow, deviceInfo=device, **arguments)

    return create


@pytest.fixture
def prepared(created):
    def prepare(model, flow, **arguments):
        session = created(model, flow, **arguments)
        session.prepareDevice()
        return session

    return prepare


def run(session, feed):
    anchors = session.initAnchorArrays()
    session.run(popart.PyStepIO(feed, anchors))
    return anchors


def report(session):
    return json.loads(session.getSummaryReport())


def fixed(name, shape):
    shapes = popart.InputShapeInfo()
    shapes.add(name, popart.TensorInfo("FLOAT", shape))
    return shapes


@pytest.mark.parametrize("replicas", [1, 2])
@pytest.mark.parametrize(
    ("return_type", "select"),
    [
        (("ALL",), lambda y: y),
        (("EveryN", 2), lambda y: y[1::2]),
        (("Final",), lambda y: y[-1]),
        (("Sum",), lambda y: y.sum(axis=0)),
    ],
)
def test_anchor_types(prepared, return_type, select, replicas):
    model, x, _, y = affine()
    options = popart.SessionOptions(enableReplicatedGraphs=True, replicatedGraphCount=replicas)
    session = prepared(
        model, popart.DataFlow(4, {y: popart.AnchorReturnType(*return_type)}), chips=replicas, userOptions=options
    )
    anchors = session.initAnchorArrays()
    data = counting(4, 2, 3) if replicas == 1 else counting(4, replicas, 2, 3)
    for _ in range(2):
        session.run(popart.PyStepIO({x: data}, anchors))
        np.testing.assert_array_equal(anchors[y], select((data + 1) * 2), strict=True)


def test_any_tensor_is_an_anchor_and_arrays_come_before_the_compile(created):
    model, x, shifted, _ = affine()
    flow = popart.DataFlow(1, [x, shifted, "one"])
    patterns = popart.Patterns(["PostNRepl"]).enableRuntimeAsserts(False)
    session = created(model, flow, patterns=patterns)
    anchors = session.initAnchorArrays()
    data = counting(3, 2).T
    with pytest.raises(popart.popart_exception, match="prepareDevice must be called before run"):
        session.run(popart.PyStepIO({x: data}, anchors))
    session.prepareDevice()
    session.weightsFromHost()
    session.run(popart.PyStepIO({x: data}, anchors))
    np.testing.assert_equal(anchors, {x: data, shifted: data + 1, "one": np.float32([1])})


def test_callbacks_come_once_for_each_tensor_and_batch(prepared):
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


def test_wrong_arrays_are_refused(prepared):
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


def test_input_shapes_are_fixed(prepared, tmp_path):
    model, x, _, y = affine([-1, 3])
    path = tmp_path / "model.onnx"
    path.write_bytes(model)
    flow = popart.DataFlow(1, [y])
    with pytest.raises(popart.Error, match="fix its shape with an InputShapeInfo"):
        prepared(path, flow)

    shapes = popart.InputShapeInfo()
    shapes.add(x, counting(5, 3))
    assert prepared(path, flow, inputShapeInfo=shapes).getInfo(y) == popart.TensorInfo("FLOAT", [5, 3])
    with pytest.raises(popart.Error, match=r"'x' is float32\[\?,3\], so its shape cannot be \[5,4\]"):
        prepared(path, flow, inputShapeInfo=fixed(x, [5, 4]))


def test_a_cache_hit_knows_inputs_weights_and_anchors(prepared, tmp_path):
    model, x, shifted, y = affine()
    progress = []
    options = popart.SessionOptions()
    options.enableEngineCaching = True
    options.cachePath = tmp_path
    options.compilationProgressLogger = lambda done, total: progress.append(done / total)
    path = tmp_path / "model.onnx"
    path.write_bytes(model)
    first, second = (prepared(path, popart.DataFlow(1, [y]), userOptions=options) for _ in range(2))
    path.unlink()

    assert [report(session)["cache"] for session in (first, second)] == ["miss", "hit"]
    assert first.getAllTensorIds() >= {x, "one", shifted, y}
    assert second.getAllTensorIds() == {x, "one", y}
    assert not second.hasInfo(shifted)
    assert second.getInfo("one") == popart.TensorInfo("FLOAT", [1])
    compiling, reading = progress[: progress.index(1) + 1], progress[progress.index(1) + 1 :]
    for shares in (compiling, reading):
        assert shares == sorted({0, *shares, 1})
    assert len(compiling) > 2


def test_the_environment_turns_caching_on(prepared, tmp_path, monkeypatch):
    model, _, _, y = affine()
    monkeypatch.setenv("WILLOW_CACHE_DIR", str(tmp_path))
    assert [report(prepared(model, popart.DataFlow(1, [y])))["cache"] for _ in range(2)] == ["miss", "hit"]


def test_an_executable_is_exported_and_loaded(created, tmp_path):
    model, x, _, y = affine([-1, 3])
    flow, file = popart.DataFlow(2, [y]), tmp_path / "new" / "model.willow"
    created(model, flow, inputShapeInfo=fixed(x, [5, 3])).compileAndExport(file)

    session = created(model, flow)
    session.loadExecutable(file)
    session.prepareDevice()
    data = counting(2, 5, 3)
    np.testing.assert_array_equal(run(session, {x: data})[y], (data + 1) * 2)
    assert session.getAllTensorIds() == {x, "one", y}
    assert report(session)["compiles"] == 0

    with pytest.raises(popart.Error, match=r"model.willow: the input 'x' is float32\[5,3\], and cannot be fixed as"):
        created(model, flow, inputShapeInfo=fixed(x, [4, 3])).loadExecutableFromFile(file)
    popart.compile(model, device=report(session)["device"]).save(file)
    with pytest.raises(popart.Error, match="a session needs fixed shapes"):
        session.loadExecutable(file)


def normalized_convolution(seed):
    """A model whose weights are folded and packed, or decide a shape; its output's id; and the weights."""
    random = np.random.default_rng(seed)
    weights = {"w": random.integers(-3, 4, (4, 2, 3, 3)).astype(np.float32)}
    weights |= {name: random.integers(1, 4, 4).astype(np.float32) for name in ("scale", "bias", "mean")}
    weights |= {"variance": np.float32(4 ** random.integers(0, 3, 4)), "shape": np.int64([2, -1])}
    builder = popart.Builder()
    x = builder.addInputTensor("FLOAT", [1, 2, 3, 4], "x")
    w, *statistics, shape = (builder.addInitializedInputTensor(value, name) for name, value in weights.items())
    (normal,) = builder.aiOnnx.batchnormalization([builder.aiOnnx.conv([x, w]), *statistics], 1, epsilon=0.0)
    y = builder.aiOnnx.reshape([normal, shape])
    builder.addOutputTensor(y)
    return builder, y, weights


def assert_computes(session, model):
    feed = {"x": counting(1, 2, 3, 4)}
    (result,) = run(session, feed).values()
    np.testing.assert_array_equal(result, onnxruntime.InferenceSession(model).run(None, feed)[0])


def test_weights_change_with_no_recompile(prepared):
    (first, y, old), (second, _, new) = normalized_convolution(1), normalized_convolution(2)
    first, second = first.getModelProto(), second.getModelProto()
    session = prepared(first, popart.DataFlow(1, [y]), userOptions=popart.SessionOptions(constantWeights=False))
    session.writeWeights(popart.PyWeightsIO(new))
    assert_computes(session, first)
    session.weightsFromHost()
    assert_computes(session, second)

    session.writeWeights(popart.PyWeightsIO(old))
    session.weightsToHost()
    read = {name: np.zeros_like(value) for name, value in new.items()}
    session.readWeights(popart.PyWeightsIO(read))
    np.testing.assert_equal(read, new)
    session.resetHostWeights(first)
    session.weightsFromHost()
    assert_computes(session, first)
    assert report(session)["compiles"] == 1

    with pytest.raises(popart.Error, match="weight 'w'"):
        session.readWeights(popart.PyWeightsIO({"w": read["w"].T}))
    session.writeWeights(popart.PyWeightsIO(new | {"shape": np.int64([4, -1])}))
    with pytest.raises(popart.Error, match="'shape'"):
        session.weightsFromHost()
    assert_computes(session, first)


def test_a_model_is_written_with_its_weights_after_its_files_have_gone(prepared, tmp_path):
    (first, y, _), (second, _, new) = normalized_convolution(1), normalized_convolution(2)
    source, data, written = (tmp_path / name for name in ("source.onnx", "source.bin", "written.onnx"))
    first.saveInitializersExternally(["w", "mean", "bias"], data)
    first.saveModelProto(source)
    session = prepared(source, popart.DataFlow(1, [y]), userOptions=popart.SessionOptions(constantWeights=False))
    source.unlink()
    data.unlink()
    session.writeWeights(popart.PyWeightsIO(new))
    session.weightsFromHost()
    session.modelToHost(written)

    onnx.checker.check_model(written, full_check=True)
    assert (tmp_path / "written.onnx.data").read_bytes() == b"".join(new[id].tobytes() for id in ("w", "bias", "mean"))
    assert popart.Builder(written).getModelProto() == second.getModelProto()
    assert_computes(session, written)


@pytest.mark.parametrize(
    ("patterns", "rewrites"),
    [
        (popart.Patterns(popart.PatternsLevel.NoPatterns), False),
        (popart.Patterns(popart.PatternsLevel.Minimal), False),
        (popart.Patterns(popart.PatternsLevel.Default).enablePattern("recognizeActivations", False), False),
        (popart.Patterns.create(["OpToIdentity", "recognizeActivations"]), True),
        (popart.Patterns(popart.PatternsLevel.All).enableInPlace(False), True),
    ],
)
def test_patterns_choose_the_cpus_passes(patterns, rewrites):
    builder = popart.Builder()
    x = builder.addInputTensor("FLOAT", [2])
    y = builder.aiOnnx.mul([x, builder.aiOnnx.sigmoid([x])])
    patterns.enablePattern("fuseElementwise", False)
    cpu = popart.DeviceManager().createCpuDevice()
    session = popart.InferenceSession(builder.getModelProto(), popart.DataFlow(1, [y]), cpu, patterns=patterns)
    session.prepareDevice()
    assert len(report(session)["steps"]) == (1 if rewrites else 2)
    np.testing.assert_array_equal(run(session, {x: np.float32([0, 64])})[y], [0, 64])


@pytest.mark.parametrize("mode", ["Off", "Manual", "Auto"])
def test_a_model_runs_under_any_placement(created, mode):
    model, x, _, y = affine()
    options = popart.SessionOptions(virtualGraphMode=getattr(popart.VirtualGraphMode, mode), enablePipelining=True)
    session = created(model, popart.DataFlow(1, [y]), chips=2, userOptions=options)
    session.prepareDevice(loadEngine=False)
    np.testing.assert_array_equal(run(session, {x: counting(2, 3)})[y], (counting(2, 3) + 1) * 2)


def test_a_seed_repeats_the_random_ops(prepared):
    builder = popart.Builder()
    x = builder.addInputTensor(popart.TensorInfo("FLOAT", [8]), "x")
    y = builder.aiOnnx.add([x, builder.aiOnnx.randomuniformlike([x])])
    seeded, other = (prepared(builder.getModelProto(), popart.DataFlow(2, [y])) for _ in range(2))

    def batches(session, seed=None):
        if seed is not None:
            session.setRandomSeed(seed)
        return [tuple(batch) for _ in range(2) for batch in run(session, {x: np.zeros((2, 8), np.float32)})[y]]

    first = batches(seeded, 2**64 - 1)
    assert len({*first, *batches(other), *batches(seeded, 7)}) == 12
    assert batches(seeded, 2**64 - 1) == batches(other, 2**64 - 1) == first


def test_cycles_are_counted(prepared):
    model, x, _, y = affine()
    options = popart.SessionOptions(instrumentWithHardwareCycleCounter=True)
    session = prepared(model, popart.DataFlow(100, [y]), userOptions=options)
    with pytest.raises(popart.Error, match="run must be called before getCycleCount"):
        session.getCycleCount()
    data = counting(100, 2, 3)
    np.testing.assert_array_equal(run(session, {x: data})[y], (data + 1) * 2)
    assert session.getCycleCount() >= 100


def test_there_is_no_accelerator_hardware():
    manager = popart.DeviceManager()
    assert isinstance(manager.createCpuDevice(), popart.DeviceInfo)
    assert manager.enumerateDevices() == []
    assert manager.tryAcquireAvailableDevice(2) is None
    assert manager.tryAcquireDeviceById(0) is None
    for acquire in (manager.acquireAvailableDevice, lambda: manager.acquireDeviceById(0)):
        with pytest.raises(popart.Error, match="no target for accelerator hardware"):
            acquire()


def test_options_are_checked_and_those_for_poplar_warn(prepared, capfd):
    model, _, _, y = affine()
    options = popart.SessionOptions()
    options.engineOptions["debug.instrument"] = "true"
    options.reportOptions = options.convolutionOptions = {"key": "value"}
    options.enableOutlining = False
    prepared(model, popart.DataFlow(1, [y]), userOptions=options)
    log = capfd.readouterr().err
    for name in ("engineOptions", "reportOptions", "convolutionOptions", "enableOutlining"):
        assert f"{name} tunes Poplar, and has no effect" in log
    options.threads = "many"
    with pytest.raises(popart.Error, match="threads cannot be 'many'"):
        prepared(model, popart.DataFlow(1, [y]), userOptions=options)


def test_an_anchor_whose_size_depends_on_data(prepared):
    builder = popart.Builder(opsets={"ai.onnx": 13})
    x, axes = builder.addInputTensor("FLOAT", [2, 2]), builder.addInputTensor("INT64", [1])
    negated = builder.aiOnnx.neg([x])
    sums = builder.aiOnnx.reducesum([negated, axes])
    session = prepared(builder.getModelProto(), popart.DataFlow(2, [sums]))
    feed = {x: -counting(2, 2, 2), axes: np.int64([0, 1])}
    assert session.getAllTensorIds() == {x, axes, negated, sums}
    result = np.zeros((2, 2), np.float32)
    session.run(popart.PyStepIO(feed, {sums: result}))
    np.testing.assert_array_equal(result, [[2, 4], [9, 13]])
    with pytest.raises(popart.Error, match="holds 2 elements, and must hold 4"):
        session.run(popart.PyStepIO(feed, {sums: result[0]}))


def test_a_real_model_gives_what_an_engine_gives(prepared, models):
    path = models / "mnist" / "model.onnx"
    engine = popart.compile(path)
    (image,), (scores,) = engine.inputs, engine.outputs
    images = counting(3, *image.shape) % 7
    session = prepared(str(path), popart.DataFlow(3, [scores.name]))
    engine = popart.compile(path, device=report(session)["device"])
    anchors = session.initAnchorArrays()
    session.run(popart.PyStepIO({image.name: images}, anchors))
    np.testing.assert_array_equal(anchors[scores.name], [engine.run({image.name: one})[scores.name] for one in images])
