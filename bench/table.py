"""The benchmark's results, as Markdown and as JSON. A suite with columns of its own keeps them in its module."""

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

from bench.engines import ENGINES, PEERS, WILLOW
from bench.measure import Row

COLUMNS = ("Model", *(f"{engine} ms" for engine in ENGINES), "Ratio", "Arena / bound")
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


def heading(columns: Sequence[str]) -> str:
    return line(columns, columns) + "\n" + line(["---", *["---:"] * (len(columns) - 1)], columns)


def row_line(row: Row) -> str:
    times = (time_cell(row, engine) for engine in ENGINES)
    return line([row.model, *times, ratio_cell(row.ratio()), ratio_cell(row.arena_ratio())], COLUMNS)


def footing(rows: Sequence[Row], setting: Setting, summary: Sequence[str] = ()) -> str:
    lines = [""]
    if mean := geometric_mean(rows):
        count = sum(row.ratio() is not None for row in rows)
        lines.append(
            f"Ratio is the faster peer's time over Willow's. Geometric mean: {mean:.2f}, on {count} of {len(rows)}."
        )
    return "\n".join([*lines, *summary, *setting_and_notes(rows, setting)])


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
