"""A graph under construction. Each node is evaluated as it is added, so makers see real shapes and elements."""

import itertools
from functools import cache

import numpy as np
import onnx
from onnx import helper

import willowrt as willow

from .data import Data
from .steps import FLOATS, HALVES, Step, Value, element_type, nodes_within
from .tolerance import magnitudes

#: Keeps the reference evaluator quick.
MOST_ELEMENTS = 50_000
#: Later nodes take only values below this, so that no sum or square overflows in one order and not in another.
LARGEST_OPERAND = 1e9

#: The ops whose floating-point results are fully decided: they move, choose or convert elements.
EXACT = {
    *("Abs", "Neg", "Sign", "Relu", "Ceil", "Floor", "Round", "Min", "Max", "Clip", "Where", "ThresholdedRelu"),
    *("Cast", "CastLike", "Identity", "Dropout", "Constant", "ConstantOfShape", "EyeLike", "OneHot", "Trilu"),
    *("Concat", "DepthToSpace", "SpaceToDepth", "Expand", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Tile"),
    *("Transpose", "Gather", "GatherElements", "GatherND", "Pad", "Slice", "Split", "ReverseSequence", "Compress"),
    *("MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin", "Hardmax", "TopK", "Unique", "CenterCropPad", "Mod"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN", "IsInf", "ArgMax", "ArgMin", "NonZero"),
    *("Shape", "Size", "Range", "NonMaxSuppression", "MaxUnpool", "If", "Loop", "Scan"),
}


class Rejected(Exception):
    """The nodes that a maker wanted do not suit its operands, the opset, or one of the feeds."""


def require(condition):
    if not condition:
        raise Rejected


@cache
def schema_of(op, opset, domain):
    try:
        return onnx.defs.get_schema(op, opset, domain)
    except onnx.defs.SchemaError:
        return None


def allows(schema, position, dtype):
    formal = schema.inputs[min(position, len(schema.inputs) - 1)]
    return f"tensor({onnx.TensorProto.DataType.Name(element_type(dtype)).lower()})" in formal.types


def may_round(node, operands):
    def is_exact(inner):
        scatters = inner.op_type.startswith("Scatter") and all(a.name != "reduction" for a in inner.attribute)
        return scatters or inner.op_type in EXACT

    # Dividing by a power of two is exact, which leaves the ties to be rounded as ONNX says.
    if node.op_type == "QuantizeLinear":
        return (np.frexp(operands[1].arrays[0])[0] != 0.5).any()
    return any(value.is_float for value in operands) and not all(is_exact(inner) for inner in nodes_within(node))


class Graph(Data):
    def __init__(self, random, opset, feeds, peers, parent=None):
        super().__init__(random, feeds)
        self.opset, self.peers, self.parent = opset, peers, parent
        self.names = parent.names if parent else itertools.count()
        #: Subgraphs read these from the main graph.
        self.inputs, self.constants = (parent.inputs, parent.constants) if parent else ([], [])
        self.steps = []
        #: The inputs of a subgraph.
        self.formals = []
        #: What later nodes may read.
        self.pool = list(parent.pool) if parent else []

    def subgraph(self):
        return Graph(self.random, self.opset, self.feeds, self.peers, self)

    def value(self, prefix, arrays, **traits):
        return Value(f"{prefix}{next(self.names)}", [np.asarray(array) for array in arrays], **traits)

    def fed(self, arrays):
        self.inputs.append(self.value("in", arrays))
        return self.inputs[-1]

    def input(self, shape, dtype, **style):
        return self.fed([self.elements(own, dtype, **style) for own in self.each_feed(shape)])

    def constant(self, array, dtype=None):
        self.constants.append(self.value("c", [np.asarray(array, dtype)] * self.feeds, constant=True))
        return self.constants[-1]

    def parameter(self, array, dtype=None):
        """A constant, or at times an input that holds the same."""
        return self.fed([np.asarray(array, dtype)] * self.feeds) if self.chance(0.1) else self.constant(array, dtype)

    def weight(self, shape, dtype, scale=1.0):
        """Finite numbers: mostly a constant, which is an earlier one where that fits."""
        shape = list(shape)
        if not all(isinstance(size, int) for size in shape) or self.chance(0.1):
            return self.input(shape, dtype, scale=scale)
        earlier = [
            value
            for value in self.constants
            if value.name.startswith("w") and value.dtype == dtype and value.shape == shape
        ]
        if earlier and self.chance(0.5):
            return self.pick(*earlier)
        self.constants.append(self.value("w", [self.elements(shape, dtype, scale)] * self.feeds, constant=True))
        return self.constants[-1]

    def earlier(self, fits):
        """A value of the pool that fits, or None."""
        fitting = [value for value in self.pool if fits(value)]
        return self.pick(*fitting) if fitting else None

    def same(self, x):
        """A value of the same type and shape."""
        found = self.earlier(lambda value: value.dtype == x.dtype and value.shape == x.shape)
        return found if found and self.chance(0.7) else self.weight(x.shape, x.dtype)

    def partner(self, shape, dtype, widens=False):
        """A value that broadcasts to the shape, or with `widens` against it."""

        def fits(value):
            pairs = zip(reversed(value.shape), reversed(shape), strict=False)
            broadcasts = all(own in (1, size) or (widens and size == 1) for own, size in pairs)
            return value.dtype == dtype and broadcasts and (widens or value.rank <= len(shape))

        found = self.earlier(fits)
        if found and self.chance(0.5):
            return found
        own = [size if self.chance(0.5) else 1 for size in shape][self.pick(0, 0, 1, len(shape)) :]
        if widens and self.chance(0.15):
            own = [self.pick(1, 2), *(self.pick(1, 3) if size == 1 else size for size in shape)]
        return self.weight(own, dtype)

    def op(self, op, *inputs, outputs=None, domain="", bodies=(), **named):
        """Adds a node, and returns its value, or a list of `outputs` values.

        A named argument becomes an attribute or an input, whichever the opset has. None leaves it out.
        """
        inputs, attributes = list(inputs), {name: given for name, given in named.items() if given is not None}
        if not domain:
            self.fit_to_schema(schema_of(op, self.opset, domain), inputs, attributes)
        names = [f"v{next(self.names)}" for _ in range(outputs or 1)]
        node = helper.make_node(op, [value.name if value else "" for value in inputs], names, domain=domain)
        for name, given in attributes.items():
            kind = onnx.AttributeProto.INTS if isinstance(given, list) and not given else None
            node.attribute.append(helper.make_attribute(name, given, attr_type=kind))
        read = list(dict.fromkeys([*filter(None, inputs), *(value for body in bodies for value in body.captured())]))
        rounds = may_round(node, read)
        inner = [value for body in bodies for step in body.steps for value in [*step.inner, *step.outputs]]
        step = Step(node, self.opset, read, rounds, inner)
        rounded = op not in ("Shape", "Size") and (rounds or any(value.rounded for value in read))
        results = zip(*(self.evaluate(step, feed) for feed in range(self.feeds)), strict=True)
        step.outputs = [Value(name, list(x), rounded=rounded) for name, x in zip(names, results, strict=True)]
        require(all(array.ndim == value.rank for value in step.outputs for array in value.arrays))
        for feed in range(self.feeds):
            self.peers.check(step, feed)
        self.steps.append(step)
        return step.outputs if outputs else step.outputs[0]

    def fit_to_schema(self, schema, inputs, attributes):
        require(schema and not schema.deprecated)
        formals = [formal.name for formal in schema.inputs]
        for name, given in list(attributes.items()):
            if name in schema.attributes:
                require(not isinstance(given, Value))
                attributes[name] = float(given) if isinstance(given, np.ndarray) else given
                continue
            require(name in formals)
            position = formals.index(name)
            inputs.extend([None] * (position + 1 - len(inputs)))
            dtype = np.int64 if isinstance(given, list | int) else None
            inputs[position] = given if isinstance(given, Value) else self.parameter(given, dtype)
            del attributes[name]
        require(len(inputs) <= schema.max_input)
        require(all(allows(schema, position, value.dtype) for position, value in enumerate(inputs) if value))

    def evaluate(self, step, feed):
        operands = step.operands(feed)
        try:
            results = step.evaluate(operands)
        except willow.Error as error:
            self.peers.check_refusal(step, feed, str(error))
            raise Rejected from None
        require(all(result.size <= MOST_ELEMENTS for result in results))
        # Willow may compute in a wider type, and then does not overflow where a 16-bit one does.
        if step.rounds and step.is_generic and any(x.dtype in HALVES and np.isinf(x).any() for x in results):
            wide = Step.evaluate(*step.in_float32(operands, HALVES))
            require(all(np.array_equal(np.isinf(a), np.isinf(b)) for a, b in zip(results, wide, strict=True)))
        return results

    def captured(self):
        """What a subgraph reads from outside."""
        own = {value for step in self.steps for value in step.outputs}
        read = [value for step in self.steps for value in step.inputs]
        return [value for value in read if value not in own and value not in self.formals]

    def attempt(self, maker, x, accepts=lambda _: True):
        """Calls `maker(self, x)`, and returns its result. If it is rejected, undoes it and returns None."""
        lists = (self.steps, self.inputs, self.constants, self.pool)
        lengths = [len(items) for items in lists]
        try:
            result = maker(self, x)
            require(accepts(result) and self.is_tame(result))
        except Rejected:
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]
            return None
        made = [value for step in self.steps[lengths[0] :] for value in step.outputs]
        self.pool += [value for value in made if value is not result and self.is_tame(value) and self.chance(0.3)]
        self.pool.append(result)
        return result

    @staticmethod
    def is_tame(value):
        return value.dtype not in FLOATS or all(magnitudes(x).max(initial=0) < LARGEST_OPERAND for x in value.arrays)
