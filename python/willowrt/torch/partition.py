"""Gives each stretch of an ATen graph that Willow can run to an engine, and leaves the rest to PyTorch.

Views and arithmetic on sizes belong to no stretch. Whichever side needs one makes it, so a view of a weight is folded,
and a view that the graph returns still shares its base's memory.
"""

from __future__ import annotations

import logging
import operator
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._pytree import tree_leaves

from willowrt._core import Error
from willowrt.torch.stretch import Stretch
from willowrt.torch.translation import NUMPY_TYPES, Converters, Translation, Unsupported, example

_log = logging.getLogger("willowrt.torch")


def _is_plain(value: Any) -> bool:
    """Whether it is a dense tensor on the host, or a size, that depends on no data."""
    if isinstance(value, torch.Tensor):
        is_dense = value.layout == torch.strided and not value.is_conj() and not value.is_neg()
        return (
            is_dense and value.device.type == "cpu" and value.dtype in NUMPY_TYPES and not free_unbacked_symbols(value)
        )
    return isinstance(value, int) or (isinstance(value, torch.SymInt) and not free_unbacked_symbols(value))


def _converts(node: Any, converters: Converters) -> bool:
    """Tries the node and its results on their own."""
    values = tree_leaves([example(each) for each in (node, *node.all_input_nodes)])
    if node.target not in converters or not all(map(_is_plain, values)):
        return False

    def provide(t: Translation, wanted: Any) -> str | None:
        if not isinstance(wanted, torch.fx.Node):
            return t.builder.addInputTensor("INT64", [1])
        if wanted not in node.all_input_nodes:
            return None
        shape = [size if isinstance(size, int) else -1 for size in example(wanted).shape]
        return t.builder.addInputTensor(NUMPY_TYPES[example(wanted).dtype], shape)

    try:
        trial = Translation(converters, provide)
        for each in (node, *(user for user in node.users if user.target is operator.getitem and user.users)):
            trial.id_of(each)
    except (Unsupported, Error, OverflowError):
        return False
    return True


class _Partition:
    def __init__(self, graph: Any, converters: Converters) -> None:
        #: The nodes that each side makes when it needs them.
        self.shared: set[Any] = set()
        #: In order, each is a node for PyTorch or the nodes of a stretch.
        self.parts: list[Any] = []
        self.left: Counter[str] = Counter()
        taken: set[Any] = set()
        for node in graph.nodes:
            source = node.args[0] if node.target is operator.getitem else None
            if node.op == "get_attr" and self._is_open():
                # A constant goes before the stretch, so as not to end it.
                self.parts.insert(-1, node)
            elif node.op != "call_function":
                self.parts.append(node)
            elif source in self.shared or (isinstance(example(node), int | torch.SymInt) and _is_plain(example(node))):
                self.shared.add(node)
            elif source in taken or _converts(node, converters):
                self._take(node, taken)
            else:
                self.parts.append(node)
                self.left.update([] if source else [str(node.target)])

    def _is_open(self) -> bool:
        return bool(self.parts) and isinstance(self.parts[-1], list)

    def _take(self, node: Any, taken: set[Any]) -> None:
        if getattr(node.target, "is_view", False):
            self.shared.add(node)
            return
        if not self._is_open():
            self.parts.append([])
        self.parts[-1].append(node)
        taken.add(node)

    def sources(self, nodes: Iterable[Any], through_sizes: bool) -> list[Any]:
        """What the nodes read, seen through shared ones, in order. An engine works sizes out for itself."""
        found: dict[Any, None] = {}
        pending = [source for node in nodes for source in node.all_input_nodes]
        for source in pending:
            if source not in found and (through_sizes or not isinstance(example(source), int | torch.SymInt)):
                found[source] = None
                pending += source.all_input_nodes if source in self.shared else []
        return [source for source in found if source not in self.shared]


def with_engines(module: Any, weights: Collection[int], converters: Converters, options: dict[str, Any]) -> Any:
    """A module that does the same. `weights` are the positions of the inputs that seldom change."""
    module.graph.eliminate_dead_code()
    partition = _Partition(module.graph, converters)
    if partition.left:
        _log.warning("PyTorch runs %s.", ", ".join(f"{op} (×{count})" for op, count in partition.left.items()))
    placeholders = module.graph.find_nodes(op="placeholder")
    frozen = {placeholders[index] for index in weights} | set(module.graph.find_nodes(op="get_attr"))
    sizes = [node for node in placeholders if isinstance(example(node), torch.SymInt)]
    needed: set[Any] = set()
    for part in partition.parts:
        if isinstance(part, list):
            needed |= set(partition.sources(part, through_sizes=False)) - set(part)
        else:
            needed.update(partition.sources([part], through_sizes=True))

    graph = torch.fx.Graph()
    copies: dict[Any, Any] = {}

    def copy_of(node: Any) -> Any:
        if node not in copies:
            copies[node] = graph.node_copy(node, copy_of)
        return copies[node]

    for part in partition.parts:
        if not isinstance(part, list):
            copy_of(part)
            continue
        members = set(part)
        inputs = [node for node in partition.sources(part, through_sizes=False) if node not in members] + sizes
        outputs = [node for node in part if node in needed]
        stretch = Stretch(inputs, part, outputs, frozen, converters, options)
        results = graph.call_function(stretch.run, tuple(map(copy_of, inputs)))
        copies |= {node: graph.call_function(operator.getitem, (results, index)) for index, node in enumerate(outputs)}
    return torch.fx.GraphModule(module, graph)
