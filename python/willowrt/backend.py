"""Willow as an ONNX backend. This module needs the `onnx` package.

The engine takes and gives tensors alone. For a model with sequences or optionals among its inputs and outputs, the
backend compiles a copy that builds those inputs from their tensors, and takes those outputs apart.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend import base

import willowrt

#: How many copies of one model stay compiled. A run needs at most three.
_KEPT_COPIES = 16


def _is_container(declared: onnx.TypeProto) -> bool:
    """The maps of a ZipMap are not, since the engine gives them itself."""
    holds_maps = declared.sequence_type.elem_type.HasField("map_type")
    return declared.WhichOneof("value") in ("sequence_type", "optional_type") and not holds_maps


class _TensorModel:
    """A copy of a model whose inputs are all tensors, with a feed for it, and to which nodes can be added."""

    def __init__(self, model: onnx.ModelProto, feed: Mapping[str, Any]) -> None:
        self.model = onnx.ModelProto()
        self.model.CopyFrom(model)
        self.feed = dict(feed)
        self.model.graph.ClearField("input")
        for declared in model.graph.input:
            if not _is_container(declared.type):
                self.model.graph.input.append(declared)
            elif declared.name in feed or declared.type.HasField("optional_type"):
                self._build(declared.name, declared.type, self.feed.pop(declared.name, None))
            else:
                raise willowrt.Error(f"the input '{declared.name}' is not fed")

    def add(self, op: str, inputs: Sequence[str], output: str, **attributes: Any) -> str:
        self.model.graph.node.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def item(self, sequence: str, position: int) -> str:
        index = self.add("Constant", [], f"{sequence}.{position}", value=numpy_helper.from_array(np.array(position)))
        return self.add("SequenceAt", [sequence, index], f"{sequence}.item{position}")

    def giving(self, outputs: Sequence[str]) -> bytes:
        self.model.graph.ClearField("output")
        self.model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        content: bytes = self.model.SerializeToString()
        return content

    def _build(self, name: str, declared: onnx.TypeProto, value: Any) -> str:
        if declared.HasField("optional_type"):
            held = declared.optional_type.elem_type
            inputs = [] if value is None else [self._build(f"{name}[]", held, value)]
            return self.add("Optional", inputs, name, type=held)
        if declared.HasField("sequence_type"):
            held = declared.sequence_type.elem_type
            if not isinstance(value, list | tuple):
                raise willowrt.Error(f"the input '{name}' must be a list, but is a {type(value).__name__}")
            if not value:
                return self.add("SequenceEmpty", [], name, dtype=held.tensor_type.elem_type)
            items = [self._build(f"{name}[{i}]", held, item) for i, item in enumerate(value)]
            return self.add("SequenceConstruct", items, name)
        self.model.graph.input.append(helper.make_tensor_value_info(name, declared.tensor_type.elem_type, None))
        self.feed[name] = value
        return name


class PreparedModel(base.BackendRep):
    """What `prepare` returns."""

    def __init__(self, model: onnx.ModelProto, options: Mapping[str, Any]) -> None:
        graph = model.graph
        constants = {tensor.name for tensor in graph.initializer}
        constants |= {tensor.values.name for tensor in graph.sparse_initializer}
        self._inputs = [value.name for value in graph.input if value.name not in constants]
        self._outputs = [value.name for value in graph.output]
        self._results = base.namedtupledict("Outputs", self._outputs)
        self._compile = functools.lru_cache(_KEPT_COPIES)(functools.partial(willowrt.compile, **options))
        self._model = model
        has_containers = any(_is_container(value.type) for value in [*graph.input, *graph.output])
        self._engine = None if has_containers else willowrt.compile(model, **options)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs in order, by name, or as one array. A sequence is a list, and an empty optional is None."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) > len(self._inputs):
                raise willowrt.Error(f"the model has {len(self._inputs)} inputs, but is fed {len(values)}")
            inputs = dict(zip(self._inputs, values, strict=False))
        results = self._engine.run(inputs) if self._engine else self._run_with_containers(inputs)
        return self._results(*(results[name] for name in self._outputs))

    def _run_with_containers(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        """Asks which optionals hold something, then how long the sequences are, and then for the tensors."""
        copy = _TensorModel(self._model, feed)

        def fetch(names: Sequence[str]) -> dict[str, Any]:
            return self._compile(copy.giving(names)).run(copy.feed) if names else {}

        def ask(op: str, names: Sequence[str]) -> dict[str, int]:
            answers = fetch([copy.add(op, [name], f"{name}.{op}") for name in names])
            return {name: int(answer) for name, answer in zip(names, answers.values(), strict=True)}

        types = {value.name: value.type for value in self._model.graph.output}
        holders = {name: name for name in types}
        optionals = [name for name in types if types[name].HasField("optional_type")]
        for name, is_present in ask("OptionalHasElement", optionals).items():
            types[name] = types[name].optional_type.elem_type
            if is_present:
                holders[name] = copy.add("OptionalGetElement", [name], f"{name}.element")
            else:
                del holders[name]
        lengths = ask("SequenceLength", [holder for name, holder in holders.items() if _is_container(types[name])])
        items = {holder: [copy.item(holder, i) for i in range(length)] for holder, length in lengths.items()}
        values = fetch([tensor for holder in holders.values() for tensor in items.get(holder, [holder])])
        values |= {holder: [values[tensor] for tensor in tensors] for holder, tensors in items.items()}
        return {name: values[holders[name]] if name in holders else None for name in types}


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
