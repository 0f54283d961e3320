"""Models of many families, each exported at the one size that it is timed at."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.makers.pytorch import export

Shape = tuple[int, ...]

#: Pictures for the BatchNorm statistics of a seeded network.
CALIBRATION_BATCH = 4
UNET_WIDTHS = (32, 64, 128, 256, 512)
UNET_CLASSES = 4
EDSR_WIDTH, EDSR_BLOCKS = 64, 16
TAGGER_WIDTH, TAGS = 256, 17
#: A second and a half at 16 kHz.
SPEECH_SAMPLES = 24000
#: Sentences, and tokens in each.
T5_SHAPE = (4, 48)


def _export_seeded(
    network: Any, shape: Shape, outputs: list[str], path: Path, forward: Callable[..., Any] | None = None
) -> None:
    """BatchNorm statistics come from a batch, so that activations keep their scale from layer to layer."""
    import torch

    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    with torch.no_grad():
        network.train()
        (forward or network)(torch.randn(CALIBRATION_BATCH, *shape[1:]))
    export(network, {"x": torch.zeros(shape)}, outputs, path, exporter="torchscript", forward=forward)


def classifier(name: str, shape: Shape, path: Path, **options: object) -> None:
    """`options` are timm's. Some networks need one, or else their blocks start out adding nothing."""
    import timm
    import torch

    torch.manual_seed(0)
    _export_seeded(timm.create_model(name, **options), shape, ["logits"], path)


def unet(shape: Shape, path: Path) -> None:
    """Two 3×3 convolutions at each scale, max pooling down, and transposed convolutions up."""
    import torch
    from torch import nn

    def block(inputs: int, width: int) -> Any:
        layers = [(nn.Conv2d(each, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()) for each in (inputs, width)]
        return nn.Sequential(*itertools.chain(*layers))

    torch.manual_seed(0)
    down = [block(*pair) for pair in itertools.pairwise((shape[1], *UNET_WIDTHS))]
    rising = list(itertools.pairwise(reversed(UNET_WIDTHS)))
    grow, up = [nn.ConvTranspose2d(*pair, 2, stride=2) for pair in rising], [block(*pair) for pair in rising]
    head = nn.Conv2d(UNET_WIDTHS[0], UNET_CLASSES, 1)

    def segment(x: Any) -> Any:
        skips = []
        for layer in down[:-1]:
            skips.append(layer(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = down[-1](x)
        for enlarge, layer in zip(grow, up, strict=True):
            x = layer(torch.cat([skips.pop(), enlarge(x)], 1))
        return head(x)

    _export_seeded(nn.ModuleList([*down, *grow, *up, head]), shape, ["logits"], path, segment)


def edsr(shape: Shape, path: Path) -> None:
    """Doubles a picture's size: residual blocks with no norms, and a pixel shuffle."""
    import torch
    from torch import nn

    def conv(inputs: int = EDSR_WIDTH, outputs: int = EDSR_WIDTH) -> Any:
        return nn.Conv2d(inputs, outputs, 3, padding=1)

    torch.manual_seed(0)
    head, join = conv(shape[1]), conv()
    blocks = [nn.Sequential(conv(), nn.ReLU(), conv()) for _ in range(EDSR_BLOCKS)]
    tail = nn.Sequential(conv(outputs=4 * EDSR_WIDTH), nn.PixelShuffle(2), conv(outputs=shape[1]))

    def enlarge(x: Any) -> Any:
        first = x = head(x)
        for block in blocks:
            x = x + block(x)
        return tail(first + join(x))

    _export_seeded(nn.ModuleList([head, *blocks, join, tail]), shape, ["picture"], path, enlarge)


def bilstm_tagger(shape: Shape, path: Path) -> None:
    """Two layers in both directions, over sentences of word vectors."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    layers = nn.LSTM(shape[2], TAGGER_WIDTH, num_layers=2, bidirectional=True, batch_first=True)
    head = nn.Linear(2 * TAGGER_WIDTH, TAGS)
    _export_seeded(nn.ModuleList([layers, head]), shape, ["tags"], path, lambda x: head(layers(x)[0]))


def ssdlite(shape: Shape, path: Path) -> None:
    """On MobileNetV3. It ends at the anchors' boxes and scores, since seeded weights leave nothing to suppress."""
    import torch
    import torchvision

    torch.manual_seed(0)
    network = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights=None, weights_backbone=None)

    def detect(x: Any) -> tuple[Any, Any]:
        result = network.head(list(network.backbone(x).values()))
        return result["bbox_regression"], result["cls_logits"].softmax(-1)

    _export_seeded(network, shape, ["boxes", "scores"], path, detect)


def deeplab(shape: Shape, path: Path) -> None:
    """Dilated convolutions on MobileNetV3."""
    import torch
    import torchvision

    torch.manual_seed(0)
    network = torchvision.models.segmentation.deeplabv3_mobilenet_v3_large(weights=None, weights_backbone=None)
    _export_seeded(network, shape, ["out"], path, lambda x: network(x)["out"])


def wav2vec2(name: str, path: Path) -> None:
    import torch
    import transformers

    network = transformers.Wav2Vec2ForCTC.from_pretrained(name)
    export(network, {"input_values": torch.zeros(1, SPEECH_SAMPLES)}, ["logits"], path, exporter="torchscript")


def t5_encoder(name: str, path: Path) -> None:
    import torch
    import transformers

    network = transformers.T5EncoderModel.from_pretrained(name)
    inputs = {each: torch.ones(T5_SHAPE, dtype=torch.int64) for each in ("input_ids", "attention_mask")}
    export(network, inputs, ["last_hidden_state"], path)
