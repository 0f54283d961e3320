"""Holds the tile accelerator's cycle counts against published measurements, and whole models against their parts.

Run it as `python -m bench.accelerator [MODEL…]`.
"""

import functools
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper

import willowrt
from bench import suite

Shape = tuple[int, ...]


class Product(NamedTuple):
    """Weights of size × size, times an input of size × columns."""

    size: int
    dtype: str
    columns: int
    measured_tflops: float


#: Dense products on silicon, read off a plot to about ±5%: the analysis notebook of
#: graphcore-research/sparsity-benchmarks, for the PopSparse paper (arXiv:2303.16999). The chip is taken to be a Bow.
PUBLISHED = [
    Product(size, dtype, columns, tflops)
    for size, dtype, row in [
        (1024, "float16", (6.0, 46, 120, 223)),
        (1024, "float32", (3.7, 21, 44, 59)),
        (4096, "float16", (18, 130, 211)),
        (4096, "float32", (7.1, 41, 56)),
    ]
    for columns, tflops in zip((4, 64, 1024, 16384), row, strict=False)
]


def _one_node(op: str, shapes: list[Shape], dtype: str, attributes: list[onnx.AttributeProto]) -> onnx.ModelProto:
    """All its operands are inputs. Like weights, those are put on the chip before the count starts."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    inputs = [helper.make_tensor_value_info(f"x{index}", element, shape) for index, shape in enumerate(shapes)]
    node = helper.make_node(op, [value.name for value in inputs], ["y"])
    node.attribute.extend(attributes)
    graph = helper.make_graph([node], op, inputs, [helper.make_empty_tensor_value_info("y")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


def estimated_tflops(product: Product) -> float:
    size, dtype, columns, _ = product
    model = _one_node("MatMul", [(size, size), (size, columns)], dtype, [])
    seconds: float = willowrt.compile(model, device="bow", offline=True).report()["seconds"]
    return 2 * size * size * columns / seconds / 1e12


def relative_error(product: Product) -> float:
    return estimated_tflops(product) / product.measured_tflops - 1


def cycles_whole_and_apart(case: suite.Case) -> tuple[int, int]:
    """Of a model on an ipu2, and of its convolutions and products, each compiled alone."""
    shapes = {name: array.shape for name, array in case.feed.items()}
    whole = willowrt.compile(case.model, device="ipu2", shapes=shapes, offline=True).report()["cycles"]
    known = {spec.name: spec.shape for spec in willowrt.compile(case.model, shapes=shapes, fix_shapes=True).tensors}

    @functools.cache
    def cycles_of(model: bytes) -> int:
        cycles: int = willowrt.compile(model, device="ipu2", offline=True).report()["cycles"]
        return cycles

    apart = 0
    for node in onnx.load(case.model).graph.node:
        if node.op_type in ("Conv", "Gemm", "MatMul"):
            operands = [tuple(size or 0 for size in known[name] or ()) for name in node.input]
            apart += cycles_of(_one_node(node.op_type, operands, "float32", list(node.attribute)).SerializeToString())
    return whole, apart


def main() -> None:
    print("| m = k | Type | n | Measured TFLOP/s | Estimated | Error |\n|---:|---|---:|---:|---:|---:|")
    errors = [relative_error(product) for product in PUBLISHED]
    for (size, dtype, columns, measured), error in zip(PUBLISHED, errors, strict=True):
        print(f"| {size} | {dtype} | {columns} | {measured} | {measured * (1 + error):.1f} | {error:+.0%} |")
    print(f"\nThe median error is {statistics.median(map(abs, errors)):.0%}.\n")
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            whole, apart = cycles_whole_and_apart(suite.load_case(name, Path(scratch)))
        print(f"{name}: {whole} cycles, {whole / apart:.2f} times the {apart} of its products alone")


if __name__ == "__main__":
    main()
