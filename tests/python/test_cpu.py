"""The CPU target against the reference device, on random graphs. WILLOW_TEST_SEEDS asks for more of them."""

import os

import numpy as np
import pytest
from random_graphs import RandomGraph
from small_models import parse

import willowrt as willow
from bench.model_data import FLOAT32_TOLERANCE

SEEDS = int(os.environ.get("WILLOW_TEST_SEEDS", "600"))
SEEDS_IN_A_TEST = 100


def assert_close(got, expected, context):
    # Inputs and weights are of order 1, so smaller outputs come from cancellation, and keep the error of order 1.
    for name, array in expected.items():
        scale = max(np.abs(array[np.isfinite(array)]).max(initial=0), 1)
        np.testing.assert_allclose(
            got[name], array, rtol=0, atol=FLOAT32_TOLERANCE * scale, strict=True, err_msg=f"{name}, {context}"
        )


def other_feeds(graph, reference):
    """The first input at other sizes, where the graph allows them, each with the right outputs."""
    n, c, h, w = graph.feed["in0"].shape
    for shape in [(n + 1, c, h, w), (n, c, h + 5, w + 2), (1, c, 1, w), (n, c, h, 1), (0, c, h, w)]:
        feed = graph.feed | {"in0": graph.normal(shape)}
        try:
            yield feed, reference.run(feed)
        except willow.Error:
            continue


def check_graph(seed):
    """Returns how many feeds it tried."""
    graph = RandomGraph(seed, dynamic=seed % 2 == 1)
    model = graph.model().SerializeToString()
    shapes = {"in0": graph.feed["in0"].shape}
    reference = willow.compile(model, device="reference", shapes=shapes)
    cases = [(graph.feed, reference.run(graph.feed)), *other_feeds(graph, reference)]
    for instruction_set in willow.instruction_sets():
        alone, shared = (
            willow.compile(model, threads=n, shapes=shapes, instruction_set=instruction_set) for n in (1, 3)
        )
        for feed, expected in cases:
            context = f"seed {seed}, {instruction_set}, input {feed['in0'].shape}"
            got = alone.run(feed)
            assert_close(got, expected, context)
            assert all(array.tobytes() == got[name].tobytes() for name, array in shared.run(feed).items()), context
    return len(cases)


@pytest.mark.parametrize("first", range(0, SEEDS, SEEDS_IN_A_TEST))
def test_random_graphs_agree_with_the_reference_and_between_thread_counts(first):
    feeds = [check_graph(seed) for seed in range(first, first + SEEDS_IN_A_TEST)]
    assert max(feeds) > 1, "no graph ran at other sizes"


def test_an_odd_exponent_too_large_for_a_float_keeps_the_sign():
    model = parse("power (float[1] x, int64[1] n) => (float[1] y) { y = Pow(x, n) }")
    assert willow.compile(model).run({"x": np.float32([-1]), "n": np.int64([2**24 + 1])})["y"] == -1
