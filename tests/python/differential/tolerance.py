"""Decides whether a result is within rounding of the expected one.

A value that no rounding went into must be equal. Any other passes if it is a few roundings off. If it is further off,
the steps are evaluated again and again, with their operands and results disturbed as rounding might disturb them. How
far an element moves then is what cancellation, a steep function or a threshold makes of rounding, and is its tolerance.
"""

import math

import ml_dtypes
import numpy as np

import willowrt as willow

from .steps import FLOATS, HALVES

#: The size of a disturbance, in units of the type's epsilon. A 16-bit result is computed wider and rounded once.
ROUNDINGS, HALF_ROUNDINGS = 8, 1.5
#: A result may be this many times as far off as the furthest disturbed evaluation.
MARGIN = 4
#: A threshold within reach is crossed in about every second one, so all of these miss it once in 10^12 times.
MOST_SAMPLES = 40
#: How often an operand comes from the disturbed evaluation before.
RECOMPUTED = 0.2
#: How often results below the normal range become 0.
FLUSHED = 0.4
#: A sum of n terms gathers about sqrt(n) roundings, and more if many are equal. ROUNDINGS covers this many.
TERMS_COVERED = 16
#: Winograd's transforms spread an error of a few dozen roundings of the largest element over its neighbours.
TRANSFORM_GROWTH = 4

ATTENTIONS = {"Attention", "MultiHeadAttention", "GroupQueryAttention"}
#: Fast algorithms for these have an error relative to the largest result, and not to each.
NORMWISE = {"Conv", "ConvTranspose", "FusedConv", "DFT"}
#: These are formulas with terms of order 1, such as 1 + erf(x), so a result near 0 keeps an error of that order.
OF_ORDER_ONE = {
    *("Erf", "Tanh", "Sigmoid", "Gelu", "Elu", "Selu", "Celu", "Softplus", "Mish", "HardSigmoid", "HardSwish", "Sin"),
    *("Cos", "LogSoftmax", "ReduceLogSum", "ReduceLogSumExp", "BiasGelu", "FastGelu", "QuickGelu"),
}
#: These round within, so their error is relative to the largest value that they meet, or to 1.
COMPOUND = {"Resize", "GridSample", "RoiAlign", "RNN", "GRU", "LSTM", "If", "Loop", "Scan", *ATTENTIONS}
#: Once a disturbance moves a result of these by UPSET of the largest, it decides which of many elements wins. Samples
#: cannot show every winner, so all elements then get that much.
EXPONENTIAL, UPSET = {"Softmax", "Exp", *ATTENTIONS}, 0.1
#: ONNX defines these in float32 even on float64, by `stash_type` or by the type of its constants.
IN_FLOAT32 = {"LayerNormalization", "GroupNormalization", "RMSNormalization", "Attention", "Gelu", "HardSwish", "Selu"}
#: These subtract a mean. Its rounding shifts all elements alike, as no disturbance of the operands does.
CENTRING = {"LayerNormalization", "SkipLayerNormalization", "InstanceNormalization", "GroupNormalization"}
#: Only their first operand is data. The others decide a shape or a case.
FIRST_OPERAND_ONLY = {"Pow", "Resize", "RoiAlign"}


def disturbance(dtype, growth=1):
    if dtype in HALVES:
        return max(HALF_ROUNDINGS * float(ml_dtypes.finfo(dtype).eps), disturbance(np.float32, growth))
    return ROUNDINGS * growth * float(np.finfo(dtype).eps)


def magnitudes(array):
    """Those of infinities and NaN count as 0."""
    return np.nan_to_num(np.abs(array.astype(np.float64)), nan=0, posinf=0)


def distance(a, b):
    """0 where both are NaN or the same infinity, and infinite where only one is."""
    same = (a == b) | ((a != a) & (b != b))
    gap = np.abs(a.astype(np.float64) - b.astype(np.float64))
    # Large integers can differ and yet be the same float64.
    return np.where(same, 0, np.nan_to_num(gap if a.dtype in FLOATS else np.maximum(gap, 1), nan=np.inf, posinf=np.inf))


def terms_in_sums(step, operands, result):
    """Roughly how many go into one element of the result."""
    op = step.node.op_type
    if op.endswith(("Softmax", "Normalization")) and op != "BatchNormalization":
        return math.prod(result.shape[step.attribute("axis", 1 if op.startswith(("Instance", "Group")) else -1) :])
    if "MatMul" in op or op in ("Gemm", "Einsum"):
        return math.sqrt(math.prod(operands[name].size for name in step.node.input[:2]) / max(result.size, 1))
    return max(array.size for array in operands.values()) / max(result.size, 1)


def offset_in_deviations(step, operands):
    """For an op of CENTRING: how many standard deviations its elements can be from zero."""
    op, (x, *others) = step.node.op_type, (operands[name].astype(np.float64) for name in step.node.input if name)
    if op == "SkipLayerNormalization":
        x = x + others[0] + sum(others[3:])
    if x.size == 0:
        return 0
    first = {"InstanceNormalization": 2, "GroupNormalization": 1}.get(op, step.attribute("axis", -1))
    rows = x.reshape(math.prod(x.shape[:first]) * step.attribute("num_groups", 1), -1)
    return magnitudes(np.abs(rows).max(1) / np.sqrt(rows.var(1) + step.attribute("epsilon", 1e-5))).max()


