"""Writes the inputs that a fuzzer starts from: `python -m fuzz_seeds NAME FOLDER`."""

import io
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from differential.generator import generate
from differential.peers import Peers
from onnx import numpy_helper
from op_samples import samples_by_op
from text_models import model_of

import willowrt as willow

LONGEST_MODEL = 3000
CASES_OF_AN_OP = 4
GRAPHS = 500


def with_constants(sample):
    """All inputs but the first become initializers, whose values the fuzzer can change."""
    model = onnx.ModelProto.FromString(sample.model.SerializeToString())
    feed = sample.feed()
    for declared in list(model.graph.input)[1:]:
        if isinstance(feed[declared.name], np.ndarray):
            model.graph.initializer.append(numpy_helper.from_array(feed[declared.name], declared.name))
            model.graph.input.remove(declared)
    return model


def models():
    all_models = [with_constants(each) for cases in samples_by_op().values() for each in cases[:CASES_OF_AN_OP]]
    peers = Peers()
    all_models += [generate(seed, peers).model for seed in range(GRAPHS)]
    for model in all_models:
        model.ClearField("producer_name")
        for output in model.graph.output:
            output.ClearField("type")
    return [model.SerializeToString() for model in all_models if model.ByteSize() <= LONGEST_MODEL]


def executables():
    weights = {"w": np.ones((4, 4), np.float32)}
    product = model_of("g (float[N,4] x) => (float[] y) { p = MatMul(x, w)  y = Softmax(p) }", **weights)
    loop = """g (int64 n, float[4] x) => (float[] y, int64[] z) { z = NonZero(x)
        y = Loop(n, "", x) <body = b (int64 i, bool c, float[4] v) => (bool c, float[] u) { u = Sin(v) }> }"""
    picture = model_of("g (float[1,3,4,4] x) => (float[] y, string[] s) { y = Relu(x)  s = Cast<to = 8>(x) }")
    changed = willow.compile(product, constant_weights=False)
    changed.set_weights(weights)
    engines = [
        changed,
        willow.compile(product, shapes={"x": (3, 4)}, precision="half", disabled_passes=["fuseBands"]),
        willow.compile(product, {"base": "ipu2", "tiles": 2}),
        willow.compile(model_of(loop)),
        willow.compile(picture, picture_inputs=["x"], picture_outputs=["y"]),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for engine in engines:
            engine.save(path := Path(folder, "file"))
            yield path.read_bytes()


def machines():
    figures = {"chips": 2, "tile_bytes": 4096, "clock_hz": 1e9, "workers": 6, "vector_lanes": 4, "sync_cycles": 50}
    figures |= {"matrix_flops_fp16": 128, "matrix_flops_fp32": 32, "exchange_bytes": 4, "local_copy_bytes": 8}
    figures |= {"link_bytes_per_second": 1e9, "link_latency_cycles": 9, "host_bytes_per_second": 1e9, "name": "a"}
    small = {"base": "ipu2", "tiles": 4}
    described = [small, small | figures, *(small | {name: value} for name, value in figures.items())]
    return [json.dumps(each).encode() for each in described] + [b'// A comment\n{"base": "bow", "tiles": 3}']


def arrays():
    kinds = ["?", "u1", "<i2", ">i4", "f2", ">f8", "c8", "<U3", "S2"]
    samples = [np.arange(6).reshape(2, 3).astype(kind, order=order) for kind in kinds for order in "CF"]
    for array in [*samples, np.float32(1), np.zeros((0, 2))]:
        for save in (np.save, np.savez, np.savez_compressed):
            save(file := io.BytesIO(), array)
            yield file.getvalue()


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    seeds = list({"model": models, "executable": executables, "machine": machines, "arrays": arrays}[name]())
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)
