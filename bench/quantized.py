"""Quantised models and decoders against both peers, and decoding against the memory's bandwidth."""

from pathlib import Path

from bench import profile, table
from bench.engines import ENGINES, WILLOW
from bench.measure import Row
from bench.measure import measure as measure_in_turns
from bench.suite import Case
from bench.worker import in_fresh_process

MODELS = ("shufflenet-v2-qdq", "minilm-l6-int8", "distilgpt2", "smollm2-q4")
COLUMNS = ("Model", *(f"{engine} ms" for engine in ENGINES), "Ratio", "Bandwidth %")


def measure(name: str, case: Case, threads: int, rounds: int, _scratch: Path) -> Row:
    row = measure_in_turns(name, case, threads, rounds)
    if case.later_feeds and (seconds := row.seconds(WILLOW)):
        token = in_fresh_process(profile.profile_of, case, threads, 1)
        weight_bytes = sum(step["weight_bytes"] for step in token["steps"])
        row.bandwidth_share = weight_bytes / seconds / token["peak_bytes_per_second"]
    return row


def line(row: Row) -> str:
    times = (table.time_cell(row, engine) for engine in ENGINES)
    share = "" if row.bandwidth_share is None else f"{100 * row.bandwidth_share:.0f}"
    return table.line([row.model, *times, table.ratio_cell(row.ratio()), share], COLUMNS)
