"""The steps on which a peer is no oracle. Willow's devices are still held to one another on them."""

import numpy as np

from .steps import FLOATS
from .tolerance import offset_in_deviations

#: ONNX does not say what these make of NaN. docs/onnx.md does.
ORDERING = {
    *("MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin", "ArgMax", "ArgMin", "Hardmax", "TopK", "Unique"),
    *("ScatterND", "ScatterElements"),
}
#: Nor whether these multiply a neighbour of weight 0, which matters if it is infinite or NaN.
INTERPOLATING = {"Resize", "GridSample", "RoiAlign"}
#: Nor whether these wrap on integers. ONNX Runtime computes them in float64, and saturates.
SUMMING = {"ReduceSum", "ReduceL1", "ReduceSumSquare", "ReduceProd"}
#: ONNX's reference evaluator is wrong on these in many cases: it computes integers through floats, misplaces windows,
#: or shapes scan outputs wrongly. So it may confirm them, but its word alone is no finding.
WRONG_IN_THE_REFERENCE = {
    *("Resize", "GridSample", "Gemm", "OneHot", "QLinearConv", "ConvInteger", "ConvTranspose", "LRN"),
    *("MaxPool", "AveragePool", "LpPool", "If", "Loop", "Scan", "RNN", "GRU", "LSTM", "ReduceSumSquare"),
}
#: ONNX Runtime's LRN keeps a running sum of squares, in which larger elements than this swamp the others.
LARGEST_FOR_LRN = 8
#: The peers may take the logarithm of an exponential as written, which leaves float32 beyond this.
LARGEST_EXPONENT = 80
#: The peers take the variance of two norms as E[x²] − E[x]², which cancels beyond this many deviations.
LARGEST_OFFSET = 8
#: The cubes of smaller numbers underflow in float32, which ONNX Runtime computes them in.
SMALLEST_FOR_POWERS = 1e-12


def casts_out_of_range(x, to):
    if x.dtype not in FLOATS or to.kind not in "iu":
        return False
    x = x.astype(np.float64)
    return not ((x > np.iinfo(to).min - 1.0) & (x < np.iinfo(to).max)).all()


def may_overflow(op, x):
    sizes = np.abs(x.astype(np.float64))
    bound = np.maximum(sizes, 1).prod() if op == "ReduceProd" else (sizes ** (2 if "Square" in op else 1)).sum()
    return bound >= min(np.iinfo(x.dtype).max, 2**53)


def reference_may_accuse(step, feed):
    """It also shapes the results of empty operands wrongly."""
    return step.node.op_type not in WRONG_IN_THE_REFERENCE and all(x.size for x in step.operands(feed).values())


def has_special_values(step, feed):
    return not all(np.isfinite(x.arrays[feed]).all() for x in step.inputs if x.is_float and not x.constant)


def is_disputed(step, feed):
    op, operands = step.node.op_type, list(step.operands(feed).values())
    floats = [array for array in operands if array.dtype in FLOATS]
    if step.ops & ORDERING and any(np.isnan(array).any() for array in floats):
        return True
    # ONNX Runtime starts a maximum at the lowest finite number.
    if step.ops & {"MaxPool", "GlobalMaxPool"} and any(
        (y.arrays[feed] == -np.inf).any() for y in step.outputs if y.is_float
    ):
        return True
    # Its recurrences, and its Tanh of float64, swallow NaN. The other peer cannot outvote it on these.
    if op in ("If", "Loop", "Scan", "RNN", "GRU", "LSTM"):
        results = [value.arrays[feed] for value in step.outputs if value.is_float]
        return has_special_values(step, feed) or not all(np.isfinite(array).all() for array in results)
    # So does its softmax of float64, and the other peer has only the softmax of opset 13.
    if op in ("Softmax", "LogSoftmax") and step.opset < 13 and operands[0].dtype == np.float64:
        return np.isnan(operands[0]).any()
    if op in ("LpPool", "GlobalLpPool") and any(((x != 0) & (np.abs(x) < SMALLEST_FOR_POWERS)).any() for x in floats):
        return True
    if op in INTERPOLATING and step.attribute("mode") != b"nearest":
        return not all(np.isfinite(array).all() for array in floats)
    if op in SUMMING and not floats:
        return may_overflow(op, operands[0])
    # ONNX's formula for the padding can be negative here. ONNX Runtime then crops.
    if op.endswith("Pool") and step.attribute("auto_pad"):
        return any(np.greater(step.attribute("strides"), step.attribute("kernel_shape")))
    # The text of opset 9 gives no class to a negative index. Both peers count it from the end.
    if op == "OneHot":
        return step.opset < 11 and (operands[0] < 0).any()
    if op in ("SkipLayerNormalization", "GroupNormalization"):
        return offset_in_deviations(step, step.operands(feed)) > LARGEST_OFFSET
    if op in ("Softplus", "Mish", "ReduceLogSumExp"):
        return (np.abs(operands[0].astype(np.float64)) > LARGEST_EXPONENT).any()
    if op == "LRN":
        return not (np.abs(operands[0]) <= LARGEST_FOR_LRN).all()
    return op in ("Cast", "CastLike") and casts_out_of_range(operands[0], step.outputs[0].dtype)
