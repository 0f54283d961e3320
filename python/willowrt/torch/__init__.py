"""A backend for `torch.compile`, for inference. docs/from-pytorch.md describes it.

compiled = torch.compile(model, backend="willow")
"""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._decomp import core_aten_decompositions
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func

from willowrt._core import Error
from willowrt.torch import decompositions, elementwise, layers, movement, partition, translation

__all__ = ["backend"]

_log = logging.getLogger(__name__)

CONVERTERS: translation.Converters = {**elementwise.CONVERTERS, **movement.CONVERTERS, **layers.CONVERTERS}
_OPTIONS = ("threads", "precision", "cache_dir", "cache_limit", "instruction_set")


def backend(
    graph: Any, example_inputs: Sequence[Any], options: Mapping[str, Any] | None = None, mode: object = None
) -> Any:
    """`options` are some of `willowrt.compile`'s. The default for `threads` is PyTorch's."""
    if unknown := sorted(set(options or {}) - set(_OPTIONS)):
        raise Error(f"there is no option {unknown[0]!r}; there are {', '.join(_OPTIONS)}")
    if torch.is_grad_enabled() and any(getattr(each, "requires_grad", False) for each in example_inputs):
        _log.warning("Gradients are needed, so PyTorch runs this graph. For inference, call it under torch.no_grad().")
        return graph.forward

    def compile_aten(aten_graph: Any, _inputs: Sequence[Any]) -> Any:
        facts = torch._guards.TracingContext.get().fw_metadata
        weights = set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)
        return make_boxed_func(partition.with_engines(aten_graph, weights, CONVERTERS, dict(options or {})))

    def leave(aten_graph: Any, _inputs: Sequence[Any]) -> Any:
        return make_boxed_func(aten_graph)

    rules = {op: rule for op, rule in core_aten_decompositions().items() if op not in CONVERTERS}
    rules.update(decompositions.DECOMPOSITIONS)
    lower = aot_autograd(inference_compiler=compile_aten, fw_compiler=leave, decompositions=rules)
    return lower(graph, example_inputs)
