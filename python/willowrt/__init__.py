"""Willow compiles an ONNX model ahead of time, and runs it.

import willowrt as willow

engine = willow.compile("model.onnx")
outputs = engine.run({"input": array})
"""

from willowrt._core import Error, OutOfMemoryError, instruction_sets
from willowrt.engine import Engine, TensorSpec, compile

__all__ = [
    "Engine",
    "Error",
    "OutOfMemoryError",
    "TensorSpec",
    "compile",
    "instruction_sets",
]

# Tracebacks show the public names.
Error.__module__ = OutOfMemoryError.__module__ = __name__
