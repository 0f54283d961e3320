"""`torch.compile(backend="willow")` against eager PyTorch, and against Inductor with freezing.

Each way has a fresh process, with empty caches for both compilers.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from bench import table
from bench.model_data import token_feed
from bench.worker import in_fresh_process, time_runs

#: Of the largest output.
TOLERANCE = 1e-4
COLUMNS = ("Model", "Willow ms", "Eager ms", "Inductor ms", "Ratio", "Willow's first s", "Inductor's first s", "Error")
WAYS = ("willow", "eager", "inductor")
TOKENS = 128
WARM_UP_SECONDS, TURN_SECONDS, LEAST_RUNS = 0.3, 1.5, 10


def _classifier(name: str, pretrained: bool) -> tuple[Any, tuple[Any, ...]]:
    import timm
    import torch

    torch.manual_seed(0)
    model = timm.create_model(name, pretrained=pretrained)
    if not pretrained:
        for module in model.modules():
            module.momentum = 1
        model(torch.randn(4, 3, 224, 224))
    return model.eval(), (torch.randn(1, 3, 224, 224),)


def _vit() -> tuple[Any, tuple[Any, ...]]:
    import torch
    import transformers

    torch.manual_seed(0)
    return transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224"), (
        torch.randn(1, 3, 224, 224),
    )


def _bert() -> tuple[Any, tuple[Any, ...]]:
    import torch
    import transformers

    feed = token_feed(1, TOKENS)
    arguments = tuple(torch.from_numpy(feed[name]) for name in ("input_ids", "attention_mask"))
    return transformers.BertModel.from_pretrained("google-bert/bert-base-uncased"), arguments


#: Each gives a module and its arguments.
MODELS: dict[str, Callable[[], tuple[Any, tuple[Any, ...]]]] = {
    "resnet-50": partial(_classifier, "resnet50.a1_in1k", pretrained=True),
    "mobilenet-v2": partial(_classifier, "mobilenetv2_100", pretrained=False),
    "vit-base": _vit,
    "bert-base": _bert,
}


def error_of(got: Any, expected: Any) -> float:
    """The most that an output is off, as a share of its largest value."""
    pairs = zip(got.values(), expected.values(), strict=True) if isinstance(got, dict) else [(got, expected)]
    return max(float((a - b).abs().max() / b.abs().max()) for a, b in pairs)


def _turn(name: str, way: str, threads: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TORCHINDUCTOR_CACHE_DIR=cache, TORCHINDUCTOR_FREEZING="1", HF_HUB_DISABLE_TELEMETRY="1")
        os.environ.pop("WILLOW_CACHE_DIR", None)
        import torch

        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)
        model, arguments = MODELS[name]()
        expected, start = model(*arguments), time.perf_counter()
        run = partial(model if way == "eager" else torch.compile(model, backend=way), *arguments)
        error, first = error_of(run(), expected), time.perf_counter() - start
        time_runs(run, WARM_UP_SECONDS, 1)
        return {"seconds": statistics.median(time_runs(run, TURN_SECONDS, LEAST_RUNS)), "first": first, "error": error}


def measure(name: str, threads: int) -> dict[str, Any]:
    """Prints the row."""
    ways = {way: in_fresh_process(_turn, name, way, threads) for way in WAYS}
    own, *peers = (figures["seconds"] for figures in ways.values())
    firsts = (f"{ways[way]['first']:.1f}" for way in ("willow", "inductor"))
    cells = [name, *map(table.milliseconds_cell, (own, *peers)), f"{min(peers) / own:.2f}", *firsts]
    print(table.line([*cells, f"{ways['willow']['error']:.1e}"], COLUMNS), flush=True)
    if not ways["willow"]["error"] <= TOLERANCE:
        raise SystemExit(f"{name} answers differently on Willow")
    return {**ways, "ratio": min(peers) / own}
