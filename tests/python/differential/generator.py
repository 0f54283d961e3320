"""Turns a seed into a case: a model, its feeds, and what its outputs must be."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .graph import Graph
from .makers import contrib, control, elementwise, layers, movement, quantized, rare, spellings
from .steps import FLOATS, element_type, model_of

OPSETS = (9, 10, 11, 12, 13, 14, 16, 17, 17, 18, 19, 20, 21, 21, 22, 23, 23, 23, 24, 24)

ELEMENTWISE = (
    *(elementwise.activation, elementwise.arithmetic) * 3,
    *(elementwise.function, elementwise.threshold, elementwise.with_scalar, elementwise.with_scalar),
    *(elementwise.division, elementwise.power, elementwise.shift, elementwise.clip, elementwise.prelu),
    *(elementwise.comparison, elementwise.selection, elementwise.cast, elementwise.cast),
)
MOVEMENT = (
    *(movement.transpose, movement.reshape, movement.slice_, movement.concat, movement.gather) * 2,
    *(movement.change_rank, movement.split, movement.pad, movement.repeat, movement.blocks, movement.triangle),
    *(movement.scatter, movement.from_sizes, movement.data_dependent, spellings.sandwich, spellings.twice),
)
PICTURES = (
    *(layers.conv, layers.dense_conv, spellings.fused_layer) * 3,
    *(layers.pool, layers.resize) * 2,
    *(layers.conv_transpose, layers.batch_norm, layers.norm, layers.grid_sample, spellings.gated_activation),
)
SEQUENCES = (
    *(layers.matmul, layers.reduction, spellings.attention, spellings.layer_norm) * 2,
    *(layers.gemm, layers.einsum, layers.softmax, layers.norm, layers.along_axis, layers.recurrence),
    *(spellings.softmax, spellings.gated_activation, spellings.attention_op, spellings.fused_layer),
    spellings.one_hot_product,
)
CONTROL = (control.branch, control.loop, control.scan, control.branch, control.loop, control.growing_loop)
QUANTIZED = (quantized.layer, quantized.layer, quantized.round_trip, contrib.few_bit_product, contrib.on_bytes)
SPECIAL = (
    *(contrib.fused, contrib.skip_norm, contrib.multi_head_attention, contrib.group_query_attention),
    *(rare.fourier, rare.regions, rare.suppression, rare.rearrangement, rare.rotary_embedding),
)
#: Tuned kernels among views, so that each meets every layout.
LAYOUTS = (
    *(movement.transpose, movement.concat, layers.softmax, layers.reduction) * 2,
    *(movement.reshape, movement.slice_, movement.pad, movement.repeat, elementwise.arithmetic, layers.along_axis),
    *(layers.matmul, layers.conv, layers.pool, layers.resize, layers.norm, spellings.attention),
)
#: A graph draws half of its makers from one family, so that those meet each other, and the rest from any.
FAMILIES = (ELEMENTWISE, MOVEMENT, PICTURES, SEQUENCES, CONTROL, QUANTIZED, SPECIAL)
EVERYTHING = tuple(maker for family in FAMILIES for maker in family)


@dataclass
class Case:
    model: onnx.ModelProto
    feeds: list
    #: Values, which hold the expected results.
    outputs: list
    steps: list


def first_input(g, family):
    def size(*choices):
        rare = (0,) if g.chance(0.06) else ()
        return g.open_size(*choices, *rare * 3) if g.chance(0.6) else g.pick(*choices, *rare * 3)

    if family is LAYOUTS:
        # An open size that is 1 changes which axis is innermost.
        shape = [g.open_size(1, 1, 3, 9, 17) if g.chance(0.6) else g.pick(1, 2, 8, 16) for _ in range(g.between(2, 4))]
        return g.input(shape, g.pick(*[np.float32] * 4, np.float16, np.int64))
    if family is PICTURES and g.chance(0.4):
        # Wide enough for Winograd, and for more than one task.
        shape = [size(1, 1, 2), g.pick(16, 32, 48, 64), size(8, 14, 19), size(9, 12, 20)]
    elif family in (SEQUENCES, QUANTIZED) and g.chance(0.15):
        # More than one block of rows, and of depth.
        shape = [size(1, 2), size(1, 13, 40), g.pick(128, 300, 520)]
    elif family is PICTURES or g.chance(0.25):
        sizes = g.pick(*[[(1, 2, 7, 12, 17), (1, 3, 8, 13, 20)]] * 4, [(1, 5, 40)], [(1, 2, 5)] * 3)
        shape = [size(1, 1, 2, 3), g.pick(*layers.CHANNELS), *(size(*choices) for choices in sizes)]
    else:
        shape = [size(1, 2, 3, 4, 5, 8) for _ in range(g.pick(0, 1, 1, 2, 2, 2, 3, 4))]
        shape += [g.pick(*layers.CHANNELS, size(1, 4, 19), *shape[-1:])] * g.chance(0.95)
    others = (
        FLOATS if family in (PICTURES, QUANTIZED, SPECIAL) or g.chance(0.5) else (*elementwise.TYPES, *[np.int64] * 4)
    )
    dtype = np.dtype(np.float32 if g.chance(0.5) else g.pick(*others))
    return g.input(
        shape, dtype, scale=g.pick(*[1] * 7, 0.01, 10, 300), special=g.chance(0.25 if dtype in FLOATS else 0.6)
    )


def grow(g):
    family = g.pick(*FAMILIES, PICTURES, PICTURES, SEQUENCES, LAYOUTS, LAYOUTS)
    g.pool.append(first_input(g, family))
    wanted = g.between(1, 7)
    for _ in range(4 * wanted):
        maker = g.pick(*(family if family is LAYOUTS or g.chance(0.5) else EVERYTHING))
        operands = [g.pool[-1]] * g.chance(0.7) + [g.pick(*g.pool) for _ in range(2)]
        wanted -= any(g.attempt(maker, x) for x in operands)
        if wanted == 0:
            break


def as_call(node, functions):
    """Moves the node into a function of its own."""
    inputs = list(dict.fromkeys(filter(None, node.input)))
    functions.append(helper.make_function("local", f"f{len(functions)}", inputs, node.output, [node], []))
    return helper.make_node(functions[-1].name, inputs, node.output, domain="local")


def declared_input(g, value, naming):
    def declared(axis, size):
        if isinstance(size, int) and (g.feeds == 1 or g.chance(0.85)):
            return size
        return {"honest": f"size{size}", "by axis": f"axis{axis}", "alike": "None", "blank": None, "negative": -1}[
            naming
        ]

    shape = [declared(axis, size) for axis, size in enumerate(value.shape)]
    return helper.make_tensor_value_info(value.name, element_type(value.dtype), shape)


def declared_result(g, value):
    """Without a shape, or with one that is as likely wrong as right."""
    shape = g.pick(None, value.arrays[0].shape, ["None"] * value.rank, [g.pick(1, 5) for _ in range(g.between(0, 4))])
    return helper.make_tensor_value_info(value.name, element_type(value.dtype), shape)


def generate(seed, peers):
    """Raises Finding if Willow and the peers disagree on a step."""
    random = np.random.default_rng(seed)
    g = Graph(random, int(random.choice(OPSETS)), int(random.choice([1, 1, 2, 3])), peers)
    grow(g)
    results = [value for step in g.steps for value in step.outputs]
    read = {value for step in g.steps for value in step.inputs}
    share = g.pick(0, 0, 0.1, 0.4)
    outputs = [value for value in results if g.chance(share if value in read else 0.8)]
    outputs = list(
        dict.fromkeys([*outputs, g.pool[-1], *(value for value in g.inputs + g.constants if g.chance(0.01))])
    )

    functions = []
    nodes = [as_call(step.node, functions) if g.chance(0.03) and len(step.ops) == 1 else step.node for step in g.steps]
    if g.chance(0.1):
        g.random.shuffle(nodes)
    initializers, listed = [], list(g.inputs)
    for value in g.constants:
        tensor = numpy_helper.from_array(value.arrays[0], value.name)
        if g.chance(0.1) and value.dtype in (np.float32, np.int64):
            nodes.insert(0, helper.make_node("Constant", [], [value.name], value=tensor))
        else:
            initializers.append(tensor)
            listed += [value] * g.chance(0.05)
    naming = g.pick("honest", "honest", "by axis", "alike", "blank", "negative")
    graph = helper.make_graph(
        nodes,
        f"seed {seed}",
        [declared_input(g, value, naming) for value in listed],
        [declared_result(g, value) for value in outputs],
        initializers,
        value_info=[declared_result(g, value) for value in results if value not in outputs and g.chance(0.1)],
    )
    feeds = [{value.name: value.arrays[feed] for value in g.inputs} for feed in range(g.feeds)]
    return Case(model_of(graph, g.opset, functions), feeds, outputs, g.steps)
