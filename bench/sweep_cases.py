"""The cases of the sweep of single ops: some of each family, in the types that are common for it."""

from typing import Any

import numpy as np

F32, F16, F64, I32, I64, U8 = "float32", "float16", "float64", "int32", "int64", "uint8"
#: Views x as one row for each of its rows, and as a sequence of its channels.
ROWS, STEPS = "r = Flatten<axis = 3>(x)", "s = Reshape(x, steps)"
#: The text ops take far longer for each element, so they get one channel.
TEXT = "few = Slice(x, zero, one, one)  t = Cast<to = 8>(few)"

#: Each makes `y` from `x`. It may read `z`, which is like it, `i` of indices along the last axis, and constants.
_BODIES: list[tuple[str, str, tuple[str, ...]]] = [
    # Elementwise
    *((op, f"y = {op}(x)", (F32,)) for op in ("Relu", "Erf", "Sin", "Gelu", "Softplus", "Log")),
    *((op, f"y = {op}(x)", (F32, F16, F64)) for op in ("Tanh", "Sigmoid", "Exp")),
    ("Add", "y = Add(x, z)", (F32, F16, F64, I32, I64, U8)),
    ("Mul-broadcast", "y = Mul(x, row)", (F32, I64)),
    ("Div", "y = Div(x, z)", (F32, I32, I64)),
    ("Mod", "y = Mod(x, z)", (I64,)),
    ("Pow", "y = Pow(x, z)", (F32, F64)),
    ("BitwiseAnd", "y = BitwiseAnd(x, z)", (I32,)),
    ("Less", "y = Less(x, z)", (F32, I64)),
    ("Where", "less = Less(x, z)  y = Where(less, x, z)", (F32, I64)),
    ("Cast-to-int32", "y = Cast<to = 6>(x)", (F32, I64)),
    ("Cast-to-float32", "y = Cast<to = 1>(x)", (U8, F16, F64, I64)),
    # Reductions and series
    ("ReduceSum-channels", "y = ReduceSum(x, one)", (F32, F64)),
    ("ReduceSum", "y = ReduceSum(x, last)", (F32, F64, I64)),
    ("ReduceMax", "y = ReduceMax(x, last)", (F32, I32)),
    ("ReduceL2", "y = ReduceL2(x, last)", (F32,)),
    ("ArgMax", "y = ArgMax<axis = 1>(x)", (F32, I32)),
    ("TopK", "y, at = TopK(x, three)", (F32, I64)),
    ("CumSum", "axis = Squeeze(last)  y = CumSum(x, axis)", (F32, I64)),
    ("DFT", "u = Unsqueeze(x, last)  y = DFT<onesided = 1>(u)", (F32,)),
    # Normalisation
    ("Softmax", "y = Softmax(x)", (F32, F16, F64)),
    ("LayerNormalization", "y = LayerNormalization(x, row, row)", (F32, F64)),
    ("BatchNormalization", "y = BatchNormalization(x, each, each, each, each)", (F32,)),
    ("InstanceNormalization", "y = InstanceNormalization(x, each, each)", (F32,)),
    ("LRN", "y = LRN<size = 5>(x)", (F32,)),
    # Layout and indexing
    ("Transpose", "y = Transpose<perm = [0, 2, 3, 1]>(x)", (F32, U8, I64)),
    ("Concat", "y = Concat<axis = 3>(x, z)", (F32,)),
    ("Slice", "y = Slice(x, one, far, last, three)", (F32,)),
    ("Pad", 'y = Pad<mode = "reflect">(x, pads)', (F32,)),
    ("Tile", "y = Tile(x, repeats)", (F32,)),
    ("Trilu", "y = Trilu(x)", (F32,)),
    ("Gather", "y = Gather<axis = 3>(x, pads)", (F32,)),
    ("Gather-embedding", "j = Slice(i, zero, one, last)  y = Gather(matrix, j)", (F32,)),
    ("GatherElements", "y = GatherElements<axis = 3>(x, i)", (F32,)),
    ("ScatterElements", 'y = ScatterElements<axis = 3, reduction = "add">(x, i, z)', (F32,)),
    ("OneHot", "j = Slice(i, zero, one, last)  y = OneHot(j, width, off_on)", (F32,)),
    # Sizes that depend on data
    ("NonZero", "less = Less(x, z)  y = NonZero(less)", (F32,)),
    ("Compress", "less = Less(x, z)  mask = Reshape(less, last)  y = Compress(x, mask)", (F32,)),
    ("Unique", "y = Unique(x)", (I64,)),
    (
        "NonMaxSuppression",
        "b = Slice(x, zeros, corner)  boxes = Squeeze(b, zero)  c = Slice(z, zeros, corner)  d = Squeeze(c, zero)"
        "  scores = Transpose<perm = [0, 2, 1]>(d)  y = NonMaxSuppression(boxes, scores, far, half)",
        (F32,),
    ),
    # Products
    ("MatMul", "t = Transpose<perm = [0, 1, 3, 2]>(z)  y = MatMul(x, t)", (F32, F16, F64, I32)),
    ("Gemm", f"{ROWS}  y = Gemm(r, matrix, row)", (F32, F64)),
    ("Einsum", 'y = Einsum<equation = "nchw,nchv->ncwv">(x, z)', (F32,)),
    ("Attention", f"{STEPS}  y = com.microsoft.MultiHeadAttention<num_heads = 1>(s, s, s)", (F32,)),
    ("Conv", "y = Conv<pads = [1, 1, 1, 1]>(x, filters, each)", (F32, F16)),
    ("ConvTranspose", "y = ConvTranspose<strides = [2, 2]>(x, filters)", (F32,)),
    ("LSTM", f"{STEPS}  y = LSTM<hidden_size = 16>(s, gates, recurrent)", (F32,)),
    # Quantised
    ("QuantizeLinear", "y = QuantizeLinear(x, step, middle)", (F32,)),
    ("DequantizeLinear", "y = DequantizeLinear(x, step, middle)", (U8,)),
    ("DynamicQuantizeLinear", "y, scale, point = DynamicQuantizeLinear(x)", (F32,)),
    ("MatMulInteger", "y = MatMulInteger(x, codes)", (U8,)),
    ("QLinearConv", "y = QLinearConv(x, step, middle, coded_filters, step, signed_zero, half, middle)", (U8,)),
    # Pictures
    ("MaxPool", "y = MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(x)", (F32, U8)),
    ("AveragePool", "y = AveragePool<kernel_shape = [2, 2]>(x)", (F32,)),
    ("GlobalAveragePool", "y = GlobalAveragePool(x)", (F32,)),
    ("Resize-linear", 'y = Resize<mode = "linear">(x, "", scales)', (F32,)),
    ("Resize-nearest", 'y = Resize(x, "", scales)', (F32, U8)),
    ("Resize-cubic", 'y = Resize<mode = "cubic">(x, "", scales)', (F32,)),
    ("GridSample", "y = GridSample(x, grid)", (F32,)),
    ("RoiAlign", "y = RoiAlign<output_height = 7, output_width = 7>(x, regions, zeros)", (F32,)),
    # The rest
    ("RandomUniformLike", "y = RandomUniformLike(x)", (F32,)),
    ("Sequence", "parts = SplitToSequence(x)  y = ConcatFromSequence<axis = 1>(parts)", (F32,)),
    ("RegexFullMatch", f'{TEXT}  y = RegexFullMatch<pattern = "[12]+">(t)', (I64,)),
    ("LabelEncoder", "y = ai.onnx.ml.LabelEncoder<keys_int64s = [1, 2], values_floats = [0.5, 4.0]>(x)", (I64,)),
    ("Normalizer", f'{ROWS}  y = ai.onnx.ml.Normalizer<norm = "L1">(r)', (F32,)),
]

