"""Makes the larger models of the benchmark and of the full tests, once each, in a cache outside the repository.

The cache is WILLOW_MODEL_CACHE, or else ~/.cache/willow/models. Making a model needs the dependency group "export",
so those packages are imported only then.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

OPSET = 18
IMAGE_SHAPE = (1, 3, 224, 224)
#: Enough pictures for steady BatchNorm statistics in the last layers, which see 7×7 values of each.
CALIBRATION_BATCH = 16
TOKEN_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def _export(network: Any, inputs: dict[str, Any], outputs: list[str], path: Path, dynamic_shapes: Any = None) -> None:
    import torch

    torch.onnx.export(
        network.eval(),
        f=path,
        kwargs=inputs,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=dynamic_shapes,
        opset_version=OPSET,
        external_data=False,
        verbose=False,
    )


def _export_classifier(network: Any, path: Path) -> None:
    import torch

    _export(network, {"x": torch.zeros(IMAGE_SHAPE)}, ["logits"], path)


def _trained_classifier(name: str, path: Path) -> None:
    import timm

    _export_classifier(timm.create_model(name, pretrained=True), path)


def _seeded_classifier(name: str, path: Path) -> None:
    """BatchNorm statistics come from a batch, or else activations would dwindle to nothing from layer to layer."""
    import timm
    import torch

    torch.manual_seed(0)
    network = timm.create_model(name, pretrained=False)
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([torch.randn(CALIBRATION_BATCH, *IMAGE_SHAPE[1:])], network)
    _export_classifier(network, path)


def _text_encoder(name: str, path: Path) -> None:
    import torch
    import transformers

    network = transformers.AutoModel.from_pretrained(name)
    # The exporter takes a size of 1 to be fixed, and one tensor given twice to be one input.
    inputs = {input_name: torch.ones((2, 128), dtype=torch.int64) for input_name in TOKEN_INPUTS}
    axes = {input_name: {0: "batch", 1: "sequence"} for input_name in TOKEN_INPUTS}
    _export(network, inputs, ["last_hidden_state", "pooler_output"], path, axes)


def _published(name: str, path: Path) -> None:
    import huggingface_hub

    shutil.copyfile(huggingface_hub.hf_hub_download(name, "onnx/model.onnx"), path)


MAKERS: dict[str, Callable[[Path], None]] = {
    "resnet-18": partial(_trained_classifier, "resnet18.a1_in1k"),
    "resnet-50": partial(_trained_classifier, "resnet50.a1_in1k"),
    "mobilenet-v2": partial(_seeded_classifier, "mobilenetv2_100"),
    "efficientnet-b0": partial(_seeded_classifier, "efficientnet_b0"),
    "minilm-l6": partial(_published, "Xenova/all-MiniLM-L6-v2"),
    "bert-base": partial(_text_encoder, "google-bert/bert-base-uncased"),
}


def cached_path(name: str) -> Path:
    """Where the model is, or will be."""
    return Path(os.environ.get("WILLOW_MODEL_CACHE", Path.home() / ".cache" / "willow" / "models")) / f"{name}.onnx"


def missing(names: Iterable[str]) -> list[str]:
    """Those of the names that are models made here, and that the cache lacks."""
    return [name for name in names if name in MAKERS and not cached_path(name).exists()]


def exported(name: str) -> Path:
    """The model's file, which is made first if the cache lacks it."""
    path = cached_path(name)
    if not path.exists():
        print(f"Making {path}", file=sys.stderr)
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        path.parent.mkdir(parents=True, exist_ok=True)
        # An export that is cut short must leave nothing that passes for a model.
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder) / path.name
            MAKERS[name](draft)
            draft.replace(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", help=f"{', '.join(MAKERS)} (default: all)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in MAKERS]:
        parser.error(f"there is no model named {', '.join(unknown)}")

    for name in arguments.names or MAKERS:
        print(exported(name))


if __name__ == "__main__":
    main()
