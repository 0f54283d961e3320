"""What the Builder writes, judged by ONNX's checker, ONNX Runtime and NumPy."""

import inspect
import subprocess
import sys

import numpy as np
import onnx
import onnx.reference
import onnxruntime
import pytest

import willowrt as willow

OPSETS = range(6, onnx.defs.onnx_opset_version() + 1)
# ONNX Runtime has no kernels for opset 6's arithmetic.
RUNNABLE_OPSETS = OPSETS[1:]
# A few dozen float32 roundings, of 6e-8 each, on values near 1.
TOLERANCE = {"rtol": 1e-5, "atol": 1e-5}


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def builder_for(opset):
    return willow.Builder(opsets={"ai.onnx": opset})


def checked(builder, outputs):
    for output in outputs:
        builder.addOutputTensor(output)
    model = onnx.load_from_string(builder.getModelProto())
    onnx.checker.check_model(model, full_check=True)
    return model


def run(builder, outputs, feed):
    """Also checks that the shapes that the Builder knows are the real ones."""
    results = onnxruntime.InferenceSession(checked(builder, outputs).SerializeToString()).run(outputs, feed)
    for output, result in zip(outputs, results, strict=True):
        assert all(
            known in (-1, size) for known, size in zip(builder.getTensorShape(output), result.shape, strict=True)
        )
    return results


@pytest.mark.parametrize("opset", OPSETS)
def test_a_network_in_every_opset(opset):
    builder = builder_for(opset)
    ops = builder.aiOnnx
    x, w, dense = random(2, 3, 4, 4), random(5, 3, 1, 1), random(20, 3)
    y = ops.conv([builder.addInputTensor(x, "x"), builder.addInitializedInputTensor(w)], debugContext="layer")
    y = ops.averagepool([ops.relu([y], "layer")], kernel_shape=[2, 2], strides=(2, 2))
    y = ops.matmul([builder.reshape_const(ops, [y], [2, -1]), ops.constant(dense, "dense")])
    model = checked(builder, [y])

    pooled = np.maximum(np.einsum("nchw,oc->nohw", x, w[:, :, 0, 0]), 0).reshape(2, 5, 2, 2, 2, 2).mean(axis=(3, 5))
    if opset in RUNNABLE_OPSETS:
        (result,) = run(builder, [y], {"x": x})
    else:
        (result,) = onnx.reference.ReferenceEvaluator(model).run(None, {"x": x})
    np.testing.assert_allclose(result, pooled.reshape(2, -1) @ dense, **TOLERANCE)
    assert [(entry.domain, entry.version) for entry in model.opset_import] == [("", opset)]


@pytest.mark.parametrize(
    ("opset", "ir_version"), [(6, 3), (8, 3), (9, 4), (10, 5), (11, 6), (14, 7), (18, 8), (20, 9), (21, 10), (23, 11)]
)
def test_the_ir_version_is_the_lowest(opset, ir_version):
    assert onnx.load_from_string(builder_for(opset).getModelProto()).ir_version == ir_version


@pytest.mark.parametrize("opset", OPSETS)
def test_every_op_has_a_method_with_its_attributes(opset):
    ops = builder_for(opset).aiOnnx
    names = {s.name for s in onnx.defs.get_all_schemas_with_history() if not s.domain and s.since_version <= opset}
    for name in names - {"Constant"}:
        method = getattr(ops, name.lower(), None) or getattr(ops, f"logical_{name.lower()}")
        parameters = set(inspect.signature(method).parameters) - {"args", "num_outputs", "debugContext"}
        assert parameters == set(onnx.defs.get_schema(name, opset).attributes) - {"auto_pad", "num_outputs"}, name


def test_the_default_opset_is_10_until_an_op_fixes_another():
    builder = willow.Builder()
    assert builder.aiOnnx.version == 10
    x = builder.addInputTensor("FLOAT", [2])
    builder.aiOnnxOpset11.relu([x])
    assert builder.aiOnnx.version == 11
    with pytest.raises(willow.Error, match="in opset 11"):
        builder.aiOnnxOpset9.relu([x])
    with pytest.raises(willow.Error, match="no opset 5"):
        builder_for(5)


