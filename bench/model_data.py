"""Real models with their inputs and expected outputs, and the rule by which an output is right."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

#: An output is right when max|got − expected| ≤ tolerance × max|expected| + ABSOLUTE_TOLERANCE.
FLOAT32_TOLERANCE = 1e-4
FLOAT16_TOLERANCE = 5e-3
#: One rounding that falls the other way spreads through a model with quantised activations.
QUANTIZED_TOLERANCE = 0.1
#: For `precision="half"`.
HALF_PRECISION_TOLERANCE = 1e-2
ABSOLUTE_TOLERANCE = 1e-6
#: Its vocoder magnifies rounding: ONNX Runtime differs from itself by 1.6e-4 when its optimiser is on.
PIPER_TOLERANCE = 1e-3

#: BERT's token numbers below this range are unused or special.
WORD_TOKENS = (1000, 30000)


def models_folder() -> Path:
    """Holds a folder for each model, in ONNX's test-data layout."""
    return Path(os.environ.get("WILLOW_TEST_MODELS", Path(__file__).resolve().parents[2] / "shared" / "models"))


def stored_tensors(folder: Path, role: str) -> Arrays:
    """The "input" or "output" tensors beside a model, in order."""
    paths = sorted((folder / "test_data_set_0").glob(f"{role}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in map(onnx.load_tensor, paths)}


def declared_inputs(model: Path) -> list[onnx.ValueInfoProto]:
    """The inputs that must be fed."""
    graph = onnx.load(model, load_external_data=False).graph
    weights = {weight.name for weight in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def output_names(model: Path) -> list[str]:
    return [value.name for value in onnx.load(model, load_external_data=False).graph.output]


def random_feed(model: Path) -> Arrays:
    """Seeded normal values, or 0 and 1 for integers. A size that the model leaves open is 1."""
    generator = np.random.default_rng(0)
    feed = {}
    for value in declared_inputs(model):
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        shape = [max(dim.dim_value, 1) for dim in value.type.tensor_type.shape.dim]
        values = generator.integers(0, 2, shape) if dtype.kind in "biu" else generator.standard_normal(shape)
        feed[value.name] = np.asarray(values, dtype)
    return feed


def token_feed(batch: int, length: int) -> Arrays:
    """Seeded words, with no padding, for a model of BERT's kind."""
    tokens = np.random.default_rng(0).integers(*WORD_TOKENS, size=(batch, length))
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}


def as_arrays(outputs: Mapping[str, Any]) -> Arrays:
    """The list of dicts that a ZipMap gives becomes a matrix, with its columns in the order of their keys."""
    return {
        name: np.array([[row[key] for key in sorted(row)] for row in value]) if isinstance(value, list) else value
        for name, value in outputs.items()
    }


def relative_error(got: Arrays, expected: Arrays) -> float:
    """The most that a float output is off, as a share of its largest value. Outputs of other shapes are left out."""
    errors = [0.0]
    for name, wanted in expected.items():
        if wanted.dtype.kind == "f" and name in got and got[name].shape == wanted.shape:
            finite = np.isfinite(wanted)
            wide = wanted[finite].astype(np.float64)
            if largest := np.abs(wide).max(initial=0):
                errors.append(np.abs(got[name][finite] - wide).max() / largest)
    return float(np.max(errors))


def top_classes(outputs: Arrays) -> list[int]:
    """Of each row of a classifier's one output."""
    (scores,) = outputs.values()
    return [int(index) for index in scores.argmax(axis=-1).flat]


def disagreement(got: Arrays, expected: Arrays, tolerance: float | None = None) -> str | None:
    """Says how the first wrong output is wrong. None if all are right. The default tolerance is that of its type."""
    if list(got) != list(expected):
        return f"the outputs are {list(got)}, not {list(expected)}"
    for name, wanted in expected.items():
        array = got[name]
        if (array.dtype, array.shape) != (wanted.dtype, wanted.shape):
            return f"'{name}' is {array.dtype}{list(array.shape)}, not {wanted.dtype}{list(wanted.shape)}"
        if wanted.dtype.kind != "f":
            if not np.array_equal(array, wanted):
                return f"'{name}' has other values"
            continue
        share = tolerance or (FLOAT16_TOLERANCE if wanted.dtype == np.float16 else FLOAT32_TOLERANCE)
        wide = wanted.astype(np.float64)
        limit = share * np.abs(wide[np.isfinite(wide)]).max(initial=0) + ABSOLUTE_TOLERANCE
        wrong = ~np.isclose(array, wide, rtol=0, atol=limit, equal_nan=True)
        if wrong.any():
            return f"'{name}' is off by {np.abs(array[wrong] - wide[wrong]).max():.2g}, where the limit is {limit:.2g}"
    return None
