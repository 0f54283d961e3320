"""PyTorch's two exporters, behind one call."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

OPSET = 18

#: For each input that has open sizes, their names by axis.
Axes = Mapping[str, Mapping[int, str]]
Exporter = Literal["dynamo", "torchscript"]


def export(
    network: Any,
    inputs: dict[str, Any],
    outputs: list[str],
    path: Path,
    axes: Axes | None = None,
    exporter: Exporter = "dynamo",
    forward: Callable[..., Any] | None = None,
) -> None:
    """Exports `forward`, or else the network, called with the inputs by name.

    The exporters take a size of 1 to be fixed, and one tensor given twice to be one input.
    """
    import torch

    class Positional(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, *tensors: Any) -> Any:
            return (forward or self.network)(**dict(zip(inputs, tensors, strict=True)))

    axes = axes or {}
    if exporter == "dynamo":
        options: dict[str, Any] = {"dynamic_shapes": (tuple(axes.get(name) for name in inputs),)}
    else:
        options = {"dynamo": False, "dynamic_axes": axes}
    with torch.no_grad():
        torch.onnx.export(
            Positional().eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            opset_version=OPSET,
            external_data=False,
            verbose=False,
            **options,
        )
