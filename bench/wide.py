"""Models of every kind against ONNX Runtime, with the time that Willow spends on the reference evaluator."""

import dataclasses
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from bench import engines, export_models, feeds, suite, table
from bench.measure import Row
from bench.measure import measure as measure_in_turns
from bench.model_data import FLOAT16_TOLERANCE, PIPER_TOLERANCE, QUANTIZED_TOLERANCE, output_names
from bench.suite import Case
from bench.worker import in_fresh_process

ENGINES = (engines.WILLOW, engines.PEERS[0])
COLUMNS = ("Model", *(f"{engine} ms" for engine in ENGINES), "Ratio", "Reference %", "Slowest reference op")
STORED = (
    *suite.STORED,
    *("candy-8-fp16", "squeezenet-fp16", "shufflenet-v2-qdq", "mnist", "dtln", "voicevox-intonation", "random-forest"),
)
MODELS = (*STORED, *feeds.FEEDS, *feeds.PROMPTS)

TOLERANCES = {
    "shufflenet-v2-qdq": QUANTIZED_TOLERANCE,
    "minilm-l6-int8": QUANTIZED_TOLERANCE,
    "candy-8-fp16": FLOAT16_TOLERANCE,
    "piper": PIPER_TOLERANCE,
    # It takes the phases of spectral bins that are all but zero, so its sound can only be held to a length and a range.
    "kokoro": 2,
}
#: More than the sizes that Willow keeps bound, so that each step meets a new one, as it does in real use.
DECODED_TOKENS = 40
#: Of the runs that give the reference evaluator's share.
TRACED_RUNS = 3
PROMPT, TOKEN = " prompt", " token"


def row_names(models: Iterable[str]) -> list[str]:
    """A decoder has two rows."""
    return [name + part for name in models for part in ((PROMPT, TOKEN) if name in feeds.PROMPTS else ("",))]


def load_case(row: str, scratch: Path) -> Case:
    name = row.removesuffix(PROMPT).removesuffix(TOKEN)
    if name not in feeds.PROMPTS:
        return dataclasses.replace(suite.load_case(row, scratch), tolerance=TOLERANCES.get(row))
    model, steps = export_models.exported(name), [feeds.PROMPTS[name]()]
    if row.endswith(TOKEN):
        for token in np.random.default_rng(0).integers(*feeds.DECODER_TOKENS, (DECODED_TOKENS, 1, 1)):
            steps.append(feeds.feed_after(steps[-1], token))
    prompt = steps[0] | feeds.empty_past(model)
    return Case(model, prompt, output_names(model), {}, carried=feeds.carried(model), later_feeds=steps[1:])


def measure(name: str, case: Case, threads: int, rounds: int, scratch: Path) -> Row:
    row = measure_in_turns(name, case, threads, rounds, ENGINES)
    if engines.WILLOW in row.rounds:
        log = scratch / "trace.log"
        in_fresh_process(_trace, case, threads, log)
        kernels = {step["kernel"] for step in row.report["reference_ops"]}
        row.reference_shares = shares_in_trace(log.read_text(errors="replace"), kernels)
    return row


def _trace(case: Case, threads: int, log: Path) -> None:
    """Writes the times of the steps of some runs after the first."""
    os.environ["WILLOW_LOG_LEVEL"] = "trace"
    stderr = 2
    with Path(os.devnull).open("w") as nowhere, log.open("w") as file:
        os.dup2(nowhere.fileno(), stderr)
        runner = engines.willow(case, threads)()
        runner.run()
        os.dup2(file.fileno(), stderr)
        for _ in range(TRACED_RUNS):
            runner.run()


def shares_in_trace(trace: str, kernels: set[str]) -> dict[str, float]:
    """Each of those kernels' share of the time of all steps."""
    times: dict[str, float] = defaultdict(float)
    for microseconds, kernel in re.findall(r"([\d.]+) us (\S+) ", trace):
        times[kernel] += float(microseconds)
    total = sum(times.values())
    return {kernel.removeprefix("reference."): times[kernel] / total for kernel in sorted(kernels)}


def line(row: Row) -> str:
    cells = [row.model, *(table.time_cell(row, engine) for engine in ENGINES), table.ratio_cell(row.ratio())]
    shares = row.reference_shares or {}
    total = "" if row.reference_shares is None else f"{100 * sum(shares.values()):.1f}"
    slowest = [f"{op} {shares[op]:.1%}" for op in sorted(shares, key=shares.__getitem__)]
    return table.line([*cells, total, slowest[-1] if slowest else ""], COLUMNS)
