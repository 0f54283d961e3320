"""ONNX's own test cases on tensors of numbers, on the reference device and on tiles. test_backend.py has the CPU."""

import re

import numpy as np
import onnx
import pytest
from disputed import dispute_over
from onnx import TensorProto, numpy_helper
from onnx_cases import TILE_DEVICES, has_tiles, stays_on_tiles
from op_samples import DATA

import willowrt as willow

#: Their own files test them on these devices, or they need none.
OTHER_OPS = re.compile("Sequence(?!$)|(To|From)Sequence|Optional|TfIdf|ImageDecoder")
OPS = {
    schema.name
    for schema in onnx.defs.get_all_schemas()
    if schema.domain in ("", "ai.onnx.preview") and not OTHER_OPS.search(schema.name)
}
TYPES = {
    TensorProto.DataType.Value(name)
    for name in ["FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE", "BOOL"]
    + [f"{sign}INT{bits}" for sign in ["", "U"] for bits in [8, 16, 32, 64]]
}

#: The cases of float32 tensors that tiles leave in part to the host: windows of three axes, reductions of no terms
#: or of integers, casts of floats to integers, scatters, recurrences, padding as wide as its axis, and fed integer
#: exponents, whose parity float32 may lose.
LEFT_TO_HOST = re.compile(
    r"scatter|_(rnn|gru|lstm)|(pool_|Pool|Conv|convtranspose_)3d|empty_set|compress|nonmax|unique|hardmax|onehot"
    r"|range_.*_expanded|ReplicationPad2d|pow_types_float32_u?int"
)
#: The cases of ops and variants that only the host has.
HOST_ONLY = re.compile(
    r"cumsum|cumprod|reversesequence|det_|dft|stft|col2im|deform_conv|gridsample|roialign|maxunpool|lppool_3d"
    r"|resize.*(cubic|antialias|tf_crop)|test_scan_sum|training_dropout"
)
#: Their inputs alone are larger than the memory of four tiles.
LARGE = {"test_MaxPool2d_stride_padding_dilation", "test_operator_conv"}
#: A tile takes in all that a dilated window spans, which here is 1.9 MB.
WIDE_WINDOW = "test_MaxPool2d_stride_padding_dilation"

#: Those of ONNX's own runner, which allows two roundings for bfloat16.
RELATIVE_TOLERANCE = 1e-3
BFLOAT16_TOLERANCE = 2**-6
ABSOLUTE_TOLERANCE = 1e-7


def ops_of(graph):
    ops = {node.op_type for node in graph.node}
    return ops.union(*(ops_of(a.g) for node in graph.node for a in node.attribute if a.HasField("g")))


def supported_cases():
    cases = []
    for suite in ["node", "pytorch-converted", "pytorch-operator", "simple"]:
        for path in sorted(DATA.glob(f"{suite}/*/model.onnx")):
            graph = onnx.load(path).graph
            types = {value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]}
            if ops_of(graph) <= OPS and types <= TYPES and not dispute_over(path.parent.name):
                cases.append(path.parent)
    return cases


CASES = supported_cases()


def load(folder, role):
    paths = sorted(folder.glob(f"test_data_set_0/{role}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def run(folder, device):
    names = [value.name for value in onnx.load(folder / "model.onnx").graph.input]
    feed = dict(zip(names, load(folder, "input"), strict=False))
    engine = willow.compile(folder / "model.onnx", device=device)
    return engine, list(engine.run(feed).values())


@pytest.mark.parametrize("device", ["reference", *TILE_DEVICES])
@pytest.mark.parametrize("folder", CASES, ids=lambda path: path.name)
def test_gives_the_expected_outputs(folder, device, request):
    if "tiles" in device and folder.name in LARGE:
        with pytest.raises(willow.OutOfMemoryError, match="does not fit"):
            run(folder, device)
        return
    if has_tiles(device) and folder.name == WIDE_WINDOW:
        request.applymarker(pytest.mark.xfail(raises=willow.OutOfMemoryError, reason="one window overfills a tile"))
    engine, outputs = run(folder, device)
    for got, expected in zip(outputs, load(folder, "output"), strict=True):
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind in "iub":
            np.testing.assert_array_equal(got, expected)
        else:
            relative = BFLOAT16_TOLERANCE if expected.dtype.name == "bfloat16" else RELATIVE_TOLERANCE
            np.testing.assert_allclose(got.astype(float), expected.astype(float), relative, ABSOLUTE_TOLERANCE)
    if has_tiles(device) and all(x.dtype == np.float32 for x in [*load(folder, "input")[:1], *outputs]):
        assert stays_on_tiles(engine) or LEFT_TO_HOST.search(folder.name) or HOST_ONLY.search(folder.name)
