"""The options of a session and of a run. Most tune ONNX Runtime's own machinery, and are only kept."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from willowrt._core import CancelToken
from willowrt.ort.errors import Fail

if TYPE_CHECKING:
    from collections.abc import Sequence

    from willowrt.ort.binding import OrtValue


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(eq=False)
class _Options:
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict)

    def _add_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"the options have no entry for {key!r}")
        return self._entries[key]


@dataclass(eq=False)
class SessionOptions(_Options):
    # These take effect.
    intra_op_num_threads: int = 0
    optimized_model_filepath: str = ""
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    _initializers: dict[str, OrtValue] = field(default_factory=dict)
    _sizes: dict[str, int] = field(default_factory=dict)

    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    inter_op_num_threads: int = 0
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    add_session_config_entry = _Options._add_entry
    get_session_config_entry = _Options._entry

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """Replaces one of the model's."""
        self._initializers[name] = value

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        self._initializers.update(zip(names, values, strict=True))

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """The session reports that size for the name. It still takes others."""
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Has no effect."""

    def register_custom_ops_library(self, path: str) -> None:
        raise Fail(f"{path}: ONNX Runtime's custom ops do not run on Willow, which has its own: see docs/extensions.md")


@dataclass(eq=False)
class RunOptions(_Options):
    only_execute_path_to_fetches: bool = False
    _token: CancelToken = field(default_factory=CancelToken)

    add_run_config_entry = _Options._add_entry
    get_run_config_entry = _Options._entry

    @property
    def terminate(self) -> bool:
        """Setting it stops the runs that have these options, from any thread, until it is cleared."""
        return self._token.cancelled

    @terminate.setter
    def terminate(self, stops: bool) -> None:
        if stops:
            self._token.cancel()
        elif self._token.cancelled:
            self._token = CancelToken()
