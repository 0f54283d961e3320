"""One row of the benchmark: the engines' outputs are compared, and then they are timed in turns."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, TypeVar

from bench.engines import ENGINES, PEERS, WILLOW
from bench.model_data import Arrays, disagreement, relative_error, top_classes
from bench.suite import TRAINED_CLASSIFIERS, Case
from bench.worker import EngineError, Worker, steady_seconds

T = TypeVar("T")


@dataclass
class Row:
    model: str
    #: For each engine that was timed, the time of a run in each round, in seconds.
    rounds: dict[str, list[float]] = field(default_factory=dict)
    #: Why an engine could not run the model.
    failures: dict[str, str] = field(default_factory=dict)
    #: How an engine's outputs differ from the first peer's.
    disagreements: dict[str, str] = field(default_factory=dict)
    #: The most that each engine's outputs are off the first peer's, as a share of the largest.
    errors: dict[str, float] = field(default_factory=dict)
    #: For a trained classifier, whether each engine has the first peer's top classes.
    keeps_class: dict[str, bool] = field(default_factory=dict)
    #: Willow's report.
    report: dict[str, Any] = field(default_factory=dict)
    #: The share of Willow's run that each op on the reference evaluator takes, where that was measured.
    reference_shares: dict[str, float] | None = None
    #: For a decoded token, the rate at which Willow reads the weights, as a share of the memory's measured bandwidth.
    bandwidth_share: float | None = None

    def seconds(self, engine: str) -> float | None:
        return statistics.median(self.rounds[engine]) if engine in self.rounds else None

    def ratio(self, engine: str = WILLOW, rivals: Iterable[str] = PEERS) -> float | None:
        """The fastest rival's time over the engine's. A start-up that is lost in the noise of a run has none."""
        peers = [time for time in map(self.seconds, rivals) if time is not None]
        own = self.seconds(engine)
        return min(peers) / own if peers and own is not None and min(own, *peers) > 0 else None

    def arena_ratio(self) -> float | None:
        """Willow's arena over its lower bound."""
        memory = self.report.get("memory", {})
        return memory["arena_bytes"] / memory["lower_bound_bytes"] if memory.get("lower_bound_bytes") else None


def measure(name: str, case: Case, threads: int, rounds: int, engines: Iterable[str] = ENGINES) -> Row:
    """The times of a decoder's later feeds are given for each token."""
    row, steps = Row(name), len(case.later_feeds) or 1
    row.rounds = take_turns(
        row, [case], threads, rounds, engines, lambda worker: worker.take_turn(steady_seconds) / steps
    )
    return row


def take_turns(
    row: Row, cases: Sequence[Case], threads: int, rounds: int, engines: Iterable[str], turn: Callable[[Worker], T]
) -> dict[str, list[T]]:
    """What each engine's turns give, with the cases run in series. How the outputs compare is noted in the row."""
    results: dict[str, list[T]] = {}
    with ExitStack() as stack:
        workers = {engine: stack.enter_context(Worker(engine, cases, threads)) for engine in engines}
        order = _check_outputs(row, workers, cases[0].tolerance)
        for index in range(rounds):
            # Each engine goes first in its turn.
            first = index % max(len(order), 1)
            for engine in order[first:] + order[:first]:
                try:
                    results.setdefault(engine, []).append(turn(workers[engine]))
                except EngineError as error:
                    row.failures[engine] = str(error)
                    del results[engine]
                    order.remove(engine)
    return results


def _check_outputs(row: Row, workers: dict[str, Worker], tolerance: float | None) -> list[str]:
    """Returns the engines to time. A peer that disagrees is still timed, since leaving it out could flatter Willow."""
    outputs: dict[str, Arrays] = {}
    for engine, worker in workers.items():
        try:
            outputs[engine], report = worker.first_run()
        except EngineError as error:
            row.failures[engine] = str(error)
        else:
            row.report |= report
    compare_outputs(row, outputs, tolerance)
    return [engine for engine in outputs if engine != WILLOW or engine not in row.disagreements]


def compare_outputs(row: Row, outputs: dict[str, Arrays], tolerance: float | None = None) -> None:
    judge = next((peer for peer in PEERS if peer in outputs), None)
    if judge is None:
        return
    for engine, arrays in outputs.items():
        row.errors[engine] = relative_error(arrays, outputs[judge])
        if row.model in TRAINED_CLASSIFIERS:
            row.keeps_class[engine] = top_classes(arrays) == top_classes(outputs[judge])
        if difference := disagreement(arrays, outputs[judge], tolerance):
            row.disagreements[engine] = f"differs from {judge}: {difference}"
        elif not row.keeps_class.get(engine, True):
            row.disagreements[engine] = f"has another top class than {judge}"