class Noise:
    """Disturbs arrays as rounding might. `precision` is a narrower type to allow for than their own, or None."""

    def __init__(self, random, precision, zeroes):
        self.random, self.precision = random, precision
        #: Whether a result that is mostly rounding error becomes exactly 0, where logarithms and quotients blow up.
        self.zeroes = zeroes

    def unit(self, dtype, growth):
        return max(disturbance(dtype, growth), disturbance(self.precision or dtype, growth))

    def disturb_result(self, step, operands, result, expected):
        op = step.node.op_type
        growth, floor = math.sqrt(max(terms_in_sums(step, operands, result) / TERMS_COVERED, 1)), 0
        if op in NORMWISE:
            growth, floor = TRANSFORM_GROWTH, magnitudes(result).max(initial=0)
        elif op in OF_ORDER_ONE:
            floor = 1
        elif op in CENTRING:
            scales = operands[step.node.input[2 if op.startswith("Skip") else 1]]
            floor = offset_in_deviations(step, operands) * magnitudes(scales).max(initial=0)
        elif op in COMPOUND:
            met = [result, *operands.values(), *(array for value in step.inner for array in value.arrays)]
            floor = max(magnitudes(x).max(initial=1) for x in met if x.dtype in (*FLOATS, bool))
        if op in EXPONENTIAL:
            moved = magnitudes(distance(result, expected)).max(initial=0)
            if moved > UPSET * magnitudes(expected).max(initial=0):
                floor += moved / self.unit(result.dtype, growth)
        result = self.disturb(result, growth, floor, underflows=True)
        if self.zeroes and result.dtype in FLOATS:
            return np.where(
                magnitudes(distance(result, expected)) > magnitudes(expected) / 2, result * 0, result
            ).astype(result.dtype)
        return result

    def disturb(self, array, growth=1, floor=0, underflows=False):
        if array.dtype not in FLOATS:
            return array
        # Errors may be independent, or all lean one way, as those of equal elements do.
        noise = self.random.uniform(-1, 1, array.shape) if self.random.random() < 0.5 else self.random.choice([-1, 1])
        exact, limits = array.astype(np.float64), ml_dtypes.finfo(array.dtype)
        moved = exact + noise * self.unit(array.dtype, growth) * (magnitudes(array) + floor)
        if underflows:
            # Kernels may flush what is below the normal range, and a wider type may keep what this one loses.
            tiny = np.finfo(np.float64 if array.dtype == np.float64 and not self.precision else np.float32).tiny
            moved += noise * max(float(tiny), float(limits.smallest_subnormal)) * self.random.integers(2)
            if self.random.random() < FLUSHED:
                moved = np.where(np.abs(exact) < tiny, 0, moved)
        if array.dtype not in HALVES:
            moved = np.where(np.isfinite(exact), np.clip(moved, limits.min, limits.max), exact)
        return np.asarray(moved).astype(array.dtype)


class Tolerance:
    """For the results of some steps under one feed. `precision` is the narrowest type to allow for, if not theirs."""

    def __init__(self, steps, feed, precision=None):
        self.steps, self.feed, self.precision = steps, feed, precision
        self.random = np.random.default_rng(0)
        self.samples, self.spread, self.latest = 0, {}, {}

    def objection(self, value, got):
        """What is wrong with `got` as this value, or None."""
        expected = value.arrays[self.feed]
        if (got.dtype, got.shape) != (expected.dtype, expected.shape):
            return f"{value.name} is {got.dtype}{list(got.shape)}, and not {expected.dtype}{list(expected.shape)}"
        if got.tobytes() == expected.tobytes():
            return None
        error, allowed = distance(got, expected), np.zeros(expected.shape)
        if value.rounded and value.is_float:
            sizes = magnitudes(expected)
            allowed = MARGIN * disturbance(value.dtype) * (sizes + np.median(sizes))
        while True:
            limit = np.maximum(allowed, MARGIN * self.spread.get(value.name, 0))
            wrong = error > limit
            if not wrong.any():
                return None
            if not value.rounded or self.samples == MOST_SAMPLES:
                at = tuple(int(i) for i in np.unravel_index(np.argmax(np.where(wrong, error, -1)), wrong.shape))
                return (
                    f"{value.name}{list(at)} is {got[at]!s}, and not {expected[at]!s} ± {limit[at]:.2g} "
                    f"({wrong.sum()} of {wrong.size} elements differ)"
                )
            self.sample()

    def sample(self):
        self.samples += 1
        earlier, disturbed = self.latest, {}
        for step in self.steps:
            if not any(value.rounded for value in step.outputs):
                continue
            # A fused op may compute a value anew, so two readers of it need not see the same rounding.
            sources = [earlier if self.random.random() < RECOMPUTED else disturbed for _ in step.inputs]
            exact = step.operands(self.feed).items()
            operands = {name: source.get(name, array) for source, (name, array) in zip(sources, exact, strict=True)}
            noise = Noise(self.random, np.float32 if step.ops & IN_FLOAT32 else self.precision, self.samples % 4 == 0)
            if step.rounds:
                data = step.node.input[:1] if step.node.op_type in FIRST_OPERAND_ONLY else list(operands)
                operands |= {name: noise.disturb(operands[name]) for name in data}
            try:
                results = step.evaluate(operands)
            except willow.Error:
                return
            for value, result in zip(step.outputs, results, strict=True):
                expected = value.arrays[self.feed]
                disturbed[value.name] = (
                    noise.disturb_result(step, operands, result, expected) if step.rounds else result
                )
                moved = distance(disturbed[value.name], expected)
                self.spread[value.name] = np.maximum(self.spread.get(value.name, 0), moved)
        self.latest = disturbed
