"""The ops of the domain com.microsoft, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx_cases import assert_agrees, assert_matches_onnxruntime, declare, floats, longs, model_of
from oracle import oracle

import willowrt as willow
from bench.model_data import QUANTIZED_TOLERANCE, disagreement

SCALE, ZERO = np.float32(0.043), np.uint8(120)
OUTPUT = [np.float32(0.0617), np.uint8(101)]


def ints(*values):
    return np.array(values, np.int32)


def octets(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def small(*shape):
    """Weights whose products stay clear of the saturation in ONNX Runtime's kernels for AVX2."""
    return (octets(*shape) // 2 - 64).view(np.int8)


def others(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def contrib(op, *operands, outputs="y", fed=(0,), **attributes):
    """A model of one node, and its feed. Outputs are letters, with a space for one that is left out."""
    names = ["" if array is None else f"x{i}" for i, array in enumerate(operands)]
    arrays = {name: np.asarray(array) for name, array in zip(names, operands, strict=True) if name}
    feed = {names[i]: arrays.pop(names[i]) for i in fed}
    domain = "" if op in ("SimplifiedLayerNormalization", "ImageScaler") else "com.microsoft"
    node = helper.make_node(op, names, [name.strip() for name in outputs], domain=domain, **attributes)
    weights = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    model = model_of([node], [declare(*entry) for entry in feed.items()], outputs.replace(" ", ""), weights)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model, feed


def grouped(queries, past, lengths, *tables, packed=False, **attributes):
    batch = len(lengths)
    parts = [others(seed, batch, queries, width) for seed, width in enumerate([64, 32, 32])]
    if packed:
        parts = [np.concatenate(parts, -1), None, None]
    cache = [others(seed, batch, 2, past, 16) for seed in (3, 4)]
    operands = [*parts, *cache, ints(*lengths) - 1, np.int32(max(lengths)), *tables]
    return contrib("GroupQueryAttention", *operands, outputs="ykv", fed=(0, 3, 4, 5), num_heads=4, kv_num_heads=2,
                   **attributes)  # fmt: skip


X, ROW = floats(2, 5, 16), floats(16)
CONV = [floats(1, 4, 6, 6), floats(6, 2, 3, 3), floats(6)]
PROJECTED = [X, floats(16, 48) / 4, floats(48)]
QKV = [X, others(1, 2, 7, 16), others(2, 2, 7, 16)]
FLAGS = ints([1, 1, 1, 0, 0], [0, 1, 1, 0, 1])
TABLES = [others(5, 20, 8), others(6, 20, 8)]
EMBEDDING = [ints([3, 1, 4, 1, 5], [9, 2, 6, 5, 3]), FLAGS, floats(10, 16), floats(8, 16), floats(2, 16), ROW, -ROW]
PICTURE = [octets(1, 4, 6, 5), SCALE, ZERO]

CASES = [
    contrib("FusedConv", *CONV, group=2, pads=[1, 1, 1, 1], activation="Relu"),
    contrib("FusedConv", *CONV, floats(1, 6, 4, 4), group=2, activation="Clip", activation_params=[-1.0, 2.0]),
    contrib("FusedConv", *CONV, group=2, activation="HardSigmoid", activation_params=[0.2, 0.4]),
    contrib("FusedConv", *CONV, group=2, activation="LeakyRelu", activation_params=[0.2]),
    contrib("FusedMatMul", X, floats(2, 3, 16), transB=1, alpha=0.3),
    contrib("FusedMatMul", floats(4, 2, 3, 5), floats(4, 2, 3, 6), transA=1, transBatchA=1, transBatchB=1),
    contrib("Gelu", X),
    contrib("BiasGelu", X, ROW),
    contrib("FastGelu", X, ROW),
    contrib("QuickGelu", X),
    contrib("SimplifiedLayerNormalization", X, floats(5, 16), axis=1),
    contrib("SkipLayerNormalization", X, floats(1, 5, 16), ROW, -ROW, ROW * 2, outputs="y  s"),
    contrib("SkipLayerNormalization", X, X[::-1], ROW, epsilon=0.1),
    contrib("SkipSimplifiedLayerNormalization", X, X[::-1], ROW, -ROW, outputs="y  s"),
    contrib("EmbedLayerNormalization", *EMBEDDING, FLAGS, outputs="yms", fed=(0, 1, 7)),
    contrib("EmbedLayerNormalization", *EMBEDDING, None, ints([4, 3, 2, 1, 0]), outputs="ym"),
    contrib("Attention", *PROJECTED, num_heads=2),
    contrib("Attention", *PROJECTED, FLAGS, num_heads=4, scale=0.2, fed=(0, 3)),
    contrib("Attention", *PROJECTED, ints(3, 5), None, floats(1, 2, 5, 5), num_heads=2, fed=(0, 3)),
    contrib("Attention", *PROJECTED, ints(4, 5, 1, 2), num_heads=2, qkv_hidden_sizes=[12, 12, 24]),
    contrib("Attention", *PROJECTED, None, floats(2, 2, 2, 3, 8), num_heads=2, unidirectional=1, outputs="yp"),
    contrib("MultiHeadAttention", *QKV, floats(48), ints(7, 4), num_heads=2),
    contrib("MultiHeadAttention", X, floats(2, 2, 7, 8), -floats(2, 2, 7, 8), num_heads=2),
    contrib("MultiHeadAttention", X, -X, X * 2, None, FLAGS, floats(2, 1, 5, 5), num_heads=2),
    contrib("MultiHeadAttention", X[:, :1], *QKV[1:], num_heads=2, unidirectional=1),
    contrib("MultiHeadAttention", X, -X, X * 2, None, None, None, floats(2, 2, 3, 8), -floats(2, 2, 3, 8),
            num_heads=2, unidirectional=1, outputs="ykv"),
    grouped(5, 0, [5, 5]),
    grouped(1, 6, [7, 4], *TABLES, do_rotary=1),
    grouped(3, 4, [7], *TABLES, do_rotary=1, rotary_interleaved=1, packed=True),
    grouped(6, 0, [6], local_window_size=2, scale=0.1),
    grouped(1, 9, [5, 3]),
    grouped(5, 0, [5, 5], softcap=0.7),
    grouped(1, 6, [7, 4], smooth_softmax=1),
    grouped(1, 6, [7, 4], *TABLES, longs([11], [2]), do_rotary=1),
    grouped(3, 0, [3, 3], *TABLES, longs([4, 9, 1], [7, 7, 7]), do_rotary=1),
    grouped(3, 4, [7], None, None, None, floats(1, 4, 3, 7)),
    grouped(3, 4, [7], None, None, None, floats(1, 1, 3, 7), floats(4), softcap=2.0),
    contrib("QAttention", octets(2, 5, 16), small(16, 48), floats(48), SCALE / 9, floats(48) / 99, FLAGS, ZERO,
            small(48) // 8, num_heads=2),
    contrib("QAttention", octets(2, 5, 16), small(16, 48), floats(48), SCALE / 9, SCALE / 9, None, ZERO, None,
            floats(2, 2, 2, 3, 8), num_heads=2, unidirectional=1, outputs="yp"),
    contrib("QEmbedLayerNormalization", *EMBEDDING[:2], octets(10, 16), octets(8, 16), octets(2, 16), octets(16),
            ~octets(16), FLAGS, *(SCALE / i for i in range(1, 6)), *np.arange(120, 125, dtype=np.uint8), outputs="ym"),
    contrib("MatMulBnb4", X, octets(72), floats(5), K=16, N=9, block_size=32, quant_type=0),
    contrib("MatMulBnb4", X, octets(72), floats(9), K=16, N=9, block_size=16, quant_type=1),
    contrib("GatherBlockQuantized", octets(10, 24), EMBEDDING[0], floats(10, 3), octets(10, 2), block_size=16,
            fed=(1,)),
    contrib("GatherBlockQuantized", octets(10, 32), longs(-1, 3), floats(10, 2), block_size=16, bits=8, fed=(1,)),
    contrib("GatherBlockQuantized", (small(10, 20) // 8).astype(ml_dtypes.int4), EMBEDDING[0], floats(10, 2),
            (small(10, 2) // 8).astype(ml_dtypes.int4), block_size=16, fed=(1,)),
    contrib("GatherBlockQuantized", (octets(20, 10) // 16).astype(ml_dtypes.uint4), EMBEDDING[0], floats(2, 10),
            block_size=16, gather_axis=1, quantize_axis=0, fed=(1,)),
    contrib("FusedGemm", X[0], floats(3, 16), floats(3), transB=1, activation="LeakyRelu", activation_alpha=0.2),
    contrib("Trilu", X, np.int64(1), upper=0),
    contrib("GridSample", CONV[0], floats(1, 3, 5, 2)),
    contrib("NhwcMaxPool", PICTURE[0], kernel_shape=[2, 3], strides=[1, 2]),
    contrib("QLinearConv", *PICTURE, small(3, 5, 2, 2), SCALE / 9, np.int8(0), *OUTPUT, channels_last=1),
    contrib("RotaryEmbedding", floats(2, 5, 32), longs(3), *TABLES),
    contrib("RotaryEmbedding", floats(2, 3, 5, 16), EMBEDDING[0].astype(np.int64), *TABLES, interleaved=1),
    contrib("RotaryEmbedding", floats(2, 5, 48), longs(1), *TABLES, num_heads=2, rotary_embedding_dim=16),
    contrib("MatMulNBits", floats(2, 3, 40), octets(6, 3, 8), floats(18), K=40, N=6, bits=4, block_size=16),
    contrib("MatMulNBits", floats(3, 48), octets(6, 3, 8), floats(18), octets(12), None, floats(6),
            K=48, N=6, bits=4, block_size=16),
    contrib("MatMulNBits", floats(3, 32), octets(6, 2, 8), floats(12), -floats(12), K=32, N=6, bits=4, block_size=16),
    contrib("MatMulNBits", floats(3, 32), octets(6, 2, 16), floats(12), K=32, N=6, bits=8, block_size=16),
    contrib("MatMulNBits", floats(3, 32), octets(6, 2, 4), floats(12), K=32, N=6, bits=2, block_size=16),
    contrib("DynamicQuantizeMatMul", X, small(16, 9), floats(9), small(9), floats(9)),
    contrib("MatMulIntegerToFloat", octets(2, 5, 16), small(16, 9), SCALE, floats(9), ZERO, None, floats(9)),
    contrib("QGemm", octets(5, 16), SCALE, ZERO, small(3, 16), SCALE, np.int8(2), ints(9, -700, 80),
            transB=1, alpha=0.5),
    contrib("QGemm", octets(5, 16), SCALE, ZERO, small(16, 3), SCALE / 9, np.int8(0), None, *OUTPUT),
    contrib("QLinearAdd", *PICTURE, octets(5), SCALE / 3, ZERO, *OUTPUT),
    contrib("QLinearMul", *PICTURE, octets(5), SCALE / 3, ZERO, *OUTPUT),
    contrib("QLinearSigmoid", *PICTURE, np.float32(1 / 256), np.uint8(0)),
    contrib("QLinearLeakyRelu", *PICTURE, *OUTPUT, alpha=0.3),
    contrib("QLinearSoftmax", *PICTURE, np.float32(1 / 256), np.uint8(0), axis=1, opset=13),
    contrib("QLinearSoftmax", *PICTURE, np.float32(1 / 256), np.uint8(0), axis=2, opset=11),
    contrib("QLinearAveragePool", *PICTURE, *OUTPUT, kernel_shape=[3, 3], pads=[1, 1, 1, 1], channels_last=1),
    contrib("QLinearGlobalAveragePool", *PICTURE, *OUTPUT),
    contrib("QLinearConcat", *OUTPUT, *PICTURE, octets(1, 2, 6, 5), SCALE * 2, ZERO, axis=1, fed=(2,)),
    contrib("QLinearWhere", floats(5) > 0, *PICTURE, octets(6, 5), SCALE * 2, ZERO, *OUTPUT),
    contrib("QuantizeLinear", X, SCALE, ZERO),
    contrib("DequantizeLinear", *PICTURE),
]  # fmt: skip


@pytest.mark.parametrize("device", ["reference", "cpu"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].graph.node[0].op_type)
def test_agrees_with_onnx_runtime(case, device):
    assert_matches_onnxruntime(case[0], device, case[1])


def nhwc(x):
    return np.moveaxis(x, 1, -1)


def group_norm(x, scale, bias):
    """Of two groups, with channels last."""
    groups = x.reshape(len(x), -1, 2, x.shape[-1] // 2)
    normal = (groups - groups.mean((1, 3), keepdims=True)) / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)
    return normal.reshape(x.shape) * scale + bias


def result_of(case):
    return oracle(case[0].SerializeToString())(case[1])["y"]


IMAGE, HEADS = floats(2, 3, 5, 16), floats(2, 5, 2, 3, 8)
NORMAL = group_norm(IMAGE, ROW, -ROW)
SPLIT = [HEADS[:, :, :, part].reshape(2, 5, 16) for part in range(3)]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (contrib("GroupNorm", IMAGE, ROW, -ROW, groups=2, activation=1), lambda: NORMAL / (1 + np.exp(-NORMAL))),
        (contrib("GroupNorm", np.moveaxis(IMAGE, 3, 1), ROW, -ROW, groups=2, activation=0, channels_last=0),
         lambda: np.moveaxis(NORMAL, 3, 1)),
        (contrib("SkipGroupNorm", IMAGE, ROW, -ROW, X[:, 0], ROW * 2, groups=2, activation=0),
         lambda: group_norm(IMAGE + X[:, None, :1] + ROW * 2, ROW, -ROW)),
        (contrib("BiasAdd", X, ROW, X[::-1]), lambda: X + ROW + X[::-1]),
        (contrib("BiasSplitGelu", X, ROW),
         lambda: (X + ROW)[..., :8] * result_of(contrib("BiasGelu", X, ROW))[..., 8:]),
        (contrib("NhwcConv", nhwc(CONV[0]), nhwc(CONV[1]), CONV[2], group=2, strides=[1, 2]),
         lambda: nhwc(result_of(contrib("FusedConv", *CONV, group=2, strides=[1, 2])))),
        (contrib("ImageScaler", IMAGE, scale=0.5, bias=[1.0, 2.0, 3.0]),
         lambda: IMAGE / 2 + np.float32([1, 2, 3])[:, None, None]),
        (contrib("MultiHeadAttention", HEADS, num_heads=2),
         lambda: result_of(contrib("MultiHeadAttention", *SPLIT, num_heads=2))),
        (contrib("MultiHeadAttention", SPLIT[0], HEADS[:, :, :, 1:], num_heads=2),
         lambda: result_of(contrib("MultiHeadAttention", *SPLIT, num_heads=2))),
    ],
)  # fmt: skip
def test_ops_that_onnx_runtime_lacks_on_the_cpu(case, expected):
    assert_agrees(willow.compile(case[0]).run(case[1])["y"], expected())


@pytest.mark.parametrize("scales", [(2,), (2, 12)])
def test_a_quantized_lstm_differs_by_the_rounding_of_its_activations(scales):
    parameters = [np.abs(floats(*scales)) / 200, np.zeros(scales, np.int8)] * 2
    model, feed = contrib("DynamicQuantizeLSTM", X, small(2, 16, 12), small(2, 3, 12), floats(2, 24), *[None] * 4,
                          *parameters, outputs="yhc", direction="bidirectional", hidden_size=3)  # fmt: skip
    expected = oracle(model.SerializeToString())(feed)
    assert disagreement(willow.compile(model).run(feed), expected, QUANTIZED_TOLERANCE) is None


def test_a_growing_past_needs_no_new_compile():
    model, _ = grouped(1, 1, [2], *TABLES, do_rotary=1)
    del model.graph.input[:]
    model.graph.initializer.remove(next(tensor for tensor in model.graph.initializer if tensor.name == "x6"))
    model.graph.node[0].input[1:3] = ["", ""]
    feeds = []
    for queries, past in [(3, 4), (5, 0), (1, 5), (1, 6), (1, 17)]:
        cache, total = floats(1, 2, past, 16), past + queries
        feeds.append({"x0": floats(1, queries, 128), "x3": cache, "x4": -cache, "x5": ints(total - 1)})
        feeds[-1]["x6"] = np.array(total, np.int32)
    shapes = {"x0": [1, "queries", 128], "x3": [1, 2, "past", 16], "x4": [1, 2, "past", 16]}
    model.graph.input.extend(declare(name, array, shapes.get(name)) for name, array in feeds[0].items())
    assert assert_matches_onnxruntime(model, "cpu", *feeds).report()["compiles"] == 1


def test_large_weights_of_bitsandbytes_are_expanded_when_compiling():
    model, feed = contrib(
        "MatMulBnb4", floats(1, 500), octets(75000), floats(2344), K=500, N=300, block_size=64, quant_type=1
    )
    assert len(assert_matches_onnxruntime(model, "cpu", feed).report()["steps"]) == 1


@pytest.mark.parametrize("isa", willow.instruction_sets())
@pytest.mark.parametrize(("bits", "block", "zeros"), [(4, 32, False), (4, 128, True), (8, 16, True), (2, 64, False)])
def test_packed_weights_stay_packed(isa, bits, block, zeros, monkeypatch):
    monkeypatch.setenv("WILLOW_INSTRUCTION_SET", isa)
    depth, columns = 1101, 150
    blocks = -(-depth // block)
    codes, points = octets(columns, blocks, block * bits // 8), octets(columns, -(-blocks * bits // 8))
    for rows in (1, 7):
        model, feed = contrib("MatMulNBits", floats(rows, depth), codes, floats(columns, blocks),
                              points if zeros else None, K=depth, N=columns, bits=bits, block_size=block)  # fmt: skip
        report = assert_matches_onnxruntime(model, "cpu", feed).report()
        assert report["reference_ops"] == []
        assert report["memory"]["weight_bytes"] < depth * columns * 2


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (grouped(1, 2, [3], qk_output=1), "that value of the attribute 'qk_output' is not supported"),
        (grouped(1, 2, [3], *[None] * 5, SCALE), "its input 12, 'x12', is not supported"),
        (contrib("Gelu", X, beta=1.0), "the attribute 'beta' is not supported"),
        (contrib("QuickGelu", X, alpha=1), "the attribute 'alpha' has the wrong type"),
        (contrib("Attention", *PROJECTED), "'num_heads' must be given"),
        (contrib("Attention", X, num_heads=2), "input 1 cannot be left out"),
        (contrib("MultiHeadAttention", X, num_heads=2), "it needs 5 axes"),
        (contrib("FusedConv", *CONV, group=2, activation="Elu"), "activation='Elu' is not supported"),
        (contrib("MatMulNBits", X, octets(2, 1, 6), floats(2), K=16, N=2, bits=3, block_size=16), "bits=3"),
        (contrib("BiasGelu", ROW, X), "does not broadcast"),
    ],
)
def test_refuses_what_it_lacks(case, message):
    with pytest.raises(willow.Error, match=message):
        willow.compile(case[0])
