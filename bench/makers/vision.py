"""Models of pictures, exported from PyTorch."""

from pathlib import Path
from typing import Any

from bench.makers.pytorch import export

IMAGE_SHAPE = (1, 3, 224, 224)
#: Enough pictures for steady BatchNorm statistics in the last layers, which see 7×7 values of each.
CALIBRATION_BATCH = 16


def _export_classifier(network: Any, path: Path) -> None:
    import torch

    export(network, {"x": torch.zeros(IMAGE_SHAPE)}, ["logits"], path)


def trained_classifier(name: str, path: Path) -> None:
    import timm

    _export_classifier(timm.create_model(name, pretrained=True), path)


def batched_classifier(name: str, path: Path) -> None:
    import timm
    import torch

    inputs = {"x": torch.zeros(2, *IMAGE_SHAPE[1:])}
    export(timm.create_model(name, pretrained=True), inputs, ["logits"], path, {"x": {0: "batch"}})


def seeded_classifier(name: str, path: Path) -> None:
    """BatchNorm statistics come from a batch, or else activations would dwindle to nothing from layer to layer."""
    import timm
    import torch

    torch.manual_seed(0)
    network = timm.create_model(name, pretrained=False)
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([torch.randn(CALIBRATION_BATCH, *IMAGE_SHAPE[1:])], network)
    _export_classifier(network, path)


def vit(name: str, path: Path) -> None:
    import torch
    import transformers

    network = transformers.ViTForImageClassification.from_pretrained(name)
    inputs = {"pixel_values": torch.zeros(2, *IMAGE_SHAPE[1:])}
    export(network, inputs, ["logits"], path, {"pixel_values": {0: "batch"}})


def detr(name: str, path: Path) -> None:
    import torch
    import transformers

    network = transformers.DetrForObjectDetection.from_pretrained(name)

    def detect(**inputs: Any) -> tuple[Any, Any]:
        result = network(**inputs)
        return result.logits, result.pred_boxes

    # The exporter would leave out the mask's effect if it saw no padding.
    mask = torch.ones((2, 96, 128), dtype=torch.int64)
    mask[1, :, 64:] = 0
    inputs = {"pixel_values": torch.zeros(2, 3, 96, 128), "pixel_mask": mask}
    axes = {"pixel_values": {0: "batch", 2: "height", 3: "width"}, "pixel_mask": {0: "batch", 1: "height", 2: "width"}}
    export(network, inputs, ["logits", "pred_boxes"], path, axes, "torchscript", detect)
