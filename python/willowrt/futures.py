"""Runs in the background: their future, and the threads that they take turns on."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any

from willowrt._core import CancelToken

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Outputs = dict[str, NDArray[Any]]


class RunFuture(Future["Outputs"]):
    """The outputs of `Engine.run_async`, to wait for with `result()` or `await`.

    Unlike other futures, it can be cancelled while it runs, also by cancelling the task that awaits it.
    """

    def __init__(self, run: Callable[[CancelToken], Outputs], parent: CancelToken | None, has_buffers: bool) -> None:
        super().__init__()
        self._token = CancelToken(parent)
        self._has_buffers = has_buffers
        self._started = False
        # Held while the run goes on. It is reentrant since a progress callback may cancel its own run.
        self._busy = threading.RLock()
        in_background(partial(self._work, run))

    def cancel(self) -> bool:
        """Stops the run, unless it is done. If it has output buffers, this returns once it no longer writes to them."""
        cancelled = super().cancel()
        self._token.cancel()
        if self._has_buffers:
            with self._busy:
                pass
        return cancelled

    def running(self) -> bool:
        return self._started and not self.done()

    def __await__(self) -> Generator[Any, None, Outputs]:
        # Only here, since importing it takes longer than reading a model from the cache.
        import asyncio

        return asyncio.wrap_future(self).__await__()

    def _work(self, run: Callable[[CancelToken], Outputs]) -> None:
        # To the base class the future is pending until the run ends, since it refuses to cancel a running one.
        self._started = True
        try:
            with self._busy:
                outputs = run(self._token)
        except BaseException as error:
            if self.set_running_or_notify_cancel():
                self.set_exception(error)
        else:
            if self.set_running_or_notify_cancel():
                self.set_result(outputs)


def in_background(work: Callable[[], None]) -> None:
    try:
        _pool.submit(work)
    except RuntimeError:
        # Python starts no more threads once it has begun to exit.
        work()


def _make_pool() -> None:
    """Its threads start when they are needed. More runs at once than cores would only add arenas."""
    global _pool
    _pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)), thread_name_prefix="willow-run")


_pool: ThreadPoolExecutor
_make_pool()
os.register_at_fork(after_in_child=_make_pool)
