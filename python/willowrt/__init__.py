"""Willow compiles an ONNX model ahead of time, and runs it.

import willowrt as willow

engine = willow.compile("model.onnx")
outputs = engine.run({"input": array})
"""

from willowrt._core import (
    AnchorReturnType,
    AnchorReturnTypeId,
    DataFlow,
    DataType,
    DeviceInfo,
    DeviceManager,
    Error,
    InputShapeInfo,
    OutOfMemoryError,
    Patterns,
    PatternsLevel,
    TensorInfo,
    VirtualGraphMode,
    instruction_sets,
)
from willowrt.builder import Builder
from willowrt.engine import Engine, TensorSpec, compile
from willowrt.session import InferenceSession, PyStepIO, PyStepIOCallback, SessionOptions

#: PopART's name for `Error`.
popart_exception = Error

__all__ = [
    "AnchorReturnType",
    "AnchorReturnTypeId",
    "Builder",
    "DataFlow",
    "DataType",
    "DeviceInfo",
    "DeviceManager",
    "Engine",
    "Error",
    "InferenceSession",
    "InputShapeInfo",
    "OutOfMemoryError",
    "Patterns",
    "PatternsLevel",
    "PyStepIO",
    "PyStepIOCallback",
    "SessionOptions",
    "TensorInfo",
    "TensorSpec",
    "VirtualGraphMode",
    "compile",
    "instruction_sets",
    "popart_exception",
]

# Tracebacks show the public names.
Error.__module__ = OutOfMemoryError.__module__ = __name__
