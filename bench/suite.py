"""The models that the benchmark times, and their inputs."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from bench import export_models
from bench.feeds import FEEDS, pictures, t5_encoder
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
TRAINED_CLASSIFIERS = ("shufflenet-v2", "shufflenet-v2-qdq", "ppocr-cls", "magika", "resnet-18", "resnet-50")

TOKENS = 128
#: Cases that are an exported model with a feed of their own.
BATCHES: dict[str, tuple[str, Callable[[], Arrays]]] = {
    **{f"resnet-50-x{batch}": ("resnet-50-batched", partial(pictures, batch)) for batch in (8, 32)},
    **{f"minilm-l6-x{batch}": ("minilm-l6", partial(token_feed, batch, TOKENS)) for batch in (8, 32)},
}
#: The cost of a call: a 32×32 product with weights, and one of two inputs.
CALLS = ("matmul-32", "matmul-32-fed")
_FEEDS: dict[str, Callable[..., Arrays]] = {
    **FEEDS,
    **dict.fromkeys(TEXT_ENCODERS, partial(token_feed, 1, TOKENS)),
    "t5-small-encoder": t5_encoder,
}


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
    #: Willow's option.
    precision: str = "full"
    #: How many threads will call the engine at once.
    callers: int = 1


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


def is_known(name: str) -> bool:
    return any(name in names for names in (_BUILT, STORED, BATCHES, export_models.MAKERS)) or bool(find_model(name))


def source_of(name: str) -> str:
    """The model that a case runs."""
    return BATCHES[name][0] if name in BATCHES else name


def load_case(name: str, scratch: Path) -> Case:
    """Makes the model first, if it is one that is made. Raises FileNotFoundError if there is no such model."""
    if name in _BUILT:
        model = scratch / f"{name}.onnx"
        model.write_bytes(_BUILT[name]())
        return _case(model, random_feed(model))
    if name in BATCHES:
        source, feed = BATCHES[name]
        return _case(export_models.exported(source), feed())
    if name in export_models.MAKERS:
        model = export_models.exported(name)
        return _case(model, _FEEDS[name]() if name in _FEEDS else random_feed(model))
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


def _product(has_weights: bool) -> bytes:
    import willowrt

    builder, square = willowrt.Builder(), willowrt.TensorInfo("FLOAT", [32, 32])
    weights = np.random.default_rng(1).standard_normal((32, 32), np.float32)
    left = builder.addInputTensor(square)
    right = builder.addInitializedInputTensor(weights) if has_weights else builder.addInputTensor(square)
    builder.addOutputTensor(builder.aiOnnx.matmul([left, right]))
    model: bytes = builder.getModelProto()
    return model


_BUILT: dict[str, Callable[[], bytes]] = {
    CONVOLUTION: _convolution,
    CALLS[0]: partial(_product, has_weights=True),
    CALLS[1]: partial(_product, has_weights=False),
}
