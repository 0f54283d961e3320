"""Packages from PyPI that call ONNX Runtime, as they are and with `willowrt.ort` installed in its place."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from bench import table
from bench.worker import in_fresh_process, time_runs

COLUMNS = (
    "Package",
    "Willow ms",
    "ONNX Runtime ms",
    "Ratio",
    "Willow's first ms",
    "ONNX Runtime's first ms",
    "Answers",
)
LINES = ("Willow compiles ONNX models", "ahead of time, and runs them.", "Invoice 20481: 3 chairs, 129.50")
TURN_SECONDS, LEAST_RUNS = 0.5, 3

#: Prepares the input, and gives a function that opens the package's models, which gives one that answers.
Job = Callable[[], Callable[[], Callable[[], Any]]]


def _file_types() -> Callable[[], Callable[[], Any]]:
    import magika

    root = Path(__file__).parents[1]
    files = [(root / name).read_bytes() for name in ("README.md", "dev", "pyproject.toml", "LICENSE", "docs/speed.svg")]

    def load() -> Callable[[], Any]:
        identify = magika.Magika().identify_bytes
        return lambda: [str(identify(content).output.label) for content in files]

    return load


def _text() -> Callable[[], Callable[[], Any]]:
    import numpy as np
    from PIL import Image, ImageDraw
    from rapidocr_onnxruntime import RapidOCR

    page = Image.new("RGB", (640, 260), "white")
    for row, line in enumerate(LINES):
        ImageDraw.Draw(page).text((30, 30 + 70 * row), line, "black", font_size=36)

    def load() -> Callable[[], Any]:
        read = RapidOCR()
        return lambda: [(box, text) for box, text, _ in read(np.asarray(page))[0]]

    return load


def _speech() -> Callable[[], Callable[[], Any]]:
    import numpy as np
    from faster_whisper import decode_audio, vad

    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        subprocess.run(["espeak-ng", "-w", file.name, " ".join(LINES)], check=True)
        speech = decode_audio(file.name)
    sound = np.tile(np.pad(speech, 32000), 3)
    return lambda: lambda: vad.get_speech_timestamps(sound)


JOBS: dict[str, Job] = {"magika": _file_types, "rapidocr": _text, "faster-whisper": _speech}


class Outcome(NamedTuple):
    answer: Any
    #: From opening the models to the first answer, and then the median of more.
    first_seconds: float
    seconds: float
    #: How many runs Willow's engines made for the first.
    willow_runs: int


def attempt(name: str, swaps: bool, seconds: float = TURN_SECONDS) -> Outcome:
    """Needs a fresh process."""
    import willowrt.ort

    if swaps:
        willowrt.ort.install()
    load = JOBS[name]()
    with mock.patch.object(willowrt.Engine, "run", autospec=True, side_effect=willowrt.Engine.run) as run:
        start = time.perf_counter()
        answer = (ask := load())()
        first = time.perf_counter() - start
    return Outcome(
        answer, first, statistics.median(time_runs(ask, seconds, LEAST_RUNS if seconds else 1)), run.call_count
    )


def measure(name: str, rounds: int) -> dict[str, Any]:
    """Prints the row."""
    own, peer = zip(
        *([in_fresh_process(attempt, name, swaps) for swaps in (True, False)] for _ in range(rounds)), strict=True
    )
    steady, first = (
        [statistics.median(getattr(turn, field) for turn in side) for side in (own, peer)]
        for field in ("seconds", "first_seconds")
    )
    same = "same" if own[0].answer == peer[0].answer else "differ"
    cells = [
        *map(table.milliseconds_cell, steady),
        f"{steady[1] / steady[0]:.2f}",
        *map(table.milliseconds_cell, first),
    ]
    print(table.line([name, *cells, same], COLUMNS), flush=True)
    if same != "same":
        raise SystemExit(f"{name} answers differently on Willow")
    return {"seconds": steady, "first_seconds": first, "answers": same}
