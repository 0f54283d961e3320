"""ONNX Runtime's Python interface, on Willow. docs/from-onnxruntime.md lists what differs.

import willowrt.ort as onnxruntime
"""

import sys
import types

from willowrt.ort import errors
from willowrt.ort.binding import IOBinding, OrtValue
from willowrt.ort.options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from willowrt.ort.session import PROVIDER, InferenceSession, ModelMetadata, NodeArg, set_seed

#: The release whose interface this follows, since packages check that.
__version__ = "1.32.0"

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "install",
    "set_seed",
]

#: Where programs find the exceptions, and sometimes the classes.
capi = types.ModuleType(f"{__name__}.capi")
_CAPI_PARTS = ("onnxruntime_pybind11_state", "_pybind_state", "onnxruntime_inference_collection")


def install() -> None:
    """Makes `import onnxruntime` give this module. Call it before importing the packages that use that."""
    _register_as("onnxruntime")


def _register_as(name: str) -> None:
    sys.modules.update({name: sys.modules[__name__], f"{name}.capi": capi})
    sys.modules.update({f"{name}.capi.{part}": capi for part in _CAPI_PARTS})


def get_available_providers() -> list[str]:
    return [PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"Willow {sys.modules['willowrt'].__version__}"


def _do_nothing(*_arguments: object, **_options: object) -> None:
    """Willow reports to nobody, logs by WILLOW_LOG_LEVEL, has one pool of threads, and loads no providers."""


disable_telemetry_events = enable_telemetry_events = preload_dlls = set_global_thread_pool_sizes = _do_nothing
set_default_logger_severity = set_default_logger_verbosity = _do_nothing

vars(capi).update({name: globals()[name] for name in __all__}, **dict.fromkeys(_CAPI_PARTS, capi), __path__=[])
vars(capi).update({kind.__name__: kind for kind in errors.KINDS})
_register_as(__name__)
