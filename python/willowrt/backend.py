"""Willow as an ONNX backend. This module needs the `onnx` package."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import willowrt


class PreparedModel(base.BackendRep):
    """What `prepare` returns."""

    def __init__(self, model: onnx.ModelProto, options: Mapping[str, Any]) -> None:
        graph = model.graph
        constants = {tensor.name for tensor in graph.initializer}
        constants |= {tensor.values.name for tensor in graph.sparse_initializer}
        self._inputs = [value.name for value in graph.input if value.name not in constants]
        self._outputs = [value.name for value in graph.output]
        self._results = base.namedtupledict("Outputs", self._outputs)
        self._engine = willowrt.compile(model, **options)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs in order, by name, or as one array. A sequence is a list, and an empty optional is None."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) > len(self._inputs):
                raise willowrt.Error(f"the model has {len(self._inputs)} inputs, but is fed {len(values)}")
            inputs = dict(zip(self._inputs, values, strict=False))
        results = self._engine.run(inputs)
        return self._results(*(results[name] for name in self._outputs))


class Backend(base.Backend):
    """Its one device is "CPU". Keyword arguments are those of `willowrt.compile`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.split(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        if not cls.supports_device(device):
            raise willowrt.Error(f"the backend has no device '{device}'; it has 'CPU'")
        # ONNX's test runner passes its tolerances on.
        return PreparedModel(model, {name: value for name, value in kwargs.items() if name not in ("rtol", "atol")})

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Runs a node on tensors, at `opset_version` or else at the newest of its domain."""
        opset = kwargs.pop("opset_version", _newest_opset(node.domain))
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        feed = {name: np.asarray(value) for name, value in inputs.items()}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in feed.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        graph = helper.make_graph([node], node.op_type, declared, outputs)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, opset)])
        return cls.prepare(model, device, **kwargs).run(feed)


def _newest_opset(domain: str) -> int:
    return max((schema.since_version for schema in onnx.defs.get_all_schemas() if schema.domain == domain), default=1)


# ONNX's tools take a module with these names as a backend.
is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
