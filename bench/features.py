"""Each feature through C++, Python and the command, beside what ONNX Runtime or ONNX has for it."""

import json
import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
import onnxruntime

import willowrt as willow
from bench import table
from bench.suite import Case
from bench.worker import time_runs

MODELS = ("mnist", "super-resolution", "resnet-18")
COLUMNS = ("Model", "Feature", "C++ ms", "Python ms", "Command ms", "Peer ms")
SECONDS = 1 / 3
BUILD = Path(willow.__file__).parents[2]

Calls = dict[str, Callable[[], object]]


def _in_python(case: Case, folder: Path, threads: int) -> Calls:
    model, feed = case.model, case.feed
    compile = partial(willow.compile, model, threads=threads)
    shapes = willow.InputShapeInfo()
    for name, array in feed.items():
        shapes.add(name, willow.TensorInfo("FLOAT", array.shape))
    device = willow.DeviceManager().createCpuDevice()
    session = willow.InferenceSession(str(model), willow.DataFlow(1, case.outputs), device, shapes)
    session.prepareDevice()
    return {
        "Builder": lambda: willow.Builder(model).getModelProto(),
        "optimize": lambda: willow.optimize(model).save(folder / "lean.onnx"),
        "compile and run": lambda: compile().run(feed),
        "from the cache": lambda: compile(cache_dir=folder / "cache").run(feed),
        "compile and save": lambda: compile().save(folder / "exported"),
        "load and run": lambda: willow.load(folder / "exported", threads=threads).run(feed),
        "run": partial(compile().run, feed),
        "StepIO": partial(session.run, willow.PyStepIO(feed, session.initAnchorArrays())),
        "inspect": lambda: compile().report(),
        "profile": lambda: compile().profile(feed),
        "compare": lambda: willow.compare(compile(), compile("reference"), feed),
        "simulate": lambda: compile("ipu2").run(feed),
    }


def _by_command(model: Path, folder: Path, threads: int) -> Calls:
    def command(*arguments: object) -> Callable[[], object]:
        return partial(subprocess.run, [BUILD / "bin/willow", *map(str, arguments)], check=True, capture_output=True)

    opening = (model, "--threads", threads)
    return {
        "optimize": command("optimize", model, "-o", folder / "lean.onnx"),
        "compile and run": command("run", *opening),
        "from the cache": command("run", *opening, "--cache-dir", folder / "cache"),
        "compile and save": command("compile", *opening, "-o", folder / "exported"),
        "load and run": command("run", folder / "exported", "--threads", threads),
        "inspect": command("inspect", *opening),
        "profile": command("profile", *opening),
        "compare": command("compare", *opening),
        "simulate": command("run", *opening, "--device", "ipu2"),
    }


def _by_peers(case: Case, folder: Path, threads: int) -> Calls:
    def session(**settings: object) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        for name, value in {"intra_op_num_threads": threads, "log_severity_level": 3, **settings}.items():
            setattr(options, name, value)
        return onnxruntime.InferenceSession(case.model, options)

    levels = onnxruntime.GraphOptimizationLevel
    saving = partial(session, optimized_model_filepath=str(folder / "peer.onnx"))
    return {
        "Builder": lambda: onnx.shape_inference.infer_shapes(onnx.load(case.model)).SerializeToString(),
        "optimize": partial(saving, graph_optimization_level=levels.ORT_ENABLE_BASIC),
        "compile and run": lambda: session().run(None, case.feed),
        "compile and save": saving,
        "run": partial(session().run, None, case.feed),
    }


def measure(name: str, case: Case, folder: Path, threads: int) -> dict[str, list[float | None]]:
    """Prints the rows."""
    program = [str(each) for each in (BUILD / "bin/bench_features", case.model, folder, threads)]
    columns = [json.loads(subprocess.run(program, check=True, stdout=subprocess.PIPE).stdout)]
    for way in (partial(_in_python, case), partial(_by_command, case.model), partial(_by_peers, case)):
        calls = way(folder, threads).items()
        columns.append({feature: statistics.median(time_runs(call, SECONDS, 1)) for feature, call in calls})
    rows = {feature: [column.get(feature) for column in columns] for feature in columns[1]}
    for feature, seconds in rows.items():
        cells = ("" if each is None else table.milliseconds_cell(each) for each in seconds)
        print(table.line([name, feature, *cells], COLUMNS), flush=True)
    return rows
