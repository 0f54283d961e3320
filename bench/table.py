"""The benchmark's results, as Markdown and as JSON."""

import dataclasses
import importlib.metadata
import json
import platform
import re
import statistics
import subprocess
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

from bench import shapes, wide
from bench.engines import ENGINES, PEERS, WILLOW
from bench.measure import Row
from bench.startup import CACHED, LOADED, RIVALS, WAYS, StartupRow

COLUMNS = ("Model", *(f"{engine} ms" for engine in ENGINES), "Ratio", "Arena / bound")
RATIO_COLUMNS = {CACHED: "Cached ratio", LOADED: "Load ratio", WILLOW: "Uncached ratio"}
STARTUP_COLUMNS = ("Start-up ms", *WAYS, *RATIO_COLUMNS.values())
MEMORY_COLUMNS = ("Resident MB added", *WAYS)
WIDE_COLUMNS = ("Model", *(f"{engine} ms" for engine in wide.ENGINES), "Ratio", "Reference %", "Slowest reference op")
SHAPES_COLUMNS = (
    *("Model", "Sizes", "Compiles", "First / repeated", "95th percentile", "Worst", "Over the limit"),
    *(f"MB at {round(100 * share)}%" for share in shapes.CHECKPOINTS),
)
MODEL_COLUMN_WIDTH = 22
LONGEST_NOTE = 240


@dataclasses.dataclass(frozen=True)
class Setting:
    """What the figures depend on."""

    processor: str
    threads: int
    rounds: int
    versions: dict[str, str]
    precision: str = "full"


def current_setting(threads: int, rounds: int, precision: str) -> Setting:
    describe = ["git", "-C", str(Path(__file__).parent), "describe", "--always", "--dirty"]
    commit = subprocess.run(describe, capture_output=True, text=True, check=False).stdout.strip()
    packages = map(importlib.metadata.version, ("onnxruntime", "openvino"))
    versions = {WILLOW: commit or "(no commit)", **dict(zip(PEERS, packages, strict=True))}
    return Setting(_processor(), threads, rounds, versions, precision)


