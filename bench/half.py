"""`precision="half"` against the peers' float32, and against OpenVINO's bfloat16."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from bench import suite, table, wide
from bench.engines import BFLOAT16_PEER, ENGINES, WILLOW
from bench.measure import Row
from bench.model_data import HALF_PRECISION_TOLERANCE

HALF_ENGINES = (*ENGINES, BFLOAT16_PEER)
COLUMNS = (
    *("Model", *(f"{engine} ms" for engine in HALF_ENGINES)),
    *("Ratio", "To bf16", "Willow's error", "bf16's error", "Top class"),
)
#: Their usual feed is noise, whose top class says little. They get the photograph that another model is stored with.
PICTURED, PICTURE_SOURCE = ("resnet-18", "resnet-50"), "shufflenet-v2"


def load_case(name: str, scratch: Path) -> suite.Case:
    case = wide.load_case(name, scratch)
    feed = case.feed
    if name in PICTURED:
        feed = dict(zip(feed, suite.load_case(PICTURE_SOURCE, scratch).feed.values(), strict=True))
    tolerance = max(case.tolerance or 0, HALF_PRECISION_TOLERANCE)
    return dataclasses.replace(case, feed=feed, precision="half", tolerance=tolerance)


def line(row: Row) -> str:
    times = (table.time_cell(row, engine) for engine in HALF_ENGINES)
    ratios = map(table.ratio_cell, (row.ratio(), row.ratio(rivals=[BFLOAT16_PEER])))
    errors = (f"{row.errors[engine]:.1e}" if engine in row.errors else "" for engine in (WILLOW, BFLOAT16_PEER))
    top_class = {None: "", True: "kept", False: "changed"}[row.keeps_class.get(WILLOW)]
    return table.line([row.model, *times, *ratios, *errors, top_class], COLUMNS)


def summary(rows: Sequence[Row]) -> list[str]:
    mean = table.geometric_mean(rows, rivals=[BFLOAT16_PEER])
    return [f"Geometric mean against {BFLOAT16_PEER}: {mean:.2f}."] if mean else []
