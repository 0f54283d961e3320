"""One engine with one model, or a series of them, in a process of its own, which runs only when it is asked to."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import Connection
from typing import Any, Self, TypeVar

from bench.engines import OPENERS, Runner, in_series
from bench.model_data import Arrays
from bench.suite import Case

#: Wakes the engine's threads, and refills the caches that the previous engine has used.
WARM_UP_SECONDS = 0.03
TURN_SECONDS = 0.1
LEAST_RUNS_IN_A_TURN = 3

#: A process is idle once it has used under this share of one core for this long, which is several scheduler ticks.
IDLE_SHARE = 0.1
IDLE_SECONDS = 0.02
LONGEST_WAIT_SECONDS = 5

T = TypeVar("T")


class EngineError(Exception):
    """The engine refused the model, or its process died."""


class Worker:
    """The benchmark's handle on such a process. It answers only once the engine's threads have stopped spinning."""

    def __init__(self, engine: str, cases: Sequence[Case], threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, engine, cases, threads), daemon=True)
        self._process.start()
        theirs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()

    def first_run(self) -> tuple[Arrays, dict[str, Any]]:
        """The outputs, and the engine's report. Must be called first, and once."""
        outputs, report = self._answer()
        return outputs, report

    def take_turn(self, trial: Callable[[Runner], T]) -> T:
        """Calls `trial` in the engine's process, so it must be a function that can be pickled."""
        self._connection.send(trial)
        result: T = self._answer()
        return result

    def _answer(self) -> Any:
        try:
            answer = self._connection.recv()
        except EOFError:
            self._process.join()
            raise EngineError(f"its process died with status {self._process.exitcode}") from None
        if isinstance(answer, EngineError):
            raise answer
        return answer


def _serve(connection: Connection, engine: str, cases: Sequence[Case], threads: int) -> None:
    try:
        runner = in_series([OPENERS[engine](case, threads)() for case in cases])
        answer: object = (runner.named(runner.run()), runner.report())
        while True:
            _wait_until_idle()
            connection.send(answer)
            answer = connection.recv()(runner)
    except (EOFError, KeyboardInterrupt):
        return
    except Exception as error:  # Each engine has exceptions of its own.
        connection.send(describe(error))


def in_fresh_process(function: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def describe(error: Exception) -> EngineError:
    return EngineError(" ".join(str(error).split()))


def steady_seconds(runner: Runner) -> float:
    """The median time of one turn's runs."""
    time_runs(runner.run, WARM_UP_SECONDS, 1)
    return statistics.median(time_runs(runner.run, TURN_SECONDS, LEAST_RUNS_IN_A_TURN))


def time_runs(run: Callable[[], object], seconds: float, least: int) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < least:
        run()
        times.append(time.perf_counter() - start)
    return times


def _wait_until_idle() -> None:
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    while time.monotonic() < deadline:
        used = time.process_time()
        time.sleep(IDLE_SECONDS)
        if time.process_time() - used < IDLE_SHARE * IDLE_SECONDS:
            return
    raise EngineError("its threads never stop spinning, which would slow the other engines")
