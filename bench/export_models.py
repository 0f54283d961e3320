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

from bench.makers import classical, families, language, llama, vision


def _published(name: str, file: str, path: Path) -> None:
    import huggingface_hub

    shutil.copyfile(huggingface_hub.hf_hub_download(name, file), path)


#: No test needs these, or the next.
VARIED: dict[str, Callable[[Path], None]] = {
    "convnext-tiny": partial(families.classifier, "convnext_tiny", (1, 3, 224, 224), ls_init_value=0.5),
    "swin-tiny": partial(families.classifier, "swin_tiny_patch4_window7_224", (1, 3, 224, 224)),
    "densenet-121": partial(families.classifier, "densenet121", (1, 3, 224, 224)),
    "regnet-y-800mf": partial(families.classifier, "regnety_008", (8, 3, 160, 160), zero_init_last=False),
    "unet": partial(families.unet, (1, 3, 160, 240)),
    "ssdlite": partial(families.ssdlite, (1, 3, 320, 320)),
    "wav2vec2-base": partial(families.wav2vec2, "facebook/wav2vec2-base-960h"),
    "t5-small-encoder": partial(families.t5_encoder, "google-t5/t5-small"),
    "inception-v3": partial(families.classifier, "inception_v3", (1, 3, 299, 299)),
    "resnext-50": partial(families.classifier, "resnext50_32x4d", (1, 3, 224, 224), zero_init_last=False),
    "vgg-11": partial(families.classifier, "vgg11_bn", (2, 3, 224, 224)),
    "cspdarknet-53": partial(families.classifier, "cspdarknet53", (1, 3, 320, 320), zero_init_last=False),
    "deeplab-v3": partial(families.deeplab, (1, 3, 384, 512)),
    "mobilevit-s": partial(families.classifier, "mobilevit_s", (1, 3, 256, 256)),
    "dinov2-small": partial(
        families.classifier, "vit_small_patch14_dinov2", (1, 3, 224, 224), img_size=224, init_values=0.5
    ),
    "mixer-s16": partial(families.classifier, "mixer_s16_224", (1, 3, 224, 224), num_classes=0),
}
#: Timed only to judge the tuning.
UNSEEN: dict[str, Callable[[Path], None]] = {
    "hrnet-w18-small": partial(families.classifier, "hrnet_w18_small_v2", (1, 3, 256, 192)),
    "ghostnet": partial(families.classifier, "ghostnet_100", (1, 3, 224, 224)),
    "levit-128s": partial(families.classifier, "levit_128s", (2, 3, 224, 224)),
    "xception": partial(families.classifier, "legacy_xception", (1, 3, 299, 299)),
    "poolformer-s12": partial(families.classifier, "poolformer_s12", (1, 3, 224, 224)),
    "efficientnet-v2-s": partial(families.classifier, "efficientnetv2_s", (1, 3, 288, 288)),
    "edsr": partial(families.edsr, (1, 3, 90, 120)),
    "bilstm-tagger": partial(families.bilstm_tagger, (8, 60, 300)),
}
MAKERS: dict[str, Callable[[Path], None]] = {
    "resnet-18": partial(vision.trained_classifier, "resnet18.a1_in1k"),
    "resnet-50": partial(vision.trained_classifier, "resnet50.a1_in1k"),
    "resnet-50-batched": partial(vision.batched_classifier, "resnet50.a1_in1k"),
    "mobilenet-v2": partial(vision.seeded_classifier, "mobilenetv2_100"),
    "efficientnet-b0": partial(vision.seeded_classifier, "efficientnet_b0"),
    "minilm-l6": partial(_published, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "bert-base": partial(language.text_encoder, "google-bert/bert-base-uncased"),
    "minilm-l6-int8": partial(_published, "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": partial(_published, "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "kokoro": partial(_published, "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
    "smollm2-q4": partial(llama.four_bit_llama, "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "distilgpt2": partial(language.gpt2, "distilbert/distilgpt2"),
    "whisper-encoder": partial(language.whisper_encoder, "openai/whisper-tiny"),
    "whisper-decoder": partial(language.whisper_decoder, "openai/whisper-tiny"),
    "vit-base": partial(vision.vit, "google/vit-base-patch16-224"),
    "detr": partial(vision.detr, "facebook/detr-resnet-50"),
    "sklearn-forest": classical.random_forest,
    "sklearn-logistic": classical.logistic_regression,
    "sklearn-svr": classical.support_vectors,
    "lightgbm": classical.lightgbm_classifier,
    "xgboost": classical.xgboost_regressor,
    **VARIED,
    **UNSEEN,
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
