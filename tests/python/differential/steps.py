"""Values, and steps: single nodes that can be evaluated alone, on fixed shapes, with nothing to rewrite or fuse."""

import copy
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

import willowrt as willow

HALVES = (np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16))
FLOATS = (np.dtype(np.float32), np.dtype(np.float64), *HALVES)


class Finding(Exception):
    """A fault in Willow."""


@dataclass(eq=False)
class Value:
    name: str
    #: What it holds under each of the graph's feeds.
    arrays: list
    constant: bool = False
    #: Whether correct implementations may differ on it.
    rounded: bool = False

    @property
    def dtype(self):
        return self.arrays[0].dtype

    @property
    def is_float(self):
        return self.dtype in FLOATS

    @property
    def rank(self):
        return self.arrays[0].ndim

    @property
    def shape(self):
        """An axis that differs between the feeds has a tuple of sizes."""
        return [merged(sizes) for sizes in zip(*(array.shape for array in self.arrays), strict=True)]

    def least(self, axis):
        return min(array.shape[axis] for array in self.arrays)


def merged(sizes):
    return int(sizes[0]) if len(set(sizes)) == 1 else tuple(int(size) for size in sizes)


def element_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def model_of(graph, opset, functions=()):
    imports = [
        helper.make_opsetid("", opset),
        *(helper.make_opsetid(domain, 1) for domain in ("com.microsoft", "local")),
    ]
    for function in functions:
        function.opset_import.extend(imports)
    return helper.make_model(graph, opset_imports=imports, functions=functions, ir_version=10)


def nodes_within(node):
    """The node, and those of its subgraphs."""
    yield node
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from nodes_within(inner)


@dataclass(eq=False)
class Step:
    node: onnx.NodeProto
    opset: int
    #: With those that its subgraphs read.
    inputs: list
    #: Whether the op itself may round in more than one way.
    rounds: bool
    #: The values that its subgraphs make in their first turn.
    inner: list
    outputs: list = ()

    def operands(self, feed):
        return {value.name: value.arrays[feed] for value in self.inputs}

    @property
    def ops(self):
        """With those of its subgraphs."""
        return {node.op_type for node in nodes_within(self.node)}

    def attribute(self, name, default=None):
        return next((helper.get_attribute_value(a) for a in self.node.attribute if a.name == name), default)

    def alone(self, operands):
        """A serialised model of this node, and its feed."""
        constants = {value.name for value in self.inputs if value.constant}
        feed = {name: array for name, array in operands.items() if name not in constants}
        graph = helper.make_graph(
            [self.node],
            "step",
            [helper.make_tensor_value_info(name, element_type(x.dtype), x.shape) for name, x in feed.items()],
            [onnx.ValueInfoProto(name=name) for name in self.node.output],
            [numpy_helper.from_array(array, name) for name, array in operands.items() if name in constants],
        )
        return model_of(graph, self.opset).SerializeToString(), feed

    def evaluate(self, operands):
        model, feed = self.alone(operands)
        return list(willow.compile(model, device="reference").run(feed).values())

    @property
    def is_generic(self):
        """Whether the node computes the same function on operands of another floating-point type."""
        typed = ("Cast", "CastLike", "BitCast", "ConstantOfShape")
        return self.node.op_type not in typed and "uantize" not in self.node.op_type

    def in_float32(self, operands, types):
        """A generic step and its operands, with float32 in place of those types."""
        node, codes = copy.deepcopy(self.node), [element_type(dtype) for dtype in types]
        for attribute in [attribute for inner in nodes_within(node) for attribute in inner.attribute]:
            if attribute.name == "to" and attribute.i in codes:
                attribute.i = onnx.TensorProto.FLOAT
            for declared in [*attribute.g.input, *attribute.g.output]:
                if declared.type.tensor_type.elem_type in codes:
                    declared.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        operands = {name: x.astype(np.float32) if x.dtype in types else x for name, x in operands.items()}
        return replace(self, node=node), operands

    def __str__(self):
        attributes = ", ".join(helper.printable_attribute(a) for a in self.node.attribute)
        inputs = ", ".join(f"{value.name}: {value.dtype}{value.shape}" for value in self.inputs)
        return f"{', '.join(self.node.output)} = {self.node.op_type}-{self.opset}<{attributes}>({inputs})"
