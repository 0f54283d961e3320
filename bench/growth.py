"""How time and memory grow with the job: each case at a size, and at ten times that, each in a fresh process."""

import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import willowrt as willow
from bench import table
from bench.worker import in_fresh_process

COLUMNS = ("Case", "Size", "Tenth ms", "Whole ms", "Time grows", "Tenth MB", "Whole MB", "Memory grows")
WIDTH = 16
MEGABYTE = 10**6

#: Prepares a job of that size in a folder, and gives what is to be measured.
Case = Callable[[int, Path], Callable[[], object]]


def _saved(path: Path, nodes: list[Any], weights: list[Any], width: int = WIDTH) -> Path:
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, width]) for name in ("x", nodes[-1].output[0])
    )
    graph = helper.make_graph(nodes, "growth", [x], [y], weights)
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())
    return path


def _first_result(model: Path, width: int = WIDTH, **options: Any) -> Callable[[], object]:
    return lambda: willow.compile(model, **options).run({"x": np.ones((1, width), np.float32)})


def _chain(count: int, folder: Path) -> Callable[[], object]:
    ops = ("Sin", "Tanh", "Neg", "Cos")
    nodes = [helper.make_node(ops[at % 4], [f"v{at - 1}" if at else "x"], [f"v{at}"]) for at in range(count)]
    return _first_result(_saved(folder / "model.onnx", nodes, []))


def _layers(count: int, folder: Path) -> Callable[[], object]:
    nodes, weights, last, generator = [], [], "x", np.random.default_rng(0)
    for at in range(count // 4):
        weights.append(numpy_helper.from_array(generator.standard_normal((WIDTH, WIDTH), np.float32), f"w{at}"))
        nodes += [
            helper.make_node("MatMul", [last, f"w{at}"], [f"p{at}"]),
            helper.make_node("Relu", [f"p{at}"], [f"r{at}"]),
            helper.make_node("Add", [f"r{at}", last], [f"s{at}"]),
            helper.make_node("Softmax", [f"s{at}"], [last := f"v{at}"]),
        ]
    return _first_result(_saved(folder / "model.onnx", nodes, weights))


def _fan(count: int, folder: Path) -> Callable[[], object]:
    """Every branch reads the input, and one node reads them all."""
    nodes = [helper.make_node("LeakyRelu", ["x"], [f"v{at}"], alpha=at / count) for at in range(count)]
    nodes.append(helper.make_node("Concat", [f"v{at}" for at in range(count)], ["all"], axis=0))
    nodes.append(helper.make_node("ReduceMean", ["all"], ["y"], axes=[0]))
    return _first_result(_saved(folder / "model.onnx", nodes, []))


def _weights(megabytes: int, folder: Path) -> Callable[[], object]:
    width, generator = 1000, np.random.default_rng(0)
    matrix = generator.standard_normal((width, width), np.float32) / width**0.5
    nodes, weights = [], []
    with (folder / "weights").open("wb") as file:
        for at in range(megabytes * MEGABYTE // matrix.nbytes):
            weight = onnx.TensorProto(name=f"w{at}", data_type=onnx.TensorProto.FLOAT, dims=matrix.shape)
            weight.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": "weights", "offset": file.tell(), "length": matrix.nbytes}.items():
                weight.external_data.add(key=key, value=str(value))
            matrix[0, 0] = at / width
            file.write(matrix.astype(np.float32).tobytes())
            weights.append(weight)
            nodes.append(helper.make_node("MatMul", [f"v{at - 1}" if at else "x", weight.name], [f"p{at}"]))
            nodes.append(helper.make_node("Tanh", [f"p{at}"], [f"v{at}"]))
    return _first_result(_saved(folder / "model.onnx", nodes, weights, width), width)


def _builder(calls: int, _folder: Path) -> Callable[[], object]:
    def build() -> object:
        builder = willow.Builder()
        last = builder.addInputTensor("FLOAT", [1, WIDTH])
        for _ in range(calls // 2):
            last = builder.aiOnnx.add([last, builder.addInitializedInputTensor(np.ones(WIDTH, np.float32))])
        builder.addOutputTensor(last)
        return builder.getModelProto()

    return build


def _loop(turns: int, _folder: Path) -> Callable[[], object]:
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 17]>
        g (int64 turns, float[{WIDTH}] x) => (float[] y, float[] all) {{
            y, all = Loop(turns, "", x) <body = b (int64 i, bool c, float[{WIDTH}] v)
                => (bool d, float[] w, float[] s) {{
                d = Identity(c)  w = Cos(v)  s = Neg(w) }}> }}""")
    engine = willow.compile(model)
    return lambda: engine.run({"turns": np.array(turns), "x": np.ones(WIDTH, np.float32)})


def _cache(entries: int, folder: Path) -> Callable[[], object]:
    """A miss, a hit and a listing, in a cache that holds that many entries."""
    other, model = (
        _saved(folder / f"{op}.onnx", [helper.make_node(op, ["x"], ["y"])], []) for op in ("Relu", "Sigmoid")
    )
    willow.compile(other, cache_dir=folder / "cache")
    sample = willow.list_cache(folder / "cache")[0].path
    for at in range(entries):
        sample.with_stem(f"{at:0{len(sample.stem)}x}").write_bytes(sample.read_bytes())
    result = _first_result(model, cache_dir=folder / "cache")
    return lambda: (result(), result(), willow.list_cache(folder / "cache"))


#: Each with its whole size.
CASES: dict[str, tuple[Case, int]] = {
    "nodes-in-a-chain": (_chain, 100_000),
    "nodes-in-layers": (_layers, 100_000),
    "nodes-abreast": (_fan, 100_000),
    "megabytes": (_weights, 4000),
    "builder-calls": (_builder, 10_000),
    "loop-turns": (_loop, 1_000_000),
    "cache-entries": (_cache, 10_000),
}


def _peak_bytes() -> int:
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes)


def _costs(name: str, size: int) -> tuple[float, int]:
    """The seconds, and how far the resident memory rose."""
    with tempfile.TemporaryDirectory() as folder:
        job = CASES[name][0](size, Path(folder))
        # This resets the peak.
        Path("/proc/self/clear_refs").write_text("5")
        before, start = _peak_bytes(), time.perf_counter()
        job()
        return time.perf_counter() - start, _peak_bytes() - before


def measure(name: str, rounds: int) -> dict[str, Any]:
    """Prints the row."""
    whole = CASES[name][1]
    turns = [[in_fresh_process(_costs, name, size) for _ in range(rounds)] for size in (whole // 10, whole)]
    seconds, added = np.median(turns, 1).T.tolist()
    times = [*map(table.milliseconds_cell, seconds), f"{seconds[1] / seconds[0]:.1f}"]
    memory = [*(f"{each / MEGABYTE:.1f}" for each in added), f"{added[1] / max(added[0], 1):.1f}"]
    print(table.line([name, f"{whole:,}", *times, *memory], COLUMNS), flush=True)
    return {"size": whole, "seconds": seconds, "bytes": added}
