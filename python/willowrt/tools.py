"""Timing a model, showing its profile, and finding where two runs of it part ways."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from willowrt import _core
from willowrt._arguments import Path, checked_path
from willowrt._options import options_of
from willowrt.engine import Engine
from willowrt.pictures import with_files_read

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Difference(NamedTuple):
    tensor: str
    #: The node that makes it, and that node's op. They are empty for an input.
    node: str
    op: str
    #: The largest difference over the largest finite expected magnitude. It is infinite where the shapes or strings
    #: differ, or where just one side has a NaN or an infinity.
    error: float


class Comparison(NamedTuple):
    tolerance: float
    #: In the model's order.
    compared: list[Difference]
    #: The first layer that is off by more than the tolerance. None unless one of `compared` is.
    first_divergence: Difference | None


def _difference(one: _core.Difference) -> Difference:
    return Difference(one.tensor, one.node, one.op, one.error)


def compare(
    tested: Engine, baseline: Engine | Mapping[str, ArrayLike], feed: Mapping[str, Any], tolerance: float | None = None
) -> Comparison:
    """Compares the outputs with those of another engine or, by name, with saved values of any of the model's tensors.

    If two engines differ, it bisects the model for the first layer that does, compiling both again for each halving.
    The default tolerance is 1e-4, or 1e-2 where either computes in 16 bits.
    """
    other = baseline._engine if isinstance(baseline, Engine) else dict(baseline)
    result = _core.compare(tested._engine, other, tested._feed(feed), tolerance)
    first = result.first_divergence
    return Comparison(result.tolerance, list(map(_difference, result.compared)), _difference(first) if first else None)


def benchmark(
    model: Path, feed: Mapping[str, Any] | None = None, seconds: float = 2, callers: int = 1, **options: Any
) -> dict[str, Any]:
    """Measures the latency, throughput, start-up and memory of a model or an exported executable.

    Inputs that the feed lacks get random values. `callers` threads run it at once, and `options` are those of
    `compile`. docs/tools.md lists the fields.
    """
    settings, _kept = options_of(**options)
    arrays = with_files_read(feed or {}, settings)
    figures: dict[str, Any] = json.loads(_core.benchmark(checked_path(model), settings, arrays, seconds, callers))
    return figures


def profile_table(profile: Mapping[str, Any], rows: int = 20) -> str:
    """The `rows` slowest layers of `Engine.profile`, by the model's names, and the others together. 0 means all."""
    return _core.profile_table(json.dumps(profile), rows)


def profile_trace(profile: Mapping[str, Any]) -> str:
    """A trace for Perfetto. The steps lie end to end, each with its median time."""
    return _core.profile_trace(json.dumps(profile))


def profile_page(profile: Mapping[str, Any]) -> str:
    """One HTML page that needs nothing else: the timeline, the table and the memory plan, or the tiles' memory."""
    return _core.profile_page(json.dumps(profile))
