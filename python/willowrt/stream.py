"""Running a model step by step, with its recurrent state or its growing past kept between runs."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from willowrt import _core
    from willowrt.engine import Engine


class Stream:
    """Made by `Engine.stream`. Calls from several threads take turns."""

    def __init__(self, engine: Engine, stream: _core.Stream) -> None:
        # The engine holds the functions that its compiles and runs borrow.
        self._engine = engine
        self._stream = stream
        self._lock = threading.Lock()

    def run(self, feed: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        """Returns the outputs that are not carried. A carried input that is fed replaces the state."""
        with self._lock:
            arrays: dict[str, NDArray[Any]] = self._stream.run(self._engine._feed(feed))
        return arrays

    @property
    def state(self) -> dict[str, NDArray[Any]]:
        """Copies, by the names of the inputs. Empty before the first run."""
        with self._lock:
            arrays: dict[str, NDArray[Any]] = self._stream.state()
        return arrays

    def reset(self) -> None:
        """Makes the next run start from zeros."""
        with self._lock:
            self._stream.reset()

    def copy(self) -> Stream:
        """A stream that goes on from the same state on its own."""
        with self._lock:
            return Stream(self._engine, self._stream.copy())

    __copy__ = copy
