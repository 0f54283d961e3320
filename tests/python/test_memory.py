"""Resident memory, each time in a fresh process: what a model adds, and that it neither creeps nor sticks."""

import numpy as np
import pytest
import small_models
from processes import in_fresh_process

import willowrt as willow
from bench.export_models import exported
from bench.memory import resident_bytes
from bench.model_data import token_feed

#: What the allocators' own bookkeeping may add. A leak of one smallest block, 32 bytes, in each run is five times this.
NOISE_BYTES = 64 * 1024
#: What a model that is read from the cache may add, over its file's size.
MODEL_SLACK = 1.15
#: What may remain of one large batch, over the memory before it.
BATCH_SLACK = 1.2


def growth_over_many_runs(way):
    engine = willow.compile(small_models.convolutions())
    # More shapes than the engine keeps plans for.
    feeds = [{"x": np.ones((1, 16, 1 + i % 10, 1 + i // 10), np.float32)} for i in range(100 if way == "shapes" else 1)]
    out = {"y": np.empty_like(feeds[0]["x"])}
    run = {
        "buffers": lambda feed: engine.run(feed, out=out, timeout=60, cancel=willow.CancelToken()),
        "futures": lambda feed: engine.run_async(feed).result(),
    }.get(way, engine.run)

    def after(runs):
        for i in range(runs):
            run(feeds[i % len(feeds)])
        return resident_bytes()

    before = after(2000)
    return after(10_000) - before


@pytest.mark.parametrize("way", ["plain", "shapes", "buffers", "futures"])
@pytest.mark.native
def test_ten_thousand_runs_add_nothing(way):
    assert in_fresh_process(growth_over_many_runs, way) <= NOISE_BYTES


def added_by_running(model, cache):
    feed = token_feed(1, 128)
    before = resident_bytes()
    engine = willow.compile(model, cache_dir=cache)
    engine.run(feed)
    return resident_bytes() - before, engine.report()["cache"]


@pytest.mark.full
def test_bert_from_the_cache_adds_little_more_than_its_size(tmp_path):
    model = exported("bert-base")
    in_fresh_process(added_by_running, model, tmp_path)
    added, cache = in_fresh_process(added_by_running, model, tmp_path)
    willow.clear_cache(tmp_path)
    assert cache == "hit"
    assert added <= MODEL_SLACK * model.stat().st_size


def around_a_large_batch(model, cache):
    """What the engine adds before the batch, and after some small ones that follow it."""
    start = resident_bytes()
    engine, added = willow.compile(model, cache_dir=cache), []
    for shapes in ([(1, 16)] * 5, [(64, 512), *[(1, 16)] * 20]):
        for shape in shapes:
            engine.run(token_feed(*shape))
        added.append(resident_bytes() - start)
    return added


@pytest.mark.full
def test_memory_returns_after_a_large_batch(tmp_path):
    """It starts from the cache, where an engine holds the least."""
    model = exported("minilm-l6")
    willow.compile(model, cache_dir=tmp_path)
    before, after = in_fresh_process(around_a_large_batch, model, tmp_path)
    assert after <= BATCH_SLACK * before
