"""What the Builder's generated op methods stand on, and the ops that are written by hand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from willowrt.builder import Builder


class AiOnnxOpset:
    """The base of each opset's class. A method is an op's name in lower case, and returns the ids of its outputs."""

    version: ClassVar[int]

    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def constant(self, value: ArrayLike, sparse: bool | str = False, debugContext: str = "") -> str:
        """Adds a copy of `value`. From opset 11 the node can be sparse. A string in second place is the name."""
        if isinstance(sparse, str):
            return self.constant(value, debugContext=sparse)
        attribute = "sparse_value" if sparse else "value"
        return self._add_node("Constant", (), 1, {attribute: np.asarray(value)}, debugContext)[0]

    def _add_node(
        self, op_type: str, args: Sequence[str], output_count: int, attributes: Mapping[str, object], name: str
    ) -> list[str]:
        return self._builder.addNode(self.version, op_type, args, output_count, attributes, name)


class AiGraphcoreOpset1:
    """PopART's own ops, written as standard ONNX in whichever opset the model has."""

    def __init__(self, builder: Builder) -> None:
        self._ops = builder._builder.aiGraphcoreOpset1()
        self._place = builder._place

    def scale(self, args: Sequence[str], scale: float, debugContext: str = "") -> str:
        """[x]: x times `scale`."""
        return self._place([self._ops.scale(args, scale, debugContext)])[0]

    def gelu(self, args: Sequence[str], debugContext: str = "") -> str:
        """[x]: GELU in its tanh form."""
        return self._place([self._ops.gelu(args, debugContext)])[0]

    def groupnormalization(
        self, args: Sequence[str], num_groups: int, epsilon: float = 1e-5, debugContext: str = ""
    ) -> list[str]:
        """[x, scale, bias]: the result, and the mean and the inverse standard deviation of each group."""
        return self._place(self._ops.groupnormalization(args, num_groups, epsilon, debugContext))

    def call(self, args: Sequence[str], num_outputs: int, callee: Builder, debugContext: str = "") -> list[str]:
        """Copies the nodes of `callee`, a subgraph builder, with `args` for its inputs."""
        return self._place(self._ops.call(args, num_outputs, callee._builder, debugContext))

    def dynamicslice(
        self, args: Sequence[str], axes: Sequence[int], sizes: Sequence[int], noOverlap: int = 0, debugContext: str = ""
    ) -> str:
        """[x, offsets]: the block of x that starts at `offsets[i]` and is `sizes[i]` long on axis `axes[i]`."""
        return self._place([self._ops.dynamicslice(args, axes, sizes, int(noOverlap), debugContext)])[0]

    def dynamicupdate(
        self, args: Sequence[str], axes: Sequence[int], sizes: Sequence[int], noOverlap: int = 0, debugContext: str = ""
    ) -> str:
        """[x, offsets, block]: x with that block replaced."""
        return self._place([self._ops.dynamicupdate(args, axes, sizes, int(noOverlap), debugContext)])[0]
