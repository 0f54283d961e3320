"""Willow compiles an ONNX model ahead of time, and runs it.

import willowrt as willow

engine = willow.compile("model.onnx")
outputs = engine.run({"input": array})
"""

from willowrt._core import (
    AnchorReturnType,
    AnchorReturnTypeId,
    Cancelled,
    CancelToken,
    DataFlow,
    DataType,
    DeadlineExceeded,
    DeviceInfo,
    DeviceManager,
    DeviceType,
    Error,
    InputShapeInfo,
    OutOfMemoryError,
    Patterns,
    PatternsLevel,
    TensorInfo,
    VirtualGraphMode,
    instruction_sets,
    optional_passes,
)
from willowrt.builder import Builder
from willowrt.cache import CacheEntry, clear_cache, list_cache
from willowrt.engine import Engine, TensorSpec, compile, load
from willowrt.futures import RunFuture
from willowrt.session import InferenceSession, PyStepIO, PyStepIOCallback, PyWeightsIO, SessionOptions
from willowrt.stream import Stream

#: PopART's name for `Error`.
popart_exception = Error

__all__ = [
    "AnchorReturnType",
    "AnchorReturnTypeId",
    "Builder",
    "CacheEntry",
    "CancelToken",
    "Cancelled",
    "DataFlow",
    "DataType",
    "DeadlineExceeded",
    "DeviceInfo",
    "DeviceManager",
    "DeviceType",
    "Engine",
    "Error",
    "InferenceSession",
    "InputShapeInfo",
    "OutOfMemoryError",
    "Patterns",
    "PatternsLevel",
    "PyStepIO",
    "PyStepIOCallback",
    "PyWeightsIO",
    "RunFuture",
    "SessionOptions",
    "Stream",
    "TensorInfo",
    "TensorSpec",
    "VirtualGraphMode",
    "clear_cache",
    "compile",
    "instruction_sets",
    "list_cache",
    "load",
    "optional_passes",
    "popart_exception",
]

# Tracebacks show the public names.
Error.__module__ = OutOfMemoryError.__module__ = Cancelled.__module__ = DeadlineExceeded.__module__ = __name__
