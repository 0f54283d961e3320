"""What the fuzzers have found. Some of it shows only under the sanitizers, where `./dev sanitize` runs these too."""

import itertools
import json

import container
import numpy as np
import pytest
from text_models import model_of

import willowrt as willow

TILES = '{"base": "ipu2", "tiles": 4}'
HUGE = 2**63 - 1

#: The inputs, the nodes, the device, and part of the error.
REFUSED = [
    ("float[1,1,4] x", f"y = Conv<strides = [{HUGE}]>(x, x)", "cpu", "more than"),
    ("float[1,1,1] x", f"y = Conv<dilations = [{2**62}]>(x, x)", "cpu", "more than"),
    ("float[1,1,4] x", f"y = ConvTranspose<strides = [{HUGE}]>(x, x)", "cpu", "more than"),
    ("float[1,1,4] x", f"y = LpPool<kernel_shape = [3], pads = [{2**32}, 2]>(x)", "cpu", "more than"),
    ("float[5,5,5,5] x", f"y = LRN<size = {2**62}>(x)", TILES, "more than"),
    (f"float[1,1,1,1,{2**55}] x, float[1,1,1,1,1] w", "y = Conv(x, w)", "cpu", "more than"),
    ("uint8[1,2,4] q, int32[1,2] m", 'y = com.microsoft.MultiHeadAttention<num_heads = 1>(q, q, q, "", m)', "cpu", ""),
    ("float[2,2] x", f"y = ai.onnx.ml.FeatureVectorizer<inputdimensions = [{2**31 - 1}]>(x)", TILES, "not fit"),
    (f"float[{2**31},2] x, int64[1,1] i", "y = GatherND(x, i)", TILES, "not fit"),
]


def model_with(inputs, nodes):
    model = model_of(f"g ({inputs}) => (y) {{ {nodes} }}", 18)
    for domain, version in {"com.microsoft": 1, "ai.onnx.ml": 3}.items():
        model.opset_import.add(domain=domain, version=version)
    return model


def result_of(inputs, nodes, device):
    engine = willow.compile(model_with(inputs, nodes), device, memory_limit=2**20)
    return engine.run({spec.name: np.ones(spec.shape, spec.dtype) for spec in engine.inputs})["y"]


@pytest.mark.parametrize(("inputs", "nodes", "device", "message"), REFUSED)
def test_is_refused(inputs, nodes, device, message):
    with pytest.raises(willow.Error, match=f"^(?!.*internal error).*{message}"):
        result_of(inputs, nodes, device)


@pytest.mark.parametrize(
    ("inputs", "nodes", "expected"),
    [
        ("float[3,0,2] x", "a = Constant<value_ints = [1]>()  y = ReduceSumSquare(x, a)", np.zeros((3, 1, 2))),
        ("float[0,4] x", "n = Neg(x)  a, b = Split<axis = 1, num_outputs = 2>(n)  y = Sub(a, b)", np.zeros((0, 2))),
    ],
)
def test_gives_its_result(inputs, nodes, expected):
    np.testing.assert_array_equal(result_of(inputs, nodes, "cpu"), expected.astype(np.float32), strict=True)


@pytest.mark.parametrize("device", ["cpu", TILES])
def test_any_byte_but_zero_is_true(device):
    model = model_of("g (bool[3] x) => (bool[] y) { y = Xor(x, w) }", w=np.uint8([0, 1, 21]).view(bool))
    assert willow.compile(model, device).run({"x": np.ones(3, bool)})["y"].tobytes() == b"\1\0\0"


def exported(folder):
    willow.compile(model_with("float[n] x", "y = Neg(x)")).save(folder / "exported")
    return container.read(folder / "exported")


@pytest.mark.parametrize("options", [{"replicas": 1.8e24}, {"outputs": json.loads("[" * 99 + "]" * 99)}])
def test_a_manifest_with_outsize_values_is_refused(tmp_path, options):
    with pytest.raises(willow.Error, match="manifest is malformed"):
        willow.load(container.write(tmp_path / "changed", options, exported(tmp_path)[1]))


def test_a_compiled_part_with_any_word_changed_loads_or_is_refused(tmp_path):
    options, (model, (kind, name, content)) = exported(tmp_path)
    refusals = []
    for at, step in itertools.product(range(0, len(content) - 3, 4), (None, 4, 4099)):
        word = (
            bytes(4)
            if step is None
            else ((int.from_bytes(content[at : at + 4], "little") + step) % 2**32).to_bytes(4, "little")
        )
        changed = (kind, name, content[:at] + word + content[at + 4 :])
        try:
            willow.load(container.write(tmp_path / "changed", options, [model, changed]))
        except willow.Error as error:
            refusals.append(str(error))
    assert any("malformed" in refusal for refusal in refusals)
    assert not any("internal error" in refusal for refusal in refusals)