def test_numpy_types_and_numbers_are_taken():
    builder = builder_for(18)
    ops = builder.aiOnnx
    x = random(4, 2)
    given = builder.addInputTensor(np.float32, np.array([4, 2]), "x")
    halves = ops.split([given], 2, axis=np.int32(0))
    outputs = [
        ops.leakyrelu([halves[0]], alpha=2),
        ops.cast([ops.reducemax([halves[1]], keepdims=False)], np.float64),
        ops.transpose([given], perm=np.array([1, 0])),
        ops.constantofshape([ops.constant(np.array([3]))], np.array([7], np.int32)),
        ops.constant(np.eye(3, dtype=np.float32), True),
        ops.identity([builder.addInitializedInputTensor(x.T)]),
    ]
    expected = [np.where(x[:2] < 0, 2 * x[:2], x[:2]), x[2:].max(), x.T, [7, 7, 7], np.eye(3), x.T]
    outputs[4] = ops.neg([ops.neg([outputs[4]])])  # ONNX Runtime would return the sparse tensor as it is.
    for result, wanted in zip(run(builder, outputs, {"x": x}), expected, strict=True):
        np.testing.assert_array_equal(result, wanted)
    assert builder.getTensorDataType(outputs[1]) == willow.DataType.DOUBLE
    assert willow.TensorInfo(x) == willow.TensorInfo("FLOAT", [4, 2])


@pytest.mark.parametrize("opset", [7, 8, 9, 11, 16, OPSETS[-1]])
def test_a_branch_inside_a_loop(opset):
    builder = builder_for(opset)
    x = builder.addInputTensor("FLOAT", [2], "x")
    flag = builder.addInputTensor("BOOL", [], "flag")
    body = builder.createSubgraphBuilder()
    body.addInputTensor("INT64", [])
    body.addOutputTensor(body.addInputTensor("BOOL", []))
    carried = body.addUntypedInputTensor()

    grow, keep = body.createSubgraphBuilder(), body.createSubgraphBuilder()
    grow.addInputTensorFromParentGraph(x)
    step = grow.reshape_const(grow.aiOnnx, [grow.addInitializedInputTensor(np.float32([[1], [2]]))], [2])
    grow.addOutputTensor(grow.aiOnnx.sum([carried, x, step]))
    keep.addOutputTensor(carried)
    body.addOutputTensor(body.aiOnnx.logical_if([flag], 1, keep, grow)[0])
    trips, go = builder.aiOnnx.constant(np.int64(3)), builder.aiOnnx.constant(np.True_)
    outputs = builder.aiOnnx.loop([trips, go, x], 1, body)

    feed = {"x": np.float32([10, 20])}
    assert builder.getTensorShape(outputs[0]) == [2]
    np.testing.assert_array_equal(run(builder, outputs, feed | {"flag": np.array(True)})[0], [43, 86])
    np.testing.assert_array_equal(run(builder, outputs, feed | {"flag": np.array(False)})[0], [10, 20])


def test_outputs_have_ranks_where_operands_come_at_run_time():
    builder = builder_for(13)
    ops = builder.aiOnnx
    feed = {"x": random(2, 1, 3, 4), "axes": np.int64([1]), "sizes": np.int64([1, 1])}
    x, axes, sizes = (builder.addInputTensor(array, name) for name, array in feed.items())
    outputs = [ops.squeeze([x, axes]), ops.unsqueeze([x, axes]), *ops.split([x, sizes], 2)]
    outputs += [ops.reducesum([x, axes], keepdims=keep) for keep in (0, 1)]
    outputs += [ops.meanvariancenormalization([x])]
    assert [result.ndim for result in run(builder, outputs, feed)] == [3, 5, 4, 4, 3, 4, 4]


def test_scan():
    builder = builder_for(11)
    body = builder.createSubgraphBuilder()
    total = body.aiOnnx.add([body.addUntypedInputTensor(), body.addUntypedInputTensor()])
    body.addOutputTensor(total)
    body.addOutputTensor(total)
    x = random(5, 2)
    start = builder.aiOnnx.constant(np.zeros(2, np.float32))
    last, totals = run(builder, builder.aiOnnx.scan([start, builder.addInputTensor(x, "x")], 2, body, 1), {"x": x})
    np.testing.assert_allclose(totals, x.cumsum(axis=0), **TOLERANCE)
    np.testing.assert_array_equal(last, totals[-1])