#: The type of x, and the body.
CASES = {name if kind == F32 else f"{name}-{kind}": (kind, body) for name, body, kinds in _BODIES for kind in kinds}


def constants_for(shape: tuple[int, int, int, int], kind: str) -> dict[str, Any]:
    batch, channels, height, width = shape
    uniform = np.random.default_rng(1).uniform
    integers = {
        "zero": [0],
        "one": [1],
        "three": [3],
        "last": [-1],
        "far": [1000],
        "width": [width],
        "zeros": [0, 0, 0, 0],
        "corner": [1, channels, height, 4],
        "steps": [channels, batch * height, width],
        "repeats": [1, 1, 2, 2],
        "pads": [0, 0, 1, 2, 0, 0, 3, 1],
    }
    like_x = {
        "row": uniform(1, 5, width),
        "each": uniform(1, 5, channels),
        "matrix": uniform(-1, 1, (width, width)),
        "filters": uniform(-1, 1, (channels, channels, 3, 3)),
        "gates": uniform(-0.1, 0.1, (1, 64, width)),
        "recurrent": uniform(-0.1, 0.1, (1, 64, 16)),
        "grid": uniform(-1, 1, (batch, height, width, 2)),
        "regions": np.sort(uniform(0, height, (4, 4))),
        "off_on": [0, 1],
    }
    return {
        **{name: np.array(value, np.int64) for name, value in integers.items()},
        **{name: np.array(value).astype(kind) for name, value in like_x.items()},
        **{name: np.array(value, np.float32) for name, value in {"step": 0.05, "half": 0.5}.items()},
        "scales": np.array([1, 1, 2, 2], np.float32),
        "middle": np.array(3, np.uint8),
        "signed_zero": np.array(0, np.int8),
        "codes": uniform(-60, 60, (width, width)).astype(np.int8),
        "coded_filters": uniform(-60, 60, (channels, channels, 3, 3)).astype(np.int8),
    }
