"""If, Loop and Scan, with bodies that read outer values, pass values through, and return their counters."""

import numpy as np
from onnx import helper

from ..graph import require
from ..steps import FLOATS, element_type
from . import elementwise, layers, movement

#: A body is disturbed only at its edges, so it holds no op that magnifies an error made within.
STEADY = (
    *(elementwise.activation, elementwise.arithmetic, elementwise.arithmetic, elementwise.clip, layers.matmul),
    *(layers.conv, layers.pool, layers.softmax, movement.transpose, movement.from_sizes),
)


def grow(body, x):
    """A value of the type and shape of x, which may be x."""
    makers = STEADY if body.parent.parent else (*STEADY, branch, loop)
    for _ in range(body.pick(0, 2, 4, 6)):
        x = body.attempt(body.pick(*makers), x, lambda y, x=x: (y.dtype, y.shape) == (x.dtype, x.shape)) or x
    return x


def bounded(body, x):
    return body.op("Tanh", x) if x.is_float and x.name.startswith("v") else x


def as_proto(body, inputs, outputs):
    def declared(value):
        return helper.make_tensor_value_info(value.name, element_type(value.dtype), [None] * value.rank)

    # A subgraph's outputs must be its own, and distinct.
    own = {value for step in body.steps for value in step.outputs}
    outputs = [y if y in own and y not in outputs[:i] else body.op("Identity", y) for i, y in enumerate(outputs)]
    nodes = [step.node for step in body.steps]
    return helper.make_graph(nodes, "body", map(declared, inputs), map(declared, outputs))


def flag(g, x):
    """A condition from an input, from a size, or from data."""
    if x.rank and g.chance(0.3):
        size = g.op("Squeeze", movement.size_of(g, x, movement.any_axis(g, x)), axes=[0])
        return g.op(g.pick("Greater", "Equal"), size, g.constant(g.pick(1, 2, 7)))
    if not x.rounded and x.dtype != bool and all(array.size for array in x.arrays) and g.chance(0.5):
        return g.op("Greater", g.op("ReduceMax", x, keepdims=0), g.constant(2, x.dtype))
    return g.fed([np.bool_(g.chance(0.5)) for _ in range(g.feeds)]) if g.chance(0.9) else g.constant(g.chance(0.5))


def branch(g, x):
    condition, count = flag(g, x), g.pick(1, 1, 2)
    bodies = g.subgraph(), g.subgraph()
    then, otherwise = (as_proto(body, [], [grow(body, x) for _ in range(count)]) for body in bodies)
    return g.pick(*g.op("If", condition, then_branch=then, else_branch=otherwise, bodies=bodies, outputs=count))


def formal(body, arrays):
    """An input of a body, holding what it does in the first turn."""
    body.formals.append(body.value("p", arrays, rounded=arrays[0].dtype in FLOATS))
    return body.formals[-1]


def loop(g, x):
    scans, stops = g.chance(0.5), g.chance(0.3)
    turns = [np.int64(g.between(int(scans), 4)) for _ in range(g.feeds)]
    count = g.fed(turns) if g.chance(0.5) else g.constant(turns[0])
    initial = [x, g.same(x)][: g.pick(1, 2)]
    body = g.subgraph()
    counter, going = formal(body, [np.int64(0)] * g.feeds), formal(body, [np.True_] * g.feeds)
    carried = [formal(body, value.arrays) for value in initial]
    body.pool += carried
    y = carried[0]
    if x.dtype != bool and g.chance(0.5):
        y = body.op("Add", y, body.op("Cast", counter, to=element_type(x.dtype)))
    # With two carried values, each turn swaps them.
    results = [*carried[1:], bounded(body, grow(body, y))]
    results += [g.pick(counter, y, results[-1])] * scans
    again = body.op("Less", counter, g.constant(g.pick(0, 2))) if stops else going
    proto = as_proto(body, [counter, going, *carried], [again, *results])
    return g.pick(*g.op("Loop", count, g.constant(True), *initial, body=proto, bodies=[body], outputs=len(results)))


def scan(g, x):
    axis = movement.any_axis(g, x)
    require(x.dtype != bool and x.least(axis) > 0 and max(array.shape[axis] for array in x.arrays) <= 8)
    body = g.subgraph()
    item = formal(body, [array.take(0, axis) for array in x.arrays])
    initial = g.weight(item.shape, x.dtype)
    state = formal(body, initial.arrays)
    body.pool += [item, state]
    y = bounded(body, grow(body, body.op("Add", state, item)))
    attributes = {
        "body": as_proto(body, [state, item], [y, g.pick(y, state, item)]),
        "scan_input_axes": [g.spelled(axis, x.rank)],
        "scan_output_axes": [g.spelled(movement.any_axis(g, x), x.rank)],
        "scan_input_directions": [g.pick(0, 1)],
        "scan_output_directions": [g.pick(0, 1)],
    }
    return g.pick(*g.op("Scan", initial, x, num_scan_inputs=1, **attributes, bodies=[body], outputs=2))


def growing_loop(g, x):
    """Each turn appends to the carried value, as a decoder does to its past."""
    axis, body = movement.any_axis(g, x), g.subgraph()
    counter, going = formal(body, [np.int64(0)] * g.feeds), formal(body, [np.True_] * g.feeds)
    carried = formal(body, x.arrays)
    longer = body.op("Concat", carried, grow(body, x), axis=axis)
    require(max(array.size for array in x.arrays) < 10_000)
    count = g.fed([np.int64(g.between(0, 3)) for _ in range(g.feeds)])
    proto = as_proto(body, [counter, going, carried], [going, longer])
    return g.op("Loop", count, g.constant(True), x, body=proto, bodies=[body])
