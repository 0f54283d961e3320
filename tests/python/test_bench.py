"""The benchmark's arithmetic, and the rule by which it and the tests of real models judge outputs."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

from bench import chart, engines, half, profile, serving, shapes, startup, table, wide
from bench.measure import Row, compare_outputs
from bench.model_data import disagreement

EXPECTED = np.array([-100, 1, np.inf, np.nan], np.float32)


@pytest.mark.parametrize(
    ("got", "right"),
    [
        (EXPECTED, True),
        (EXPECTED + np.float32(0.009), True),
        (EXPECTED + np.float32(0.011), False),
        (np.array([-100, np.nan, np.inf, np.nan], np.float32), False),
        (np.array([-100, 1, -np.inf, np.nan], np.float32), False),
        (EXPECTED.astype(np.float64), False),
        (EXPECTED[None], False),
    ],
)
def test_an_output_is_right_within_a_share_of_its_largest_value(got, right):
    assert (disagreement({"y": got}, {"y": EXPECTED}) is None) == right


def test_integers_and_names_must_be_equal():
    assert disagreement({"y": np.array([10**6])}, {"y": np.array([10**6 + 1])})
    assert disagreement({"z": EXPECTED}, {"y": EXPECTED})


def test_ratios_are_medians_against_the_faster_peer():
    rows = [
        Row("eight", {"Willow": [1, 1, 50], "ONNX Runtime": [8, 8, 8], "OpenVINO": [1, 9, 9]}),
        Row("half", {"Willow": [4], "OpenVINO": [2]}, failures={"ONNX Runtime": "refused"}),
        Row("none", {"ONNX Runtime": [1]}, disagreements={"Willow": "differs"}),
    ]
    setting = table.Setting("processor", threads=2, rounds=3, versions={})
    assert [model["ratio"] for model in json.loads(table.to_json(rows, setting))["models"]] == [8, 0.5, None]
    assert "Geometric mean: 2.00, on 2 of 3" in table.footing(rows, setting)
    assert [cell.strip() for cell in table.row_line(rows[2]).split("|")[1:5]] == ["none", "wrong", "1000", "cannot"]


def test_a_start_with_no_cache_meets_only_peers_with_none():
    times = dict(zip(startup.WAYS, [[1], [2], [8], [16], [12], [4]], strict=True))
    rows = [startup.StartupRow("model", times, added_bytes={startup.CACHED: [1e6, 2e6, 9e6]})]
    assert rows[0].ratios() == {"Willow cached": 4, "willow.load": 2, "Willow": 1.5}
    lines = startup.footing(rows, table.Setting("processor", threads=2, rounds=1, versions={})).splitlines()
    assert lines[0].replace("|", "").split() == ["Geometric", "mean", "4.00", "2.00", "1.50"]
    assert lines[4].replace("|", "").split() == ["model", "2.0"]


def test_reference_shares_add_up_each_kernels_steps():
    steps = [("10.0", "reference.Add"), ("70.0", "cpu.Conv"), ("5.0", "reference.Iota"), ("15.0", "reference.Add")]
    trace = "".join(f"willow: trace: {time} us {kernel} int64[2] -> int64[2] node\n" for time, kernel in steps)
    shares = wide.shares_in_trace(trace, {"reference.Add", "reference.Iota"})
    assert shares == {"Add": 0.25, "Iota": 0.05}
    line = wide.line(Row("model", {"Willow": [1], "ONNX Runtime": [2]}, reference_shares=shares))
    assert line.replace("|", "").split() == ["model", "1000", "2000", "2.00", "30.0", "Add", "25.0%"]


def test_a_sweep_counts_the_sizes_whose_first_run_is_slow():
    sweep = shapes.Sweep("model", 1, [(1,), (2,)], [2, 6], [2, 3], [1e6, 2e6, 3e6, 4e6])
    cells = shapes.line(sweep).replace("|", "").split()
    assert cells[:4] == ["model", "2", "1", "1.50"]
    assert cells[5:] == ["2.00", "1", "1.0", "1.0", "2.0", "4.0"]


def test_half_precision_must_keep_a_trained_classifiers_top_class():
    scores = {"ONNX Runtime": [2, 1.99], "Willow": [1.99, 2], "OpenVINO bf16": [2, 1.49]}
    row = Row("resnet-18")
    compare_outputs(row, {engine: {"y": np.array([each])} for engine, each in scores.items()}, tolerance=1e-2)
    assert "top class" in row.disagreements["Willow"]
    assert "off by" in row.disagreements["OpenVINO bf16"]
    assert half.line(row).replace("|", "").split()[-3:] == ["5.0e-03", "2.5e-01", "changed"]


def test_a_profile_adds_up_steps_of_one_shape_and_ranks_them_by_loss():
    def step(shape, seconds, floor):
        figures = {"calls": 1, "seconds": seconds, "floor_seconds": floor, "flops": 4, "bytes": 2}
        return {"kernel": "k", "shape": shape, "nodes": [], **figures}

    steps = {"steps": [step("long", 9, 8), step("twice", 2, 1), step("twice", 2, 1.5)]}
    assert [(group.name, group.loss()) for group in profile.groups_of(steps, True)] == [("k twice", 1.5), ("k long", 1)]
    assert [(group.calls, group.flops) for group in profile.groups_of(steps, False)] == [(3, 12)]


def test_frames_show_the_slowest_hundredth():
    row = serving.FrameRow("m", {"Willow": [0.001] * 98 + [0.02] * 2}, processor_seconds={"Willow": [0.003]})
    assert next(serving.frame_lines(row)).replace("|", "").split() == ["Willow", "100", "1.00", "20.0", "3.00"]


def test_a_copy_of_a_peers_stream_keeps_its_state_when_the_peer_writes_over_its_outputs():
    shared = np.zeros(1)
    stream = engines.PeerStream(lambda feed: {"next": np.add(feed["state"], 1, out=shared)}, {"next": "state"})
    stream.run({"state": np.zeros(1)})
    copy = stream.copy()
    stream.run({})
    assert (copy.state["state"], stream.state["state"]) == (1, 2)


def test_a_charts_bars_are_as_long_as_the_ratios():
    rows = [Row("a<b", {"Willow": [2], "OpenVINO": [1]}), Row("c", {"Willow": [1], "OpenVINO": [3]}), Row("none")]
    svg = ElementTree.fromstring(chart.draw(json.loads(table.to_json(rows, table.Setting("processor", 2, 1, {})))))
    longest, shortest = (float(bar.get("width")) for bar in svg.findall("{*}rect[@x]"))
    assert longest / shortest == pytest.approx(6)
    assert "a<b" in [text.text for text in svg.findall("{*}text")]
