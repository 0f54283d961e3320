"""An engine's profile: the work that it gives each step, and how its times add up."""

from functools import partial

import numpy as np
import pytest
from text_models import model_of

import willowrt as willow

FLOAT_BYTES = 4


model = partial(model_of, opset=18)


def total(profile, figure):
    return sum(step[figure] for step in profile["steps"])


LAYERS = model(
    """layers (float[n,8,h,16] x) => (float[n,32,?,5] y) {
        [grouped] c = Conv<group = 2, pads = [1, 1, 1, 1]>(x, filters)
        [dense] y = MatMul(c, matrix)
    }""",
    filters=(32, 4, 3, 3),
    matrix=(16, 5),
)


def test_counts_direct_arithmetic_at_the_sizes_that_are_run():
    feed = {"x": np.ones((3, 8, 7, 16), np.float32)}
    profile = willow.compile(LAYERS, disabled_passes=["fuseBands"]).profile(feed, runs=1)
    flops = {node: step["flops"] for step in profile["steps"] if step["flops"] for node in step["nodes"]}
    assert flops == {"grouped": 2 * (3 * 32 * 7 * 16) * (4 * 3 * 3), "dense": 2 * (3 * 32 * 7 * 5) * 16}
    assert "[3,8,7,16] * [32,4,3,3] -> [3,32,7,16]" in [step["shape"] for step in profile["steps"]]
    fused = willow.compile(LAYERS).profile(feed, runs=1)["steps"]
    assert "Bands" in [step["kernel"] for step in fused]
    assert sum(step["flops"] for step in fused) == sum(flops.values())
    assert total(profile, "seconds") + profile["between_seconds"] == pytest.approx(profile["seconds"])
    for step in profile["steps"]:
        computing = step["flops"] / profile["peak_flops_per_second"]
        # These operands fit any cache.
        rate = profile["peak_cached_bytes_per_second"]
        assert step["floor_seconds"] == pytest.approx(max(computing, step["bytes"] / rate))


def test_a_gather_reads_only_the_rows_that_it_gives():
    lookup = model("lookup (int64[3] i) => (float[3,16] y) { y = Gather(table, i) }", table=(1000, 16))
    profile = willow.compile(lookup).profile({"i": np.array([5, 0, 999])}, runs=1)
    rows = 3 * 16 * FLOAT_BYTES
    assert (total(profile, "weight_bytes"), total(profile, "bytes")) == (rows, 2 * rows + 3 * 8)


def test_counts_every_turn_of_a_loop():
    loop = model(
        """power (int64 turns, float[4,16] x) => (float[4,16] y) {
            y = Loop(turns, "", x) <body = turn (int64 i, bool go, float[4,16] a) => (bool on, float[4,16] b) {
                on = Identity(go)
                [inner] b = MatMul(a, matrix)
            }>
        }""",
        matrix=(16, 16),
    )
    profile = willow.compile(loop).profile({"turns": np.array(21), "x": np.ones((4, 16), np.float32)}, runs=3)
    products = [step for step in profile["steps"] if step["flops"]]
    assert sum(step["calls"] for step in products) == 21
    assert total(profile, "flops") == 21 * 2 * 4 * 16 * 16
    assert all("inner" in step["nodes"] for step in products)


def test_refuses_what_it_cannot_time():
    feed = {"x": np.ones((1, 8, 4, 16), np.float32)}
    with pytest.raises(willow.Error, match=r"'x'.* is not fed"):
        willow.compile(LAYERS).profile({})
    with pytest.raises(willow.Error, match="`runs` must be"):
        willow.compile(LAYERS).profile(feed, runs=0)
    with pytest.raises(willow.Error, match="not the reference"):
        willow.compile(LAYERS, "reference").profile(feed)
