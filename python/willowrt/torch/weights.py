"""Tells whether a weight has changed, without reading it at each call.

A write through `.data` leaves a tensor's version as it was. So its storage is marked as copy-on-write, with no other
owner: that costs no copy, and PyTorch clears the mark whenever it hands the memory out for writing.
"""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

#: Of each storage that has been marked, as it was then.
_checksums: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()


def state_of(weight: Any) -> tuple[int, int] | None:
    """None if it could change unnoticed: NumPy or another process can reach its memory."""
    storage = weight.untyped_storage()
    if not torch._C._is_cow_tensor(weight) or storage not in _checksums:
        if not storage.resizable() or storage.is_shared():
            return None
        _checksums[storage] = zlib.crc32(np.from_dlpack(torch.empty(0, dtype=torch.uint8).set_(storage)).data)
        torch._lazy_clone(weight.detach())
    return weight.storage_offset(), _checksums[storage]


def take_out_of_files(weights: Iterable[Any]) -> None:
    """Checkpoints are loaded as private mappings, which cannot be marked. A weight that has no alias gets a copy."""
    mappings = [line.split() for line in Path("/proc/self/maps").read_text(errors="replace").splitlines()]
    private = [
        range(*(int(end, 16) for end in span.split("-")))
        for span, flags, _, _, inode, *_ in mappings
        if flags.endswith("p") and inode != "0"
    ]
    for weight in weights:
        storage = weight.untyped_storage()
        # The weight and this variable are two.
        if storage.resizable() or torch._C._storage_Use_Count(storage._cdata) > 2:
            continue
        if any(storage.data_ptr() in span for span in private):
            weight.data = weight.detach().clone()
