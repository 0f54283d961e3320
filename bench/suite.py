"""The models that the benchmark times, and their inputs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import export_models
from bench.model_data import Arrays, models_folder, random_feed, stored_tensors, token_feed

CONVOLUTION = "conv-3x3"
STORED = (
    "candy-8",
    "super-resolution",
    "shufflenet-v2",
    "yunet",
    "ultraface",
    "ppocr-cls",
    "magika",
    "gtcrn",
    "silero-vad",
)
SUITE = (CONVOLUTION, *STORED, *export_models.MAKERS)

TEXT_ENCODERS = ("minilm-l6", "bert-base")
TOKENS = 128


@dataclass(frozen=True)
class Case:
    model: Path
    feed: Arrays


def find_model(name: str) -> Path | None:
    """The file that `name` stands for: one of the test models, or else the path of a model or of its folder."""
    candidates = (models_folder() / name / "model.onnx", Path(name) / "model.onnx", Path(name))
    return next((path for path in candidates if path.is_file()), None)


def load_case(name: str, scratch: Path) -> Case:
    """Makes the model first, if it is one that is made. Raises FileNotFoundError if there is no such model."""
    if name == CONVOLUTION:
        model = scratch / f"{name}.onnx"
        model.write_bytes(_convolution())
        return Case(model, random_feed(model))
    if name in export_models.MAKERS:
        model = export_models.exported(name)
        return Case(model, token_feed(1, TOKENS) if name in TEXT_ENCODERS else random_feed(model))
    found = find_model(name)
    if found is None:
        raise FileNotFoundError(f"it is not in {models_folder()}: set WILLOW_TEST_MODELS")
    return Case(found, stored_tensors(found.parent, "input") or random_feed(found))


def _convolution() -> bytes:
    """A 3×3 convolution of 60×256×12×8 to 512 channels, with a bias and a padding of 1."""
    # Only here, so that the peers' processes never load Willow.
    import willowrt

    generator = np.random.default_rng(0)
    filters = generator.standard_normal((512, 256, 3, 3), np.float32)
    bias = generator.standard_normal(512, np.float32)
    builder = willowrt.Builder()
    x = builder.addInputTensor(willowrt.TensorInfo("FLOAT", [60, 256, 12, 8]))
    weights = [builder.addInitializedInputTensor(values) for values in (filters, bias)]
    builder.addOutputTensor(builder.aiOnnx.conv([x, *weights], kernel_shape=[3, 3], pads=[1, 1, 1, 1]))
    model: bytes = builder.getModelProto()
    return model