@pytest.mark.parametrize("fixed_first", [True, False])
@pytest.mark.parametrize("opset", RUNNABLE_OPSETS)
def test_graphcore_ops(opset, fixed_first):
    builder = builder_for(opset) if fixed_first else willow.Builder()
    ops = builder.aiGraphcore
    feed = {"x": random(2, 6, 5), "at": np.uint32([3, 1]), "block": random(2, 4, 2)}
    x, at, block = (builder.addInputTensor(array, name) for name, array in feed.items())
    scale, bias = random(6), random(6)[::-1]
    callee = builder.createSubgraphBuilder()
    callee.addOutputTensor(callee.aiGraphcore.scale([callee.addUntypedInputTensor()], 3))
    outputs = [
        ops.scale([x], 0.5),
        ops.gelu([x]),
        *ops.groupnormalization([x, *map(builder.addInitializedInputTensor, (scale, bias))], 3, 1e-3),
        ops.call(ops.call([x], 1, callee), 1, callee)[0],
        ops.dynamicslice([x, at], axes=[2, 1], sizes=[2, 4]),
        ops.dynamicupdate([x, at, block], axes=[2, 1], sizes=[2, 4]),
    ]
    builder.setOpset(opset)
    assert outputs[:3] == ["Scale:0/1", "Gelu:0", "GroupNormalization:0"]

    x = feed["x"]
    groups = x.reshape(6, -1)
    mean, inverse = groups.mean(axis=1), 1 / np.sqrt(groups.var(axis=1) + 1e-3)
    normal = ((groups - mean[:, None]) * inverse[:, None]).reshape(x.shape) * scale[:, None] + bias[:, None]
    gelu = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    updated = x.copy()
    updated[:, 1:5, 3:5] = feed["block"]
    expected = [x / 2, gelu, normal, mean, inverse, x * 9, x[:, 1:5, 3:5], updated]
    for result, wanted in zip(run(builder, outputs, feed), expected, strict=True):
        np.testing.assert_allclose(result, wanted, **TOLERANCE)


def test_graphcore_ops_in_opset_6_broadcast_by_attribute():
    builder = builder_for(6)
    model = checked(builder, [builder.aiGraphcore.scale([builder.addInputTensor("FLOAT", [3])], 2)])
    assert onnx.helper.get_node_attr_value(model.graph.node[-1], "broadcast") == 1


def test_placement_is_metadata_on_every_node_of_an_op():
    builder = builder_for(8)
    x = builder.addInputTensor("FLOAT", [2, 2], "x")
    with builder.virtualGraph(1), builder.pipelineStage(2), builder.nameScope("block"):
        scaled = builder.aiGraphcore.scale([x], 2)
        with builder.virtualGraph(3):
            product = builder.aiOnnx.matmul([scaled, x])
    y = builder.aiOnnx.relu([product])
    builder.setAvailableMemoryProportion(product, 0.3)
    builder.setPartialsType(product, "HALF")
    builder.pipelineStage(y, 4)

    assert product == "block/MatMul:0"
    placed = {"willow.chip": "1", "willow.pipeline_stage": "2"}
    tuned = {"willow.chip": "3", "willow.available_memory_proportion": "0.3", "willow.partials_type": "half"}
    metadata = [{entry.key: entry.value for entry in node.metadata_props} for node in checked(builder, [y]).graph.node]
    assert metadata == [placed, placed, placed | tuned, {"willow.pipeline_stage": "4"}]
    np.testing.assert_array_equal(run(builder, [y], {"x": np.eye(2, dtype=np.float32)})[0], 2 * np.eye(2))
    with pytest.raises(willow.Error, match="no node of this graph makes 'x'"):
        builder.virtualGraph(x, 0)


def test_external_initializers(tmp_path):
    builder = builder_for(13)
    weights = [random(64, 64), random(64)]
    ids = [builder.addInitializedInputTensor(array) for array in weights]
    builder.addOutputTensor(builder.aiOnnx.add(ids))
    for initializer in ids:
        builder.saveInitializersExternally([initializer], tmp_path / "weights.bin")
    path = tmp_path / "model.onnx"
    builder.saveModelProto(path)

    assert (tmp_path / "weights.bin").read_bytes() == b"".join(array.tobytes() for array in weights)
    assert path.stat().st_size < weights[0].nbytes
    onnx.checker.check_model(path, full_check=True)
    np.testing.assert_array_equal(onnxruntime.InferenceSession(path).run(None, {})[0], sum(weights))
    assert willow.Builder(path).getModelProto() == builder.getModelProto()

    with pytest.raises(willow.Error, match="already saved"):
        builder.saveInitializersExternally(ids, tmp_path / "again.bin")
    with pytest.raises(willow.Error, match="does not lie in the model's folder"):
        builder.saveModelProto(tmp_path / "below" / "model.onnx")
    with pytest.raises(willow.Error, match="given by its path"):
        willow.Builder(path.read_bytes())
    (tmp_path / "weights.bin").write_bytes(b"short")
    with pytest.raises(willow.Error, match="does not hold the 16384 bytes"):
        willow.Builder(path)


