"""An ONNX model as a graph, to look at, change and optimise."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from willowrt import _core
from willowrt._arguments import Path, Shapes, checked_path, listed, whole_shapes
from willowrt._core import Error

if TYPE_CHECKING:
    import onnx
    from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Node:
    """A node of the main graph, as ONNX has it. `dataclasses.replace` makes one that differs."""

    op: str
    #: An empty name leaves out an optional one.
    inputs: Sequence[str]
    outputs: Sequence[str]
    #: Numbers, strings, lists of either, and arrays. Any other kind, such as a subgraph, is its serialised message.
    attributes: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    domain: str = ""


def _node(node: _core.ModelNode) -> Node:
    return Node(node.op, tuple(node.inputs), tuple(node.outputs), node.attributes, node.name, node.domain)


def _core_node(node: Node) -> _core.ModelNode:
    try:
        return _core.ModelNode(
            node.op, listed(node.inputs), listed(node.outputs), dict(node.attributes), node.name, node.domain
        )
    except (AttributeError, TypeError):
        raise Error(f"a Node with the names of tensors is needed, but this is {node!r}") from None


class Model:
    """Made from the path of an ONNX file, its content, or an `onnx.ModelProto`. `str` gives a line for each node."""

    def __init__(self, model: Path | bytes | onnx.ModelProto | _core.Model) -> None:
        if isinstance(model, _core.Model):
            self._model = model
        elif isinstance(model, str | os.PathLike):
            self._model = _core.Model.load(model)
        elif isinstance(model, bytes | bytearray | memoryview):
            self._model = _core.Model.parse(bytes(model))
        elif hasattr(model, "SerializeToString"):
            self._model = _core.Model.parse(model.SerializeToString())
        else:
            raise Error(f"a model is a path, bytes or an onnx.ModelProto, but this is a {type(model).__name__}")

    def __str__(self) -> str:
        return self._model.to_string()

    def save(self, path: Path) -> None:
        """The file appears whole or not at all. Past 2 GiB, the weights go to `path` with ".data" added."""
        self._model.save(checked_path(path))

    def serialize(self) -> bytes:
        return self._model.serialize()

    def opset(self, domain: str = "") -> int:
        """The version of a domain that it imports, or 0."""
        return self._model.opset(domain)

    def set_opset(self, domain: str, version: int) -> None:
        self._model.set_opset(domain, version)

    @property
    def nodes(self) -> list[Node]:
        """Each comes after those that it reads from."""
        return list(map(_node, self._model.nodes()))

    def producer(self, tensor: str) -> Node | None:
        """None for an input or an initializer."""
        node = self._model.producer(tensor)
        return None if node is None else _node(node)

    def readers(self, tensor: str) -> list[Node]:
        return list(map(_node, self._model.readers(tensor)))

    def is_output(self, tensor: str) -> bool:
        return self._model.is_output(tensor)

    def constant(self, tensor: str) -> NDArray[Any] | None:
        """A copy of an initializer, or of the `value` of a Constant node."""
        return cast("NDArray[Any] | None", self._model.constant(tensor))

    def new_name(self, hint: str) -> str:
        """A name like `hint` that nothing has, or will get from this call again."""
        return self._model.new_name(hint)

    def add_constant(self, hint: str, value: ArrayLike) -> str:
        """Adds an initializer under such a name, which it returns."""
        return self._model.add_constant(hint, value)

    def replace(self, old: Node, *nodes: Node) -> None:
        """Puts nodes where the one with the outputs of `old` is, and removes whatever that alone kept alive.

        They must give those of its outputs that are needed, and read only what comes before them.
        """
        self._model.replace(_core_node(old), list(map(_core_node, nodes)))


def optimize(
    model: Model | Path | bytes | onnx.ModelProto, rewrites: Iterable[str] | None = None, shapes: Shapes | None = None
) -> Model:
    """Applies Willow's rewrites, and gives a new model of standard ONNX, in the same opset.

    Args:
        model: It stays as it is.
        rewrites: One or some of `rewrite_names()`. The default is all. Constants are folded in any case.
        shapes: The inputs that take one shape alone from now on.
    """
    source = model if isinstance(model, Model) else Model(model)
    return Model(source._model.optimized(listed(rewrites or []), whole_shapes(shapes or {})))
