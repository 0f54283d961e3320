"""Writing ONNX models from code, one op at a time."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np

from willowrt import _core
from willowrt._core import Error
from willowrt._core import TensorInfo as TensorInfo
from willowrt.opset import AiGraphcoreOpset1, AiOnnxOpset

ModelSource = bytes | str | os.PathLike[str]

# The ops whose `value` is a tensor, however it is given.
_TENSOR_VALUED = {"Constant", "ConstantOfShape"}


class Builder:
    """A model under construction, or one of its subgraphs. A call that raises changes nothing.

    `aiOnnx` has the ops of the model's opset, and `aiGraphcore` has PopART's own. Besides the methods below, it has the
    rest of those in docs/builder.md: `addInitializedInputTensor`, `addOutputTensor`, `getModelProto` and so on.
    """

    def __init__(
        self, modelProtoOrFilename: ModelSource | None = None, opsets: Mapping[str, int] | None = None
    ) -> None:
        """Starts a model, or continues one. `opsets={"ai.onnx": 17}` fixes the opset; else the first op does."""
        source = modelProtoOrFilename
        self._wrap(_core.Builder.create() if source is None else _core.Builder.load(os.fsencode(source)))
        for domain, version in (opsets or {}).items():
            if domain in ("", "ai.onnx"):
                self._builder.setOpset(version)
            elif (domain, version) != ("ai.graphcore", 1):
                raise Error(f"the Builder has no opset {version} of the domain '{domain}'")

    def _wrap(self, builder: _core.Builder) -> None:
        self._builder = builder
        # What the open `with` blocks do to each new op, outermost first.
        self._placements: list[Callable[[set[str]], None]] = []

    def __getattr__(self, name: str) -> Any:
        version = name.removeprefix("aiOnnxOpset")
        if version.isdigit():
            return self._opset(int(version))
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._builder, name)

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *dir(self._builder)}

    @property
    def aiOnnx(self) -> Any:
        """The ops of the model's opset, which is 10 until another is fixed. `aiOnnxOpset17` names one outright."""
        return self._opset(self._builder.getOpset())

    @property
    def aiGraphcore(self) -> AiGraphcoreOpset1:
        return AiGraphcoreOpset1(self)

    aiGraphcoreOpset1 = aiGraphcore

    def _opset(self, version: int) -> AiOnnxOpset:
        from willowrt._opsets import OPSETS  # Large, and of no use to a program that only runs models.

        if version not in OPSETS:
            raise Error(f"there is no opset {version}: the Builder writes opsets {min(OPSETS)} to {max(OPSETS)}")
        return OPSETS[version](self)

    def addInputTensor(self, tensorInfo: Any, shape: Sequence[int] | str | None = None, debugContext: str = "") -> str:
        """Takes `(info, name)`, where an array can stand for its TensorInfo, or `(type, shape, name)`."""
        if shape is None or isinstance(shape, str):
            return self._builder.addInputTensor(TensorInfo(tensorInfo), shape or debugContext)
        return self._builder.addInputTensor(TensorInfo(tensorInfo, shape), debugContext)

    def addNode(
        self,
        opset: int,
        opType: str,
        args: Sequence[str],
        num_outputs: int = 1,
        attributes: Mapping[str, object] | None = None,
        debugContext: str = "",
    ) -> list[str]:
        """Adds an op by its name: what every typed method calls. An empty id skips an optional input."""
        values = {name: _attribute(opType, name, value) for name, value in (attributes or {}).items()}
        return self._place(self._builder.addNode(opset, opType, args, num_outputs, values, debugContext))

    def reshape_const(
        self, aiOnnx: AiOnnxOpset, args: Sequence[str], shape: Sequence[int], debugContext: str = ""
    ) -> str:
        """Reshapes `args[0]` to a shape that is known now."""
        return self._place([self._builder.reshapeTo(aiOnnx.version, args, shape, debugContext)])[0]

    def createSubgraphBuilder(self) -> Builder:
        """A builder for a branch or a body. An op copies the subgraph as it then stands."""
        subgraph = Builder.__new__(Builder)
        subgraph._wrap(self._builder.createSubgraphBuilder())
        return subgraph

    @contextmanager
    def nameScope(self, name: str) -> Iterator[None]:
        """Puts `name/` before the ids that the block makes."""
        self._builder.pushNameScope(name)
        try:
            yield
        finally:
            self._builder.popNameScope()

    def virtualGraph(self, outputs: str | Iterable[str] | int, chip: int | None = None) -> AbstractContextManager[None]:
        """`virtualGraph(id, chip)` places one op, and `with virtualGraph(chip)` all those of a block."""
        return self._placement(self._builder.virtualGraph, outputs, chip)

    def pipelineStage(
        self, outputs: str | Iterable[str] | int, stage: int | None = None
    ) -> AbstractContextManager[None]:
        """`pipelineStage(id, stage)` places one op, and `with pipelineStage(stage)` all those of a block."""
        return self._placement(self._builder.pipelineStage, outputs, stage)

    def _placement(
        self, place: Callable[[set[str], int], None], first: str | Iterable[str] | int, number: int | None
    ) -> AbstractContextManager[None]:
        if isinstance(first, Iterable) and number is not None:
            place({first} if isinstance(first, str) else set(first), number)
            return nullcontext()
        if isinstance(first, Iterable) or number is not None or first < 0:
            raise Error(f"a placement takes an id and a number, or in `with` a number from 0, but was given {first!r}")
        return self._placing(lambda outputs: place(outputs, first))

    @contextmanager
    def _placing(self, placement: Callable[[set[str]], None]) -> Iterator[None]:
        self._placements.append(placement)
        try:
            yield
        finally:
            self._placements.pop()

    def _place(self, outputs: list[str]) -> list[str]:
        for placement in self._placements:
            placement(set(outputs))
        return outputs


def _attribute(op_type: str, name: str, value: object) -> object:
    """The value as the binding takes it: a tensor as an array, and numbers and lists as Python's own."""
    if value is None or isinstance(value, str | TensorInfo):
        return value
    if isinstance(value, Builder):
        return value._builder
    if isinstance(value, _core.DataType):
        return value.name
    if name == "to":
        return value if isinstance(value, int) else TensorInfo(value, []).data_type()
    array = np.asarray(value)
    if op_type in _TENSOR_VALUED and name in ("value", "sparse_value"):
        return array
    return (array.astype(np.int64) if array.dtype == bool else array).tolist()
