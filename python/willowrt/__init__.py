"""Willow compiles an ONNX model ahead of time, and runs it.

import willowrt as willow

engine = willow.compile("model.onnx")
outputs = engine.run({"input": array})
"""

from willowrt import _core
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
    Size,
    TensorInfo,
    VirtualGraphMode,
    instruction_sets,
    optional_passes,
    rewrite_names,
)
from willowrt.builder import Builder
from willowrt.cache import CacheEntry, clear_cache, list_cache
from willowrt.engine import Engine, TensorSpec, compile, load
from willowrt.extension import CustomOp, TensorType
from willowrt.futures import RunFuture
from willowrt.model import Model, Node, optimize
from willowrt.pictures import (
    PictureInput,
    PictureOutput,
    RankedClass,
    picture_of,
    read_labels,
    read_picture,
    top_classes,
    write_picture,
)
from willowrt.session import InferenceSession, PyStepIO, PyStepIOCallback, PyWeightsIO, SessionOptions
from willowrt.stream import Stream
from willowrt.tools import Comparison, Difference, benchmark, compare, profile_page, profile_table, profile_trace

__version__: str = _core.version

#: PopART's name for `Error`.
popart_exception = Error

__all__ = [
    "AnchorReturnType",
    "AnchorReturnTypeId",
    "Builder",
    "CacheEntry",
    "CancelToken",
    "Cancelled",
    "Comparison",
    "CustomOp",
    "DataFlow",
    "DataType",
    "DeadlineExceeded",
    "DeviceInfo",
    "DeviceManager",
    "DeviceType",
    "Difference",
    "Engine",
    "Error",
    "InferenceSession",
    "InputShapeInfo",
    "Model",
    "Node",
    "OutOfMemoryError",
    "Patterns",
    "PatternsLevel",
    "PictureInput",
    "PictureOutput",
    "PyStepIO",
    "PyStepIOCallback",
    "PyWeightsIO",
    "RankedClass",
    "RunFuture",
    "SessionOptions",
    "Size",
    "Stream",
    "TensorInfo",
    "TensorSpec",
    "TensorType",
    "VirtualGraphMode",
    "benchmark",
    "clear_cache",
    "compare",
    "compile",
    "instruction_sets",
    "list_cache",
    "load",
    "optimize",
    "optional_passes",
    "picture_of",
    "popart_exception",
    "profile_page",
    "profile_table",
    "profile_trace",
    "read_labels",
    "read_picture",
    "rewrite_names",
    "top_classes",
    "write_picture",
]

# Tracebacks show the public names.
Error.__module__ = OutOfMemoryError.__module__ = Cancelled.__module__ = DeadlineExceeded.__module__ = __name__
