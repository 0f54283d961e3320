"""Sizes that depend on data, and streams, against ONNX Runtime and NumPy."""

import copy

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_models import parse

import willowrt as willow

each_device = pytest.mark.parametrize("device", ["cpu", "reference", '{"base": "ipu2", "tiles": 4}'])


def check(model, feeds, device="cpu", **options):
    engine = willow.compile(model, device=device, **options)
    oracle = onnxruntime.InferenceSession(model.SerializeToString())
    for feed in feeds:
        for got, expected in zip(engine.run(feed).values(), oracle.run(None, feed), strict=True):
            assert_allclose(got, expected, rtol=1e-6, atol=1e-6, strict=True)
    return engine.report()


def sparse(count, seed=0):
    """100 values, of which that many are positive."""
    return np.random.default_rng(seed).permutation(np.arange(100, dtype=np.float32) - 99.5 + count).reshape(10, 10)


SELECT = parse("""
    select (float[10, 10] x) => (int64[2, n] where, float[n] roots, float[10, 10] all) <float zero = {0}> {
        positive = Greater(x, zero)
        where = NonZero(positive)
        rows = Transpose(where)
        picked = GatherND(x, rows)
        roots = Sqrt(picked)
        all = Neg(x)
    }""")


@each_device
def test_any_count_of_selected_elements(device):
    report = check(SELECT, [{"x": sparse(count)} for count in (5, 0, 100, 1, 37)], device)
    assert report["compiles"] == 1 or "ipu2" in device


def test_a_count_that_breaks_a_guard_gets_another_variant_also_from_the_cache(tmp_path):
    # Whether the sum broadcasts depends on the count.
    model = parse("""
        mixed (float[100] x, float[m] y) => (float[k] z) <float zero = {0}> {
            positive = Greater(x, zero)
            kept = Compress(x, positive)
            z = Add(kept, y)
        }""")
    feeds = [{"x": sparse(count).ravel(), "y": np.arange(3, dtype=np.float32)} for count in (3, 1, 3, 1)]
    assert check(model, feeds, cache_dir=tmp_path, shapes={"y": (3,)})["compiles"] == 2
    assert check(model, feeds, cache_dir=tmp_path, shapes={"y": (3,)})["compiles"] == 0
    with pytest.raises(willow.Error, match="do not broadcast"):
        willow.compile(model).run(feeds[0] | {"x": sparse(4).ravel()})


@each_device
def test_a_shape_that_is_computed_from_data(device):
    """As a speech model finds its length from the durations that it predicts."""
    model = parse("""
        lengths (float[80] durations) => (float[n, 80] weights)
        <int64 zero = {0}, int64 one = {1}, int64[1] axes = {1}> {
            whole = Ceil(durations)
            total = ReduceSum <keepdims = 0> (whole)
            length = Cast <to = 7> (total)
            steps = Range(zero, length, one)
            times = Cast <to = 1> (steps)
            column = Unsqueeze(times, axes)
            weights = Mul(column, durations)
        }""")
    feeds = [
        {"durations": np.random.default_rng(seed).random(80, np.float32) * scale}
        for seed, scale in enumerate((2, 5, 0, 1))
    ]
    assert check(model, feeds, device)["compiles"] <= 2 or "ipu2" in device


def test_two_counts_in_a_row():
    model = parse("""
        detect (float[1, n, 4] boxes, float[1, 2, n] scores) => (int64[k, 3] kept, int64[u] classes)
            <int64[1] most = {30}, float[1] overlap = {0.3}, float[1] lowest = {0.6}, int64 column = {1}> {
            kept = NonMaxSuppression(boxes, scores, most, overlap, lowest)
            labels = Gather <axis = 1> (kept, column)
            classes = Unique(labels)
        }""")
    random = np.random.default_rng(0)
    feeds = [
        {
            "boxes": random.random((1, n, 4), np.float32),
            "scores": random.random((1, 2, n), np.float32) * np.float32(scale),
        }
        for n, scale in ((200, 1), (40, 1), (200, 0.5), (90, 0.62))
    ]
    check(model, feeds)


@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique_gives_all_four_outputs(is_sorted):
    model = parse(f"""
        distinct (int64[n] x) => (int64[u] y, int64[u] firsts, int64[n] inverse, int64[u] counts) {{
            y, firsts, inverse, counts = Unique <sorted = {is_sorted}> (x)
        }}""")
    random = np.random.default_rng(0)
    check(model, [{"x": random.integers(-span, span, size)} for size, span in ((200, 9), (1, 3), (70, 1000), (9, 1))])


def test_buffers_and_the_memory_limit_apply_to_late_sizes():
    engine = willow.compile(SELECT)
    roots = np.empty(5, np.float32)
    assert engine.run({"x": sparse(5)}, out={"roots": roots})["roots"] is roots
    assert_array_equal(np.sort(roots), np.sqrt(np.arange(5, dtype=np.float32) + 0.5))
    with pytest.raises(willow.Error, match=r"'roots' is float32\[6\], but its buffer is float32\[5\]"):
        engine.run({"x": sparse(6)}, out={"roots": roots})
    limited = willow.compile(SELECT, memory_limit=4000)
    limited.run({"x": sparse(1)})
    with pytest.raises(willow.OutOfMemoryError):
        limited.run({"x": sparse(100)})


class TestStream:
    MODEL = parse("""
        steps (float[batch, 1] x, float[batch, past] seen, float[?, 1] total)
        => (float[batch, 1] mean, float[batch, next] now, float[batch, 1] sum) {
            now = Concat <axis = 1> (seen, x)
            sum = Add(total, x)
            mean = ReduceMean <axes = [1]> (now)
        }""")

    @pytest.fixture
    def stream(self):
        return willow.compile(self.MODEL).stream({"now": "seen", "sum": "total"})

    @staticmethod
    def step(stream, value, **more):
        return stream.run({"x": np.float32([[value], [-value]]), **more})

    def test_keeps_a_state_and_a_growing_past(self, stream):
        for count in range(1, 40):
            results = self.step(stream, count)
            assert list(results) == ["mean"]
            assert_allclose(results["mean"], [[(count + 1) / 2], [-(count + 1) / 2]], rtol=1e-6)
        assert_array_equal(stream.state["seen"][0], np.arange(1, 40))
        assert_array_equal(stream.state["total"], [[780], [-780]])

    def test_copies_go_their_own_way_and_reset_starts_again(self, stream):
        self.step(stream, 2)
        other = copy.copy(stream)
        stream.state["total"][:] = 99
        assert (self.step(stream, 4)["mean"][0, 0], self.step(other, 10)["mean"][0, 0]) == (3, 6)
        assert (stream.state["total"][0, 0], other.state["total"][0, 0]) == (6, 12)
        stream.reset()
        assert self.step(stream, 8)["mean"][0, 0] == 8

    def test_a_fed_state_replaces_the_kept_one_and_a_failed_run_keeps_it(self, stream):
        self.step(stream, 2)
        assert self.step(stream, 1, seen=np.float32([[5], [5]]))["mean"][0, 0] == 3
        with pytest.raises(willow.Error):
            stream.run({"x": np.zeros((3, 1), np.float32)})
        assert_array_equal(stream.state["seen"], [[5, 1], [5, -1]])

    @pytest.mark.parametrize("carried", [{"absent": "seen"}, {"now": "absent"}, {"now": "seen", "sum": "seen"}])
    def test_refuses_names_that_do_not_pair_up(self, carried):
        with pytest.raises(willow.Error, match="a stream carries"):
            willow.compile(self.MODEL).stream(carried)
