"""Looking after an engine cache's folder. Files in it that are not Willow's entries are never touched."""

from __future__ import annotations

import os
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from willowrt import _core
from willowrt._core import Error


class CacheEntry(NamedTuple):
    """One file of the cache."""

    path: Path
    bytes: int
    last_used: datetime
    #: "executable", "source" (a copy of a model's file) or "interface" (its inputs and outputs); or "damaged".
    kind: str
    #: The model's name when the entry was made and, for an executable, its target and example shapes.
    label: str


def list_cache(cache_dir: str | os.PathLike[str] | None = None) -> list[CacheEntry]:
    """The entries, most recently used first. The default folder is `WILLOW_CACHE_DIR`."""
    return _entries(_core.list_cache(_folder(cache_dir)))


def clear_cache(cache_dir: str | os.PathLike[str] | None = None) -> list[CacheEntry]:
    """Removes the entries, and returns them. Engines that are using one are not harmed."""
    return _entries(_core.clear_cache(_folder(cache_dir)))


def _folder(cache_dir: str | os.PathLike[str] | None) -> str | os.PathLike[str]:
    if folder := cache_dir or os.environ.get("WILLOW_CACHE_DIR"):
        return folder
    raise Error("no cache folder is known: give `cache_dir`, or set WILLOW_CACHE_DIR")


def _entries(entries: Iterable[_core.CacheEntry]) -> list[CacheEntry]:
    return [
        CacheEntry(entry.path, entry.bytes, datetime.fromtimestamp(entry.last_used, UTC), entry.kind, entry.label)
        for entry in entries
    ]
