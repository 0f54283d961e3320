"""The quick round of the differential tests, and checks that they can fail."""

import os
import time
from contextlib import closing

import numpy as np
import pytest
from differential import checks, kinds
from differential.campaign import trials
from differential.graph import Graph
from differential.peers import Peers
from differential.specification import resize
from differential.steps import Finding, Step
from differential.tolerance import Tolerance
from differential.workers import Worker, WorkerLost

#: The first few, and one for each kind of graph that those lack. The command prints the first seed of each kind.
QUICK_SEEDS = [*range(70), 71, 102, 210, 218]


@pytest.fixture(scope="module")
def quick_round():
    return list(trials(QUICK_SEEDS))


def test_the_quick_round_finds_nothing(quick_round):
    assert {trial.seed: trial.finding for trial in quick_round if trial.finding} == {}


def test_the_quick_round_has_every_kind_of_graph(quick_round):
    seen = frozenset().union(*(trial.kinds for trial in quick_round))
    assert {kind.__name__ for kind in (*kinds.IN_GRAPHS, *checks.EXTRAS)} - seen == set()


@pytest.fixture(scope="module")
def peers():
    with closing(Peers()) as peers:
        yield peers


@pytest.fixture
def graph(peers):
    return Graph(np.random.default_rng(0), 21, 1, peers)


def objection(graph, value, got):
    return Tolerance(graph.steps, 0).objection(value, np.asarray(got, value.dtype))


def test_a_value_without_rounding_must_be_equal(graph):
    y = graph.op("Neg", graph.fed([np.float32([1, np.nan])]))
    assert not objection(graph, y, [-1, np.nan])
    assert objection(graph, y, [-1 - 2**-23, np.nan])
    assert objection(graph, y, [-1, 0])
    large = graph.op("Neg", graph.fed([np.int64([2**53 + 1])]))
    assert objection(graph, large, [-(2**53)])


def test_cancellation_widens_the_tolerance_only_where_it_happens(graph):
    x, offset = graph.fed([np.float32([1, 1])]), graph.constant(np.float32([1e4, 0]))
    y = graph.op("Sub", graph.op("Add", x, offset), offset)
    assert not objection(graph, y, [1.001, 1])
    assert objection(graph, y, [1, 1.0001])
    assert objection(graph, y, [2, 1])


def test_only_an_element_at_a_threshold_may_cross_it(graph):
    y = graph.op("Floor", graph.op("Mul", graph.fed([np.float32([1, 1.1])]), graph.constant(np.float32(3))))
    assert not objection(graph, y, [2, 3])
    assert objection(graph, y, [3, 2])


def test_only_a_denormal_may_be_flushed(graph):
    shares = graph.op("Softmax", graph.fed([np.float32([[0, 91], [0, 80]])]))
    y = graph.op("Div", shares, shares)
    assert not objection(graph, y, [[np.nan, 1], [1, 1]])
    assert objection(graph, y, [[1, 1], [np.nan, 1]])


def test_the_specification_decides_where_the_peers_round_coordinates(graph, peers):
    x = graph.fed([np.float32([0, 4] * 2000).reshape(1, 1, -1)])
    scales = graph.parameter([1, 1, 1.5], np.float32)
    graph.op("Resize", x, None, scales, mode="linear", coordinate_transformation_mode="asymmetric")
    assert peers.outcomes[-1].startswith("confirmed")
    expected = np.interp(np.arange(6000) / 1.5, np.arange(4000), x.arrays[0].ravel())
    assert np.abs(resize(graph.steps[0], graph.steps[0].operands(0)).ravel() - expected).max() < 1e-6


def test_the_peers_object_to_a_wrong_result(graph, monkeypatch):
    evaluate = Step.evaluate
    monkeypatch.setattr(Step, "evaluate", lambda *arguments: [y * np.float32(1.0001) for y in evaluate(*arguments)])
    with pytest.raises(Finding, match=r"in ONNX Runtime, v1\[1\] is .* in ONNX's reference"):
        graph.op("Sigmoid", graph.fed([np.float32([0, 1])]))


def test_the_peers_object_to_a_refusal(graph, peers):
    graph.op("Sigmoid", graph.fed([np.float32([0, 1])]))
    with pytest.raises(Finding, match="ONNX Runtime runs it"):
        peers.check_refusal(graph.steps[0], 0, "no")


def test_a_worker_outlives_a_crash_and_a_hang():
    with closing(Worker(patience=60)) as worker:
        with pytest.raises(WorkerLost, match="crashed with 3"):
            worker.call(os._exit, 3)
        assert worker.call(abs, -2) == 2
        worker.patience = 0
        with pytest.raises(WorkerLost, match="no answer"):
            worker.call(time.sleep, 600)
