"""Runs one stretch of a graph on engines: one for each set of weights that it is called with."""

from __future__ import annotations

import logging
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

import willowrt
from willowrt._core import Error
from willowrt.torch.translation import (
    NUMPY_TYPES,
    Converters,
    Translation,
    Unsupported,
    example,
    expression,
    inverse,
    memory_order,
)
from willowrt.torch.weights import state_of, take_out_of_files

_log = logging.getLogger("willowrt.torch")

#: A weight that has changed this often is fed from then on, since each change costs a compile.
MOST_CHANGES = 2
#: Past this, the weights go beside the model, which ONNX holds to 2 GiB.
MOST_INNER_BYTES = 1 << 30


def _as_tensor(array: Any, dtype: Any) -> Any:
    return torch.from_numpy(array.view(np.int16)).view(dtype) if dtype == torch.bfloat16 else torch.from_numpy(array)


@dataclass
class _Instance:
    """What one set of weights is compiled to."""

    changes: Counter[int] = field(default_factory=Counter)
    #: The positions of the weights that the engine holds, and each one's state at the time.
    frozen: dict[int, object] = field(default_factory=dict)
    #: None if PyTorch has to run it.
    engine: willowrt.Engine | None = None
    #: For each of the engine's inputs: its name, the argument's position, and any order that its axes are put in.
    feeds: list[tuple[str, int, list[int] | None]] = field(default_factory=list)
    results: list[str] = field(default_factory=list)


class Stretch:
    def __init__(
        self,
        inputs: Sequence[Any],
        nodes: Sequence[Any],
        outputs: Sequence[Any],
        weights: Collection[Any],
        converters: Converters,
        options: dict[str, Any],
    ) -> None:
        self._inputs, self._nodes, self._outputs = inputs, nodes, outputs
        self._converters, self._options = converters, options
        self._weights = [
            at for at, node in enumerate(inputs) if node in weights and isinstance(example(node), torch.Tensor)
        ]
        #: For each output, its element type, and how its axes come back from the order that they have in memory.
        self._forms = [(example(node).dtype, inverse(memory_order(example(node)))) for node in outputs]
        self._instances: dict[tuple[int, ...], _Instance] = {}
        self._lock = threading.Lock()

    def run(self, *arguments: Any) -> list[Any]:
        with self._lock:
            instance = self._instance_for(arguments)
        if instance.engine is None:
            return self._interpret(arguments)
        try:
            arrays = instance.engine.run(_feed(instance, arguments))
        except Error as error:
            # If the arguments are at fault, PyTorch raises the exception that its users know.
            results = self._interpret(arguments)
            _log.warning("PyTorch ran a call that Willow could not: %s", error)
            return results
        tensors = [
            _as_tensor(arrays[name], dtype) for name, (dtype, _) in zip(instance.results, self._forms, strict=True)
        ]
        return [
            x if order == sorted(order) else x.permute(order)
            for x, (_, order) in zip(tensors, self._forms, strict=True)
        ]

    def _instance_for(self, arguments: Sequence[Any]) -> _Instance:
        identity = tuple([id(arguments[at]) for at in self._weights])
        old = self._instances.get(identity)
        if old is None:
            old = _Instance()
            # Once a weight is gone, another tensor may get its id.
            for at in self._weights:
                weakref.finalize(arguments[at], _forget, weakref.ref(self), identity).atexit = False
            take_out_of_files(arguments[at] for at in self._weights)
        states = {at: state_of(arguments[at]) for at in old.frozen}
        if states == old.frozen and identity in self._instances:
            return old
        new = _Instance(old.changes + Counter(at for at, state in states.items() if state != old.frozen[at]))
        for at in self._weights:
            if new.changes[at] < MOST_CHANGES and (state := state_of(arguments[at])) is not None:
                new.frozen[at] = state
        try:
            new.engine = self._compile(new, arguments)
        except (Error, Unsupported) as error:
            _log.warning("PyTorch runs the %d ops from %s on: %r", len(self._nodes), self._nodes[0].name, error)
        self._instances[identity] = new
        return new

    def _compile(self, instance: _Instance, arguments: Sequence[Any]) -> willowrt.Engine:
        translation = self._translate(instance, arguments)
        shapes = {name: value.shape for name, value in _feed(instance, arguments).items()}
        options = {"threads": torch.get_num_threads(), "shapes": shapes, **self._options}
        builder = translation.builder
        if sum(arguments[at].nbytes for at in instance.frozen) <= MOST_INNER_BYTES:
            return willowrt.compile(builder.getModelProto(), **options)
        with tempfile.TemporaryDirectory() as folder:
            builder.saveInitializersExternally(
                [translation.ids[self._inputs[at]] for at in instance.frozen], Path(folder, "weights")
            )
            builder.saveModelProto(path := Path(folder, "model.onnx"))
            return willowrt.compile(path, **options)

    def _translate(self, instance: _Instance, arguments: Sequence[Any]) -> Translation:
        positions = {node: at for at, node in enumerate(self._inputs)}
        positions |= {expression(node): at for node, at in positions.items() if isinstance(example(node), torch.SymInt)}

        def provide(t: Translation, wanted: Any) -> str | None:
            """Tensors are all there already, so this is a symbol that is no tensor's size, or a node of the stretch."""
            if isinstance(wanted, torch.fx.Node):
                return None
            if wanted not in positions:
                raise Unsupported(f"the size {wanted} is unknown")
            instance.feeds.append((t.builder.addInputTensor("INT64", [1], str(wanted)), positions[wanted], None))
            return instance.feeds[-1][0]

        t = Translation(self._converters, provide)
        for at in instance.frozen:
            t.ids[self._inputs[at]] = t.builder.addInitializedInputTensor(arguments[at].detach(), self._inputs[at].name)
        fed = [
            (at, node)
            for at, node in enumerate(self._inputs)
            if node not in t.ids and isinstance(example(node), torch.Tensor)
        ]
        for at, node in fed:
            order = memory_order(example(node))
            instance.feeds.append((_add_input(t, node, order), at, None if order == sorted(order) else order))
        for node in self._nodes:
            t.id_of(node)
        for node, (_, order) in zip(self._outputs, self._forms, strict=True):
            instance.results.append(t.op("Identity", t.transpose(t.ids[node], inverse(order))))
            t.builder.addOutputTensor(instance.results[-1])
        return t

    def _interpret(self, arguments: Sequence[Any]) -> list[Any]:
        values = dict(zip(self._inputs, arguments, strict=True))
        symbols = {expression(node): value for node, value in values.items() if isinstance(example(node), torch.SymInt)}

        def value_of(node: Any) -> Any:
            if node not in values and isinstance(example(node), int | torch.SymInt):
                values[node] = int(expression(node).subs(symbols))
            if node not in values:
                positional, named = torch.fx.node.map_arg((node.args, node.kwargs), value_of)
                values[node] = node.target(*positional, **named)
            return values[node]

        for node in self._nodes:
            value_of(node)
        return [values[node] for node in self._outputs]


