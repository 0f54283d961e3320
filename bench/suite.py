"""The models that the benchmark times, and their inputs."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench import export_models
from bench.feeds import FEEDS
from bench.model_data import (
    Arrays,
    declared_inputs,
    models_folder,
    output_names,
    random_feed,
    stored_tensors,
    token_feed,
)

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
TEXT_ENCODERS = ("minilm-l6", "bert-base")
SUITE = (CONVOLUTION, *STORED, "resnet-18", "resnet-50", "mobilenet-v2", "efficientnet-b0", *TEXT_ENCODERS)

TOKENS = 128


@dataclass(frozen=True)
class Case:
    model: Path
    feed: Arrays
    outputs: list[str]
    #: The size of each named dimension of the inputs, but for names that the model gives to dimensions that differ.
    named_sizes: dict[str, int]
    #: For its outputs, in place of that of their types.
    tolerance: float | None = None
    #: For a decoder, the input that each output is fed to in the next step. Its feed is the prompt, with an empty past.
    carried: dict[str, str] = field(default_factory=dict)
    #: The feeds after a decoder's prompt. If there are any, a run is all of these, and the prompt is not timed.
    later_feeds: list[Arrays] = field(default_factory=list)


def _case(model: Path, feed: Arrays) -> Case:
    """Reads the model here, so that the processes that are measured need not."""
    sizes = defaultdict(set)
    for value in declared_inputs(model):
        for dim, size in zip(value.type.tensor_type.shape.dim, feed[value.name].shape, strict=False):
            sizes[dim.dim_param].add(size)
    named_sizes = {name: found.pop() for name, found in sizes.items() if name and len(found) == 1}
    return Case(model, feed, output_names(model), named_sizes)


def find_model(name: str) -> Path | None:
    """The file that `name` stands for: one of the test models, or else the path of a model or of its folder."""
    candidates = (models_folder() / name / "model.onnx", Path(name) / "model.onnx", Path(name))
    return next((path for path in candidates if path.is_file()), None)


def load_case(name: str, scratch: Path) -> Case:
    """Makes the model first, if it is one that is made. Raises FileNotFoundError if there is no such model."""
    if name == CONVOLUTION:
        model = scratch / f"{name}.onnx"
        model.write_bytes(_convolution())
        return _case(model, random_feed(model))
    if name in export_models.MAKERS:
        model = export_models.exported(name)
        if name in FEEDS:
            return _case(model, FEEDS[name]())
        return _case(model, token_feed(1, TOKENS) if name in TEXT_ENCODERS else random_feed(model))
    found = find_model(name)
    if found is None:
        raise FileNotFoundError(f"it is not in {models_folder()}: set WILLOW_TEST_MODELS")
    return _case(found, stored_tensors(found.parent, "input") or random_feed(found))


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
