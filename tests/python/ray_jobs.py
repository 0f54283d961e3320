"""Jobs on Ray, for test_ray.py alone to start: ray_jobs.py JOB MODELS FOLDER"""

import io
import json
import os
import signal
import socket
import sys
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

import willowrt as willow

PICTURES = 2000


def start_ray():
    """Refuses unless nothing but loopback is there, and Ray is told to look for no cloud and no outward address."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
    assert (Path.home() / "ray_bootstrap_config.yaml").read_text() == "{}"
    import ray

    ray.init(num_cpus=4, include_dashboard=False, object_store_memory=400_000_000, _temp_dir=os.environ["RAY_TMPDIR"])
    return ray


def crops(models):
    tiger, generator = Image.open(models / "pictures" / "tiger.jpg").reduce(4), np.random.default_rng(0)
    for left, top, right, bottom in generator.integers(0, 70, (PICTURES, 4)).tolist():
        stream = io.BytesIO()
        tiger.crop((left, top, tiger.width - right, tiger.height - bottom)).save(stream, "JPEG")
        yield stream.getvalue()


def data(models, folder):
    ray = start_ray()
    import willowrt.ray

    engine = willow.compile(models / "shufflenet-v2" / "model.onnx", picture_inputs=["input"])
    files = list(crops(models))
    expected = np.concatenate([engine.run({"input": file})["output"] for file in files])

    class Doomed(willowrt.ray.predictor(engine, {"input": "file"})):
        def __call__(self, batch):
            if PICTURES // 2 in batch["number"] and not (folder / "killed").exists():
                (folder / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            outputs, report = super().__call__(batch), self.engine.report()
            facts = {"process": os.getpid(), "compiles": report["compiles"], "threads": report["threads"]}
            return outputs | {name: np.full(len(batch["number"]), value) for name, value in facts.items()}

    dataset = ray.data.from_items(
        [{"number": number, "file": file} for number, file in enumerate(files)], override_num_blocks=40
    )
    rows = dataset.map_batches(Doomed, batch_size=50, num_cpus=1, compute=ray.data.ActorPoolStrategy(size=2)).take_all()
    rows.sort(key=lambda row: row["number"])
    return {
        "same": np.array_equal([row["output"] for row in rows], expected),
        "killed": (folder / "killed").exists(),
        "compiles": engine.report()["compiles"] + sum(row["compiles"] for row in rows),
        "threads": sorted({row["threads"] for row in rows}),
        "several processes": len({row["process"] for row in rows}) >= 2,
    }


def serving(models, folder):
    ray = start_ray()
    from ray import serve

    import willowrt.ray

    # Each answer also tells the size of the batch that it was in.
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 17]>
        g (float[n,2] x) => (float[n,2] y, int64[n] batch) {
            y = Neg(x)  size = Shape<end = 1>(x)  batch = Expand(size, size) }""")
    serve.start(http_options={"host": "127.0.0.1", "port": 8000})
    handle = serve.run(willowrt.ray.deployment(willow.compile(model), 4, 60), name="batched", route_prefix=None)

    def answers(rows):
        def answer(call):
            try:
                return {name: value.tolist() for name, value in call.result().items()}
            except ray.exceptions.RayTaskError as error:
                return str(error.cause)

        return list(map(answer, [handle.predict.remote({"x": row}) for row in rows]))

    def post(body, kind):
        request = urllib.request.Request("http://127.0.0.1:8000/", body, {"Content-Type": kind})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                return int(np.argmax(json.load(response)["output"]))
        except urllib.error.HTTPError as error:
            return f"status {error.code}"

    tiger = models / "pictures" / "tiger.jpg"
    serve.run(
        willowrt.ray.deployment(willow.compile(models / "shufflenet-v2" / "model.onnx", picture_inputs=["input"]))
    )
    return {
        "good": answers([[row, 1] for row in range(4)]),
        "mixed": answers([[1, 2], [1, 2, 3], [3, 4], [5, 6]]),
        "fraction": post(json.dumps({"input": [[[0.5] * 3]]}).encode(), "application/json"),
        "file": post(tiger.read_bytes(), "image/jpeg"),
        "junk": post(b"junk", "image/jpeg"),
        "path": post(json.dumps({"input": str(tiger)}).encode(), "application/json"),
    }


if __name__ == "__main__":
    job, models, folder = sys.argv[1:]
    result = {"data": data, "serving": serving}[job](Path(models), Path(folder))
    Path(folder, "result.json").write_text(json.dumps(result))
