"""Engines as a service meets them: beside a busy process, at a frame rate, and with several callers."""

import dataclasses
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from bench import table
from bench.engines import ENGINES, SLEEPING_PEER, Runner
from bench.measure import Row, take_turns
from bench.suite import Case
from bench.worker import LEAST_RUNS_IN_A_TURN, WARM_UP_SECONDS, Worker, time_runs

#: ONNX Runtime's threads spin by default, which is not always its best where cores are shared.
SERVING_ENGINES = (*ENGINES, SLEEPING_PEER)
MODELS = ("yunet", "shufflenet-v2", "resnet-18", "minilm-l6")
#: Many of the scheduler's time slices.
LOADED_TURN_SECONDS = 0.3
CALLERS = 4

#: A detector and two classifiers.
FRAME_MODELS = ("yunet", "shufflenet-v2", "mobilenet-v2")
FRAME_RATE = 30
FRAMES_IN_A_TURN = 60

BUSY_COLUMNS = ("Model", *(f"{engine} ms, slowdown" for engine in SERVING_ENGINES), "Ratio")
CALLERS_COLUMNS = ("Model", *(f"{engine} ms" for engine in SERVING_ENGINES), "Ratio")
FRAME_COLUMNS = ("Engine", "Frames", "Median ms", "99th percentile ms", "Processor ms a frame")


def _mean_seconds(runner: Runner) -> float:
    """A median would hide the runs that lose their core."""
    time_runs(runner.run, WARM_UP_SECONDS, 1)
    return statistics.mean(time_runs(runner.run, LOADED_TURN_SECONDS, LEAST_RUNS_IN_A_TURN))


def _ratio_cell(row: Row) -> str:
    return table.ratio_cell(row.ratio(rivals=SERVING_ENGINES[1:]))


@dataclass
class BusyRow(Row):
    """Its `rounds` are those beside the busy process."""

    #: For each engine, its time beside the busy process over its time alone, in each round.
    slowdowns: dict[str, list[float]] = field(default_factory=dict)


@contextmanager
def _busy_process() -> Iterator[None]:
    """One thread that never sleeps, on this process's cores. It ends by itself if this process dies."""
    program = f"import os\nprint(flush=True)\nwhile os.getppid() == {os.getpid()}: sum(range(10000))"
    with subprocess.Popen([sys.executable, "-S", "-c", program], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            process.stdout.readline()
            yield
        finally:
            process.kill()


def measure_busy(name: str, case: Case, threads: int, rounds: int, _scratch: Path) -> BusyRow:
    def turn(worker: Worker) -> tuple[float, float]:
        alone = worker.take_turn(_mean_seconds)
        with _busy_process():
            return alone, worker.take_turn(_mean_seconds)

    row = BusyRow(name)
    for engine, turns in take_turns(row, [case], threads, rounds, SERVING_ENGINES, turn).items():
        row.rounds[engine] = [busy for _, busy in turns]
        row.slowdowns[engine] = [busy / alone for alone, busy in turns]
    return row


def busy_line(row: BusyRow) -> str:
    slowdowns = {engine: f", {statistics.median(each):.2f}" for engine, each in row.slowdowns.items()}
    cells = (table.time_cell(row, engine) + slowdowns.get(engine, "") for engine in SERVING_ENGINES)
    return table.line([row.model, *cells, _ratio_cell(row)], BUSY_COLUMNS)


def _seconds_a_result(runner: Runner) -> float:
    runs = [runner.another_run() if runner.another_run else runner.run for _ in range(CALLERS)]

    def with_all_callers(seconds: float) -> float:
        call: Callable[..., list[float]] = partial(time_runs, seconds=seconds, least=1)
        start = time.perf_counter()
        results = sum(map(len, callers.map(call, runs)))
        return (time.perf_counter() - start) / results

    with ThreadPoolExecutor(CALLERS) as callers:
        with_all_callers(WARM_UP_SECONDS)
        return with_all_callers(LOADED_TURN_SECONDS)


def measure_callers(name: str, case: Case, threads: int, rounds: int, _scratch: Path) -> Row:
    row, cases = Row(name), [dataclasses.replace(case, callers=CALLERS)]
    row.rounds = take_turns(
        row, cases, threads, rounds, SERVING_ENGINES, lambda worker: worker.take_turn(_seconds_a_result)
    )
    return row


def callers_line(row: Row) -> str:
    times = (table.time_cell(row, engine) for engine in SERVING_ENGINES)
    return table.line([row.model, *times, _ratio_cell(row)], CALLERS_COLUMNS)


@dataclass
class FrameRow(Row):
    """Its `rounds` hold the latency of every frame."""

    #: For each engine, the processor time of all its threads for a frame, in each round.
    processor_seconds: dict[str, list[float]] = field(default_factory=dict)


def _play_frames(runner: Runner) -> tuple[list[float], float]:
    """A frame's latency counts from when it is due, and its processor time takes in the pause before it."""
    runner.run()
    start, used = time.perf_counter() + 1 / FRAME_RATE, time.process_time()
    latencies = []
    for frame in range(FRAMES_IN_A_TURN):
        due = start + frame / FRAME_RATE
        time.sleep(max(due - time.perf_counter(), 0))
        runner.run()
        latencies.append(time.perf_counter() - due)
    return latencies, (time.process_time() - used) / FRAMES_IN_A_TURN


def measure_frames(name: str, cases: Sequence[Case], threads: int, rounds: int) -> FrameRow:
    row = FrameRow(name)
    results = take_turns(row, cases, threads, rounds, SERVING_ENGINES, lambda worker: worker.take_turn(_play_frames))
    for engine, turns in results.items():
        row.rounds[engine] = [latency for latencies, _ in turns for latency in latencies]
        row.processor_seconds[engine] = [used for _, used in turns]
    return row


def frame_lines(row: FrameRow) -> Iterator[str]:
    for engine in SERVING_ENGINES:
        latencies, figures = row.rounds.get(engine, []), ["", ""]
        if latencies:
            seconds = (float(np.percentile(latencies, 99)), statistics.median(row.processor_seconds[engine]))
            figures = list(map(table.milliseconds_cell, seconds))
        yield table.line([engine, str(len(latencies)), table.time_cell(row, engine), *figures], FRAME_COLUMNS)
