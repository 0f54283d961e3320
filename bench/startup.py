"""Start-up: from opening a model to its first result, less one steady run, each time in a fresh process."""

import json
import os
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from bench import engines, table
from bench.engines import PEERS, WILLOW, Opener
from bench.measure import Row, compare_outputs
from bench.memory import resident_bytes
from bench.model_data import Arrays
from bench.suite import Case
from bench.worker import EngineError, describe, in_fresh_process, steady_seconds

MODELS = ("resnet-50", "minilm-l6", "bert-base", "shufflenet-v2", "yunet")

CACHED, LOADED, PEER_CACHED = f"{WILLOW} cached", "willow.load", f"{PEERS[1]} cached"
#: The ways to start that compile only once, and keep the result in a folder.
REUSING: dict[str, Callable[[Case, int, Path], Opener]] = {
    CACHED: engines.willow,
    LOADED: engines.willow_exported,
    PEER_CACHED: engines.openvino,
}
WAYS = (CACHED, LOADED, WILLOW, *PEERS, PEER_CACHED)
#: Each of Willow's ways, and those that it is measured against.
RIVALS = {CACHED: (*PEERS, PEER_CACHED), LOADED: (*PEERS, PEER_CACHED), WILLOW: PEERS}
COLUMNS = ("Start-up ms", *WAYS, "Cached ratio", "Load ratio", "Uncached ratio")
MEMORY_COLUMNS = ("Resident MB added", *WAYS)


@dataclass
class StartupRow(Row):
    #: For each way, the resident bytes that opening and running the model added in each round.
    added_bytes: dict[str, list[int]] = field(default_factory=dict)

    def bytes(self, way: str) -> float | None:
        return statistics.median(self.added_bytes[way]) if way in self.added_bytes else None

    def ratios(self) -> dict[str, float | None]:
        return {way: self.ratio(way, rivals) for way, rivals in RIVALS.items()}


@dataclass(frozen=True)
class Start:
    seconds: float
    added_bytes: int
    reused: bool
    outputs: Arrays
    report: dict[str, Any]


def measure(name: str, case: Case, threads: int, rounds: int, scratch: Path) -> StartupRow:
    row = StartupRow(name)

    def start_each(ways: Iterable[str]) -> dict[str, Start]:
        starts = {}
        for way in ways:
            try:
                starts[way] = _in_fresh_process(way, case, threads, scratch / way)
            except EngineError as error:
                row.failures[way] = str(error)
        return starts

    # This round fills the engines' caches and the page cache. What it wrote must not be flushed under the clock.
    starts = start_each(WAYS)
    compare_outputs(row, {way: start.outputs for way, start in starts.items()})
    row.report = starts[WILLOW].report if WILLOW in starts else {}
    os.sync()
    wrong = RIVALS.keys() & row.disagreements.keys()
    for index in range(rounds):
        first = index % len(WAYS)
        order = [way for way in WAYS[first:] + WAYS[:first] if way not in row.failures and way not in wrong]
        for way, start in start_each(order).items():
            row.rounds.setdefault(way, []).append(start.seconds)
            row.added_bytes.setdefault(way, []).append(start.added_bytes)
            if way in REUSING and not start.reused:
                row.failures[way] = "it compiled the model again"
    return row


def _in_fresh_process(way: str, case: Case, threads: int, folder: Path) -> Start:
    try:
        return in_fresh_process(_start, way, case, threads, folder)
    except Exception as error:  # Each engine has exceptions of its own.
        raise describe(error) from None


def _start(way: str, case: Case, threads: int, folder: Path) -> Start:
    open_model = REUSING[way](case, threads, folder) if way in REUSING else engines.OPENERS[way](case, threads)
    before = resident_bytes()
    began = time.perf_counter()
    runner = open_model()
    result = runner.run()
    first = time.perf_counter() - began
    steady = steady_seconds(runner)
    return Start(first - steady, resident_bytes() - before, runner.reused(), runner.named(result), runner.report())


def line(row: StartupRow) -> str:
    times = (table.time_cell(row, way) for way in WAYS)
    return table.line([row.model, *times, *map(table.ratio_cell, row.ratios().values())], COLUMNS)


def footing(rows: Sequence[StartupRow], setting: table.Setting) -> str:
    means = map(table.ratio_cell, _means(rows).values())
    lines = [table.line(["Geometric mean", *[""] * len(WAYS), *means], COLUMNS), "", table.heading(MEMORY_COLUMNS)]
    for row in rows:
        sizes = ("" if size is None else f"{size / 1e6:.1f}" for size in map(row.bytes, WAYS))
        lines.append(table.line([row.model, *sizes], MEMORY_COLUMNS))
    lines += ["", "A ratio is the fastest peer's time over Willow's. For the uncached one, the peers have no cache."]
    return "\n".join([*lines, *table.setting_and_notes(rows, setting)])


def to_json(rows: Sequence[StartupRow], setting: table.Setting) -> str:
    models = [
        {"seconds": {way: row.seconds(way) for way in WAYS}, "ratios": row.ratios(), **asdict(row)} for row in rows
    ]
    results = {**asdict(setting), "geometric_means": _means(rows), "models": models}
    return json.dumps(results, indent=2)


def _means(rows: Sequence[StartupRow]) -> dict[str, float | None]:
    return {way: table.geometric_mean(rows, way, rivals) for way, rivals in RIVALS.items()}
