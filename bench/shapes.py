"""What a size that an engine has not met before costs, in time and in memory."""

import itertools
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench import export_models, table
from bench.memory import resident_bytes
from bench.model_data import Arrays, models_folder, token_feed
from bench.worker import in_fresh_process

#: The most that a first run at a size should cost, over a repeated one.
LIMIT = 1.25
REPEATS = 3
#: How far through the sizes memory is shown. They are all run once more after the timed pass.
CHECKPOINTS = (0.1, 0.5, 1, 2)
COLUMNS = (
    *("Model", "Sizes", "Compiles", "First / repeated", "95th percentile", "Worst", "Over the limit"),
    *(f"MB at {round(100 * share)}%" for share in CHECKPOINTS),
)

Size = tuple[int, ...]


def _picture(height: int, width: int) -> Arrays:
    return {"input": np.random.default_rng(0).random((1, 3, height, width), np.float32) * 255}


#: For each model, its sizes, the feed for a size, and one more size to warm up on.
SWEEPS: dict[str, tuple[list[Size], Callable[..., Arrays], Size]] = {
    "yunet": (list(itertools.product(range(160, 480, 32), range(192, 672, 32))), _picture, (128, 128)),
    "minilm-l6": ([(1, length) for length in range(2, 513)], token_feed, (2, 8)),
}


@dataclass
class Sweep:
    model: str
    compiles: int = 0
    #: In the order that they were run, which is seeded.
    sizes: list[Size] = field(default_factory=list)
    first_seconds: list[float] = field(default_factory=list)
    repeated_seconds: list[float] = field(default_factory=list)
    #: After each size of both passes.
    resident_bytes: list[int] = field(default_factory=list)

    def ratios(self) -> list[float]:
        return [first / repeated for first, repeated in zip(self.first_seconds, self.repeated_seconds, strict=True)]

    def resident_at_checkpoints(self) -> list[int]:
        return [self.resident_bytes[math.ceil(share * len(self.sizes)) - 1] for share in CHECKPOINTS]


def measure(name: str, threads: int) -> Sweep:
    model = export_models.exported(name) if name in export_models.MAKERS else models_folder() / name / "model.onnx"
    return in_fresh_process(_sweep, name, model, threads)


def _sweep(name: str, model: Path, threads: int) -> Sweep:
    import willowrt

    sizes, feed_for, warm_up = SWEEPS[name]
    engine = willowrt.compile(model, threads=threads)

    def seconds(feed: Arrays) -> float:
        start = time.perf_counter()
        engine.run(feed)
        return time.perf_counter() - start

    sweep = Sweep(name, sizes=[sizes[index] for index in np.random.default_rng(0).permutation(len(sizes))])
    known = feed_for(*warm_up)
    for size in sweep.sizes:
        feed = feed_for(*size)
        # Wakes the threads, which the repeated runs find awake too.
        engine.run(known)
        sweep.first_seconds.append(seconds(feed))
        sweep.repeated_seconds.append(statistics.median(seconds(feed) for _ in range(REPEATS)))
        sweep.resident_bytes.append(resident_bytes())
    for size in sweep.sizes:
        engine.run(feed_for(*size))
        sweep.resident_bytes.append(resident_bytes())
    sweep.compiles = engine.report()["compiles"]
    return sweep


def line(sweep: Sweep) -> str:
    ratios = sweep.ratios()
    figures = (statistics.median(ratios), statistics.quantiles(ratios, n=20)[-1], max(ratios))
    cells = [sweep.model, str(len(ratios)), str(sweep.compiles), *map(table.ratio_cell, figures)]
    cells.append(str(sum(ratio > LIMIT for ratio in ratios)))
    return table.line([*cells, *(f"{size / 1e6:.1f}" for size in sweep.resident_at_checkpoints())], COLUMNS)