def _processor() -> str:
    """Virtual machines give many processors one name, so the family and model numbers go with it."""
    facts = dict(re.findall(r"^([^\t\n]+)\t+: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in facts:
        return platform.machine()
    return f"{facts['model name']} (family {facts.get('cpu family')}, model {facts.get('model')})"


def heading(columns: Sequence[str] = COLUMNS) -> str:
    return line(columns, columns) + "\n" + line(["---", *["---:"] * (len(columns) - 1)], columns)


def row_line(row: Row) -> str:
    times = (time_cell(row, engine) for engine in ENGINES)
    return line([row.model, *times, ratio_cell(row.ratio()), ratio_cell(row.arena_ratio())], COLUMNS)


def wide_line(row: Row) -> str:
    cells = [row.model, *(time_cell(row, engine) for engine in wide.ENGINES), ratio_cell(row.ratio())]
    shares = row.reference_shares or {}
    total = "" if row.reference_shares is None else f"{100 * sum(shares.values()):.1f}"
    slowest = [f"{op} {shares[op]:.1%}" for op in sorted(shares, key=shares.__getitem__)]
    return line([*cells, total, slowest[-1] if slowest else ""], WIDE_COLUMNS)


def shapes_line(sweep: shapes.Sweep) -> str:
    ratios = sweep.ratios()
    figures = (statistics.median(ratios), statistics.quantiles(ratios, n=20)[-1], max(ratios))
    cells = [sweep.model, str(len(ratios)), str(sweep.compiles), *map(ratio_cell, figures)]
    cells.append(str(sum(ratio > shapes.LIMIT for ratio in ratios)))
    return line([*cells, *(f"{size / 1e6:.1f}" for size in sweep.resident_at_checkpoints())], SHAPES_COLUMNS)


def footing(rows: Sequence[Row], setting: Setting, summary: Sequence[str] = ()) -> str:
    lines = [""]
    if mean := geometric_mean(rows):
        count = sum(row.ratio() is not None for row in rows)
        lines.append(
            f"Ratio is the faster peer's time over Willow's. Geometric mean: {mean:.2f}, on {count} of {len(rows)}."
        )
    return "\n".join([*lines, *summary, *setting_and_notes(rows, setting)])


def startup_line(row: StartupRow) -> str:
    times = (time_cell(row, way) for way in WAYS)
    return line([row.model, *times, *map(ratio_cell, row.ratios().values())], STARTUP_COLUMNS)


def startup_footing(rows: Sequence[StartupRow], setting: Setting) -> str:
    means = map(ratio_cell, _startup_means(rows).values())
    lines = [line(["Geometric mean", *[""] * len(WAYS), *means], STARTUP_COLUMNS), "", heading(MEMORY_COLUMNS)]
    for row in rows:
        sizes = ("" if size is None else f"{size / 1e6:.1f}" for size in map(row.bytes, WAYS))
        lines.append(line([row.model, *sizes], MEMORY_COLUMNS))
    lines += ["", "A ratio is the fastest peer's time over Willow's. For the uncached one, the peers have no cache."]
    return "\n".join([*lines, *setting_and_notes(rows, setting)])


def setting_and_notes(rows: Sequence[Row], setting: Setting) -> list[str]:
    instruction_set = next((f", {row.report['instruction_set']}" for row in rows if row.report), "")
    lines = [f"{setting.processor}{instruction_set}. Threads: {setting.threads}. Rounds: {setting.rounds}."]
    lines.append(", ".join(f"{engine} {version}" for engine, version in setting.versions.items()) + ".")
    notes = [
        textwrap.shorten(f"- {row.model}, {engine}: {note}", LONGEST_NOTE)
        for row in rows
        for engine, note in (row.failures | row.disagreements).items()
    ]
    return [*lines, "", *notes] if notes else lines


def to_json(rows: Sequence[Row], setting: Setting, rivals: Sequence[str] = PEERS) -> str:
    models = [
        {
            "model": row.model,
            "seconds": {engine: row.seconds(engine) for engine in row.rounds},
            "ratio": row.ratio(rivals=rivals),
            "arena_ratio": row.arena_ratio(),
            **dataclasses.asdict(row),
        }
        for row in rows
    ]
    return json.dumps(
        {**dataclasses.asdict(setting), "geometric_mean": geometric_mean(rows, rivals=rivals), "models": models},
        indent=2,
    )


def startup_json(rows: Sequence[StartupRow], setting: Setting) -> str:
    models = [
        {"seconds": {way: row.seconds(way) for way in WAYS}, "ratios": row.ratios(), **dataclasses.asdict(row)}
        for row in rows
    ]
    results = {**dataclasses.asdict(setting), "geometric_means": _startup_means(rows), "models": models}
    return json.dumps(results, indent=2)


def _startup_means(rows: Sequence[StartupRow]) -> dict[str, float | None]:
    return {way: geometric_mean(rows, way, rivals) for way, rivals in RIVALS.items()}


def geometric_mean(rows: Sequence[Row], engine: str = WILLOW, rivals: Sequence[str] = PEERS) -> float | None:
    ratios = [ratio for row in rows if (ratio := row.ratio(engine, rivals)) is not None]
    return statistics.geometric_mean(ratios) if ratios else None


def time_cell(row: Row, engine: str) -> str:
    seconds = row.seconds(engine)
    if seconds is None:
        return "wrong" if engine in row.disagreements else "cannot"
    return milliseconds_cell(seconds)


def milliseconds_cell(seconds: float) -> str:
    milliseconds = seconds * 1e3
    return f"{milliseconds:.0f}" if milliseconds >= 99.95 else f"{milliseconds:#.3g}"


def ratio_cell(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}"


def line(cells: Iterable[str], columns: Sequence[str]) -> str:
    """Padded to the widths of the columns' names."""
    model, *figures = cells
    padded = (figure.rjust(len(column)) for figure, column in zip(figures, columns[1:], strict=True))
    return f"| {model.ljust(max(MODEL_COLUMN_WIDTH, len(columns[0])))} | {' | '.join(padded)} |"