def _forget(stretch: weakref.ref[Stretch], identity: tuple[int, ...]) -> None:
    if (owner := stretch()) is not None:
        owner._instances.pop(identity, None)


def _add_input(t: Translation, node: Any, order: Sequence[int]) -> str:
    """The input has its axes as they lie in memory. The first that has a symbol as a size tells that symbol's value."""
    sizes = [example(node).shape[axis] for axis in order]
    expressions = list(map(expression, sizes))
    declared = [int(size) if size.is_Integer else -1 for size in expressions]
    name = t.builder.addInputTensor(NUMPY_TYPES[example(node).dtype], declared, node.name)
    repeats = False
    for axis, size in enumerate(expressions):
        repeats |= size.is_Symbol and size in t.ids
        if size.is_Symbol and size not in t.ids:
            t.ids[size] = t.op("Shape", name, start=axis, end=axis + 1)
    # That shows which sizes are equal, as rewrites need to know. It may cost a copy, so only masks and the like get it.
    is_tied = repeats and not example(node).is_floating_point() and all(size.is_Atom for size in expressions)
    t.ids[node] = t.transpose(t.reshape(name, sizes) if is_tied else name, inverse(order))
    return name


def _feed(instance: _Instance, arguments: Sequence[Any]) -> dict[str, Any]:
    def fed(value: Any, order: list[int] | None) -> Any:
        if isinstance(value, int):
            return np.array([value])
        return value.detach() if order is None else value.detach().permute(order)

    return {name: fed(arguments[at], order) for name, at, order in instance.feeds}
