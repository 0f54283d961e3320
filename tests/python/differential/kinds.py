"""The ways in which ONNX runtimes are known to go wrong, and whether a case could show each."""

from collections import Counter

import numpy as np

from .steps import FLOATS


def of_op(case, *ops):
    return [step for step in case.steps if step.node.op_type in ops]


def readers(case):
    return Counter(value for step in case.steps for value in step.inputs)


def produced_by(case, value, *ops):
    return any(value in step.outputs for step in of_op(case, *ops))


def shared_weight(case):
    return any(value.name.startswith("w") and count > 1 for value, count in readers(case).items())


def intermediate_as_output(case):
    return any(value in readers(case) and produced_by(case, value, "Conv", "MatMul") for value in case.outputs)


def dropped_axes_before_broadcast(case):
    """As in a layer norm or a softmax with `keepdims=0`."""
    dropping = [step for step in case.steps if step.attribute("keepdims") == 0]
    return any(step.outputs[0] in user.inputs for step in dropping for user in of_op(case, "Add", "Sub", "Div"))


def pad_before_window(case):
    return any(produced_by(case, step.inputs[0], "Pad") for step in of_op(case, "Conv", "MaxPool", "AveragePool"))


def widening_operand(case):
    steps = of_op(case, "Add", "Mul")
    return any(
        value.constant and value.rank > min(x.rank for x in step.inputs) > 0 for step in steps for value in step.inputs
    )


def lossy_cast_pair(case):
    return any(
        second.inputs == first.outputs
        and second.outputs[0].dtype == first.inputs[0].dtype
        and second.outputs[0].arrays[0].tobytes() != first.inputs[0].arrays[0].tobytes()
        for first in of_op(case, "Cast")
        for second in of_op(case, "Cast")
    )


def integers_beyond_floats(case):
    data = [array for feed in case.feeds for array in feed.values() if array.ndim > 1]
    return any(array.dtype == np.int64 and any(float(n) != n for n in array.ravel().tolist()) for array in data)


def residual_on_an_input(case):
    steps = of_op(case, "Add", "Sub", "Mul")
    return any(x.name in case.feeds[0] and x.shape == step.outputs[0].shape for step in steps for x in step.inputs)


def loop_returns_its_counter(case):
    bodies = [step.attribute("body") for step in of_op(case, "Loop")]
    return any(
        node.op_type == "Identity" and node.input[0] == body.input[0].name for body in bodies for node in body.node
    )


def one_name_for_two_sizes(case):
    sizes = {
        (dim.dim_param, size)
        for declared in case.model.graph.input
        if declared.name in case.feeds[-1]
        for dim, size in zip(declared.type.tensor_type.shape.dim, case.feeds[-1][declared.name].shape, strict=True)
        if dim.dim_param
    }
    return len(sizes) > len(dict(sizes))


def wrong_declared_output(case):
    shapes = [[dim.dim_value for dim in output.type.tensor_type.shape.dim] for output in case.model.graph.output]
    return any(
        shape and all(shape) and len(shape) != value.rank for shape, value in zip(shapes, case.outputs, strict=True)
    )


def ceil_mode(case):
    return any(step.attribute("ceil_mode") for step in case.steps)


def nearest_resize_with_ties(case):
    return any(
        b"prefer" in step.attribute("nearest_mode") and step.attribute("mode") == b"nearest"
        for step in of_op(case, "Resize")
    )


def sum_of_no_terms(case):
    steps = of_op(case, "MatMul", "Gemm", "ReduceSum")
    pairs = [pair for step in steps for pair in zip(step.inputs[0].arrays, step.outputs[0].arrays, strict=True)]
    return any(terms.size == 0 and sums.size > 0 for terms, sums in pairs)


def negative_step(case):
    return any(len(step.node.input) == 5 and (step.inputs[-1].arrays[0] < 0).any() for step in of_op(case, "Slice"))


def negative_index(case):
    return any(step.inputs[1].arrays[0].ndim and (step.inputs[1].arrays[0] < 0).any() for step in of_op(case, "Gather"))


def nan_meets_a_limit(case):
    operands = [step.inputs[0].arrays[0] for step in of_op(case, "Relu", "Clip", "Max", "Min")]
    return any(array.dtype in FLOATS and np.isnan(array).any() for array in operands)


def squares_beyond_float16(case):
    operands = [step.inputs[0].arrays[0] for step in case.steps if "Normalization" in step.node.op_type]
    return any(array.dtype == np.float16 and np.isinf(array[np.isfinite(array)] ** 2).any() for array in operands)


def byte_products(case):
    return bool(of_op(case, "MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv"))


def sizes_from_data(case):
    return bool(of_op(case, "NonZero", "Compress", "Unique"))


def several_shapes(case):
    return len({tuple(array.shape for array in feed.values()) for feed in case.feeds}) > 1


IN_GRAPHS = (
    *(shared_weight, intermediate_as_output, dropped_axes_before_broadcast, pad_before_window, widening_operand),
    *(lossy_cast_pair, integers_beyond_floats, residual_on_an_input, loop_returns_its_counter, one_name_for_two_sizes),
    *(wrong_declared_output, ceil_mode, nearest_resize_with_ties, sum_of_no_terms, negative_step, negative_index),
    *(nan_meets_a_limit, squares_beyond_float16, byte_products, sizes_from_data, several_shapes),
)


def kinds_in(case, extra):
    return frozenset([extra.__name__, *(kind.__name__ for kind in IN_GRAPHS if kind(case))])
