"""From ATen's nodes to ONNX's, through the Builder. Each node already knows its result's type and symbolic shape."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import sympy
import torch
from torch._prims_common import compute_elementwise_output_logical_to_physical_perm

from willowrt.builder import Builder, TensorInfo

OPSET = 21

#: A converter takes the translation and the node's arguments, and gives a tensor's id, or a list for several results.
Converters = Mapping[Any, Callable[..., Any]]

_PLAIN_TYPES = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64")
NUMPY_TYPES: dict[Any, Any] = {getattr(torch, name): np.dtype(name) for name in _PLAIN_TYPES}
NUMPY_TYPES[torch.bfloat16] = np.dtype(ml_dtypes.bfloat16)


class Unsupported(Exception):
    """This use of an op is left to PyTorch."""


def require(condition: object) -> None:
    if not condition:
        raise Unsupported


def example(argument: Any) -> Any:
    """The fake tensor or symbolic number that a node stands for. Other arguments stand for themselves."""
    return argument.meta.get("val") if isinstance(argument, torch.fx.Node) else argument


def expression(size: Any) -> Any:
    size = example(size)
    return size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(operator.index(size))


def fixed(size: Any) -> int:
    require(expression(size).is_Integer)
    return int(expression(size))


def widened(dtype: Any) -> Any:
    """PyTorch computes 16-bit floats in float32, and rounds each op's result."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def memory_order(tensor: Any) -> list[int]:
    """Its axes from the outermost to the innermost."""
    order, _ = compute_elementwise_output_logical_to_physical_perm(tensor)
    return list(order)


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


class Translation:
    """One model under construction. `provide` adds what comes from outside it: a tensor's node, or a size's symbol."""

    def __init__(self, converters: Converters, provide: Callable[[Translation, Any], str | None]) -> None:
        self.builder = Builder(opsets={"ai.onnx": OPSET})
        self._converters, self._provide = converters, provide
        #: For nodes, and for expressions of sizes, which are int64[1].
        self.ids: dict[Any, Any] = {}
        #: The node that is being translated.
        self.node: Any = None

    @property
    def result(self) -> Any:
        """Its fake result, or the first of several."""
        value = example(self.node)
        return value[0] if isinstance(value, tuple | list) else value

    def id_of(self, node: Any) -> Any:
        if node not in self.ids:
            self.ids[node] = self._provide(self, node) or self._convert(node)
        return self.ids[node]

    def _convert(self, node: Any) -> Any:
        if node.target is operator.getitem:
            results, index = self.id_of(node.args[0]), node.args[1]
            require(index < len(results))
            return self.cast(results[index], example(node).dtype)
        outer, self.node = self.node, node
        result = self._converters[node.target](self, *node.args, **node.kwargs)
        self.node = outer
        return result if isinstance(result, list) else self.cast(result, example(node).dtype)

    def op(self, kind: str, *inputs: str, **attributes: object) -> str:
        return self.builder.addNode(OPSET, kind, inputs, 1, attributes, self.node.name if self.node else "")[0]

    def constant(self, value: Any, dtype: Any = torch.int64) -> str:
        with np.errstate(over="ignore"):
            return self.op("Constant", value=np.array(value, NUMPY_TYPES[dtype]))

    def cast(self, tensor: str, dtype: Any) -> str:
        if self.builder.getTensorDataType(tensor).name == _onnx_name(dtype):
            return tensor
        return self.op("Cast", tensor, to=NUMPY_TYPES[dtype])

    def tensor(self, argument: Any, dtype: Any = None) -> str:
        """A tensor or a number, in that type. The default is the one that the result is computed in."""
        dtype = dtype or widened(self.result.dtype)
        value = example(argument)
        if isinstance(value, torch.Tensor):
            return self.cast(self.id_of(argument), dtype)
        if isinstance(value, torch.SymInt):
            return self.cast(self.op("Squeeze", self.size(value)), dtype)
        require(isinstance(value, bool | int | float))
        return self.constant(value, dtype)

    def same(self, node: Any) -> str:
        """A tensor, in its own type."""
        return self.tensor(node, example(node).dtype)

    def size(self, size: Any) -> str:
        return self._evaluated(expression(size))

    def sizes(self, sizes: Sequence[Any]) -> str:
        if all(expression(size).is_Integer for size in sizes):
            return self.constant(list(map(fixed, sizes)))
        return self.op("Concat", *map(self.size, sizes), axis=0)

    def reshape(self, tensor: str, sizes: Sequence[Any]) -> str:
        return self.op("Reshape", tensor, self.sizes(sizes), allowzero=1)

    def transpose(self, tensor: str, order: Sequence[int]) -> str:
        return tensor if list(order) == sorted(order) else self.op("Transpose", tensor, perm=order)

    def _evaluated(self, size: Any) -> str:
        if size not in self.ids:
            self.ids[size] = self._provide(self, size) if size.is_Symbol else self._spelled(size)
        return str(self.ids[size])

    def _spelled(self, size: Any) -> str:
        if size.is_Integer:
            return self.constant([int(size)])
        kind, parts = type(size).__name__, size.args
        if kind in ("Pow", "PowByNatural") and parts[1].is_Integer and parts[1] > 0:
            kind, parts = "Mul", [parts[0]] * int(parts[1])
        ops = {"Add": "Add", "Mul": "Mul", "Min": "Min", "Max": "Max", "Mod": "Mod", "PythonMod": "Mod"}
        require(kind in ops or kind in ("FloorDiv", "CleanDiv"))
        ids = [self._evaluated(part) for part in parts]
        if kind not in ops:
            # ONNX's division truncates.
            whole = ids[0] if parts[0].is_nonnegative else self.op("Sub", ids[0], self.op("Mod", *ids))
            return self.op("Div", whole, ids[1])
        return functools.reduce(functools.partial(self.op, ops[kind]), ids)


@functools.cache
def _onnx_name(dtype: Any) -> str:
    return TensorInfo(NUMPY_TYPES[dtype], []).dataType().name


def table(entries: Mapping[str, Callable[..., Any]]) -> Converters:
    """Each key lists overloads, as in "add.Tensor add.Scalar". A bare name stands for its default."""
    return {
        operator.attrgetter(name if "." in name else f"{name}.default")(torch.ops.aten): converter
        for names, converter in entries.items()
        for name in names.split()
    }
