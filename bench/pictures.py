"""From a JPEG file to its label, against Pillow with ONNX Runtime. Each turn has a fresh process."""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench import table
from bench.model_data import declared_inputs, models_folder
from bench.worker import WARM_UP_SECONDS, in_fresh_process, time_runs

COLUMNS = ("Picture", "Willow ms", "Pillow and ONNX Runtime ms", "Ratio", "Classes")
#: Besides the test picture, which is progressive: a thumbnail and a camera's photo, both baseline JPEG.
OTHER_SIZES = ((500, 333), (4000, 2668))
SIDE = 224
TURN_SECONDS, LEAST_RUNS = 0.3, 5

Classifier = Callable[[Path], Any]


def _willow(model: Path, threads: int) -> Classifier:
    import willowrt

    name = declared_inputs(model)[0].name
    engine = willowrt.compile(model, threads=threads, picture_inputs=[name])
    return lambda file: next(iter(engine.run({name: file}).values()))


def _peer(model: Path, threads: int) -> Classifier:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name

    def classify(file: Path) -> Any:
        pixels = np.asarray(Image.open(file).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR), np.float32)
        return session.run(None, {name: (pixels / 255).transpose(2, 0, 1)[None]})[0]

    return classify


def _turn(way: Callable[[Path, int], Classifier], model: Path, file: Path, threads: int) -> tuple[float, int]:
    classify = way(model, threads)
    time_runs(lambda: classify(file), WARM_UP_SECONDS, 1)
    seconds = statistics.median(time_runs(lambda: classify(file).argmax(), TURN_SECONDS, LEAST_RUNS))
    return seconds, int(classify(file).argmax())


def measure(model: Path, threads: int, rounds: int, scratch: Path) -> dict[str, list[float]]:
    """For each picture, Willow's seconds and the peer's. Prints each row as it comes."""
    files = [models_folder() / "pictures" / "tiger.jpg"]
    for width, height in OTHER_SIZES:
        files.append(scratch / f"{width}x{height}.jpg")
        Image.open(files[0]).resize((width, height), Image.Resampling.LANCZOS).save(files[-1], quality=90)
    figures = {}
    for file in files:
        turns = [
            [in_fresh_process(_turn, way, model, file, threads) for way in (_willow, _peer)] for _ in range(rounds)
        ]
        own, peer = figures[file.name] = [statistics.median(turn[side][0] for turn in turns) for side in (0, 1)]
        cells = [file.name, table.milliseconds_cell(own), table.milliseconds_cell(peer), f"{peer / own:.2f}"]
        print(table.line([*cells, ", ".join(str(label) for _, label in turns[0])], COLUMNS), flush=True)
    return figures
