"""Threads that run mixed shapes and bad feeds on engines that keep being replaced: `./dev soak [MINUTES]`.

It fails on an answer that differs from the reference device's, or if memory grows once the caches are full.
"""

import pickle
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from onnx_cases import assert_agrees
from text_models import model_of

import willowrt as willow
from bench.memory import resident_bytes

CALLERS = 3
#: From the second quarter of the time to the last, as a share.
MOST_GROWTH = 0.1

MODELS = [
    model_of(
        """g (float[n,16,h,w] x) => (float[] y) { a = Conv<pads = [1,1,1,1]>(x, k)  b = Relu(a)
            c = Conv<pads = [1,1,1,1]>(b, k)  d = Add(c, x)  y = GlobalMaxPool(d) }""",
        k=(16, 16, 3, 3),
    ),
    model_of(
        """g (float[n,16,h,w] x) => (float[] y) { t = Transpose<perm = [0,2,3,1]>(x)  q = MatMul(t, k)
            u = Transpose<perm = [0,1,3,2]>(t)  s = MatMul(q, u)  p = Softmax(s)  y = MatMul(p, t) }""",
        k=np.eye(16, dtype=np.float32) / 8,
    ),
    model_of(
        """g (float[n,16,h,w] x) => (float[] y) { big = Greater(x, two)  flat = Reshape(big, all)
            y = Compress(x, flat) }""",
        two=np.float32(2),
        all=np.int64([-1]),
    ),
    model_of(
        """g (float[n,16,h,w] x) => (float[] y) { turns = Shape<start = 3>(x)
            y = Loop(turns, "", x) <body = b (int64 i, bool c, float[] v) => (bool c, float[] u) { u = Tanh(v) }> }"""
    ),
]


def reopened(engine, model, folder, way):
    if way == 0:
        return pickle.loads(pickle.dumps(engine))
    if way == 1:
        engine.save(folder / "exported")
        return willow.load(folder / "exported")
    return willow.compile(model, cache_dir=folder / "cache" if way == 2 else None, cache_limit=100_000 * len(MODELS))


def call(engine, reference, random):
    """Returns the kind of call."""
    x = random.standard_normal((random.integers(1, 3), 16, *random.integers(1, 24, 2)), np.float32)
    faults = [({"x": x[:, 1:]}, {}), ({"x": x.astype(int)}, {}), ({"z": x}, {}), ({"x": x}, {"timeout": -1})]
    if random.random() < 0.2:
        feed, options = faults[random.integers(len(faults))]
        try:
            engine.run(feed, **options)
        except willow.Error:
            return "refused"
        raise AssertionError("a bad call was taken")
    got = engine.run_async({"x": x}).result() if random.random() < 0.2 else engine.run({"x": x})
    assert_agrees(got["y"], reference.run({"x": x})["y"])
    return "right"


def soak(seconds, folder):
    """Returns how many calls there were of each kind, and the resident bytes along the way."""
    engines, references = ([willow.compile(model, device) for model in MODELS] for device in ("cpu", "reference"))
    end, resident, counts = time.monotonic() + seconds, [], Counter()

    def caller(seed):
        random, own = np.random.default_rng(seed), Counter()
        while time.monotonic() < end:
            at = random.integers(len(MODELS))
            own[call(engines[at], references[at], random)] += 1
        return own

    with ThreadPoolExecutor(CALLERS) as pool:
        callers, random = [pool.submit(caller, seed) for seed in range(CALLERS)], np.random.default_rng(CALLERS)
        while time.monotonic() < end:
            at = random.integers(len(MODELS))
            engines[at] = reopened(engines[at], MODELS[at], folder, random.integers(4))
            counts["reloads"] += 1
            resident.append(resident_bytes())
            time.sleep(seconds / 3000)
    return sum((each.result() for each in callers), counts), resident


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        counts, resident = soak(60 * float(sys.argv[1] if len(sys.argv) > 1 else 30), Path(folder))
    quarters = [statistics.median(part) for part in np.array_split(resident, 4)]
    print(dict(counts), "MB in each quarter:", *(f"{each / 1e6:.1f}" for each in quarters))
    sys.exit(int(quarters[3] > (1 + MOST_GROWTH) * quarters[1]))