def test_scopes_and_queries():
    builder = builder_for(13)
    builder.pushNameScope("a")
    assert builder.getNameScope() == "a/"
    x = builder.addInputTensor("FLOAT", [1, 1, 2], "x")
    builder.popNameScope()
    w, r = (builder.addInitializedInputTensor(random(1, 1, size)) for size in (2, 1))
    y, state = builder.aiOnnx.rnn([x, w, r], 2, activation_alpha=[0.5], activations=["Elu"], clip=2, hidden_size=1)
    largest = builder.aiOnnx.reducemax([y], axes=[0, 1])
    both = builder.aiOnnx.logical_and([builder.aiOnnx.constant(np.True_)] * 2)

    assert (x, both) == ("a/x", "And:0")
    assert builder.getValueTensorIds() == [y, state, largest, "Constant:0", both]
    assert [builder.isInitializer(id) for id in (x, w)] == [False, True]
    assert [builder.nodeHasAttribute(name, {largest}) for name in ("axes", "clip")] == [True, False]
    assert builder.getFloatNodeAttribute("clip", {y}) == 2
    assert builder.getInt64NodeAttribute("hidden_size", {y}) == 1
    assert builder.getStringNodeAttribute("direction", {y}) == "forward"
    assert builder.getBoolNodeAttribute("keepdims", {largest})
    assert builder.getInt64VectorNodeAttribute("axes", {largest}) == [0, 1]
    assert builder.getFloatVectorNodeAttribute("activation_alpha", {y}) == [0.5]
    assert builder.getStringVectorNodeAttribute("activations", {y}) == ["Elu"]


def test_arguments_come_in_popart_order():
    builder = willow.Builder(modelProtoOrFilename=builder_for(6).getModelProto())
    x, w = builder.addInputTensor("FLOAT", [1, 4, 8, 8]), builder.addInitializedInputTensor(random(6, 2, 3, 3))
    dilations, group, kernel_shape, pads, strides = [], 2, [3, 3], [1, 1, 1, 1], [2, 2]
    y = builder.aiOnnxOpset6.conv([x, w], dilations, group, kernel_shape, pads, strides, "c")
    assert (x, w, builder.getTensorShape(y)) == ("input", "init_input", [1, 6, 4, 4])
    assert builder.getTensorShape(builder.aiOnnx.maxpool([builder.aiGraphcoreOpset1.gelu([y])], [2, 2])) == [1, 6, 3, 3]


def test_tensor_info_counts():
    info = willow.TensorInfo("FLOAT16", [2, 3])
    assert (info.shape(), info.rank(), info.dim(1), info.nelms(), info.nbytes()) == ([2, 3], 2, 3, 6, 12)
    assert info.dataType() == willow.DataType.FLOAT16
    assert willow.TensorInfo(willow.DataType.INT32, []).nbytes() == 4


def test_a_real_model_is_continued(models):
    path = next((models / "mnist").glob("*.onnx"))
    builder = willow.Builder(path)
    (scores,) = builder.getOutputTensorIds()
    (image,) = set(builder.getInputTensorIds()) - set(builder.getTrainableTensorIds())
    feed = {image: random(*builder.getTensorShape(image))}
    (best,) = run(builder, [builder.aiOnnx.argmax([scores], axis=1)], feed)
    assert best.item() == onnxruntime.InferenceSession(path).run(None, feed)[0].argmax()


def test_a_loaded_sparse_initializer_is_a_tensor():
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 17]> g (float[2] x) => (float[3,2] y) { y = Add(x, c) }'
    )
    values, indices = onnx.numpy_helper.from_array(np.float32([5]), "c"), onnx.numpy_helper.from_array(np.int64([1]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [3, 2]))
    builder = willow.Builder(model.SerializeToString())
    assert builder.getTensorShape("y") == builder.getTensorShape(builder.aiOnnx.neg(["c"])) == [3, 2]


def test_onnx_is_not_imported():
    program = "import sys, willowrt; willowrt.Builder().aiOnnx.constant(1); sys.exit('onnx' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda ops, x, zero: ops.splittosequence([x, zero]),
        lambda ops, x, _: ops.attention([x, x, x], 1, q_num_heads=1, kv_num_heads=0),
    ],
)
def test_what_onnx_would_divide_by_is_checked(call):
    builder = willow.Builder(opsets={"ai.onnx": 23})
    x, zero = builder.addInputTensor("FLOAT", [2, 2, 2]), builder.addInitializedInputTensor(np.array(0))
    with pytest.raises(willow.Error, match="must be positive"):
        call(builder.aiOnnx, x, zero)
