"""The engine cache: its key, damaged entries, processes that share it or die in it, and its bound."""

import os
import random
import re
import resource
import signal
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import small_models
from damage import MISHAPS, flipped, patch_unnoticeably, replace
from numpy.testing import assert_array_equal
from processes import FORK, PATIENCE, assert_succeed, forked
from small_models import Dense

import willowrt as willow

DENSE = Dense()
#: Its 4 MB of weights take long enough to write that a kill or a rival often falls in the middle.
LARGE = Dense(width=1024)

each_storage = pytest.mark.parametrize("external", [False, True], ids=["inline", "external"])


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def model(tmp_path):
    return DENSE.save(tmp_path / "model.onnx")


def outcome(dense, model, cache, **options):
    """Opens the model and checks a run. Says whether that needed a compile."""
    report = dense.check(willow.compile(model, cache_dir=cache, **options))
    assert (report["cache"] == "hit") == (report["compiles"] == 0)
    return report["cache"]


def entries(cache):
    return sorted(cache.glob("*.willow-cache"))


def total_bytes(cache):
    return sum(path.stat().st_size for path in entries(cache))


class TestHits:
    def test_it_is_off_by_default(self, model):
        assert outcome(DENSE, model, None) == "off"

    def test_the_environment_turns_it_on(self, model, cache, monkeypatch):
        monkeypatch.setenv("WILLOW_CACHE_DIR", str(cache / "new" / "folder"))
        assert [outcome(DENSE, model, None) for _ in range(2)] == ["miss", "hit"]

    def test_a_hit_gives_the_same_bits_with_any_number_of_threads(self, cache):
        first, second = (willow.compile(small_models.convolutions(), cache_dir=cache, threads=n) for n in (2, 1))
        feed = {"x": small_models.sample("float32", (1, 16, 48, 48))}
        assert_array_equal(first.run(feed)["y"], second.run(feed)["y"])
        assert [engine.report()["compiles"] for engine in (first, second)] == [1, 0]

    def test_the_same_content_hits_under_another_name_or_as_bytes(self, model, cache):
        assert outcome(DENSE, model, cache) == "miss"
        moved = model.rename(model.with_name("moved.onnx"))
        assert [outcome(DENSE, source, cache) for source in (moved, moved.read_bytes())] == ["hit", "hit"]

    def test_variants_are_cached(self, model, cache):
        compiles = []
        for _ in range(2):
            engine = willow.compile(model, cache_dir=cache)
            compiles.append([DENSE.check(engine, axis=axis)["compiles"] for axis in (0, 1, 0)])
        assert compiles == [[1, 2, 2], [0, 0, 0]]


class TestKey:
    @each_storage
    @pytest.mark.parametrize("row", [0, 511, 1023])
    def test_one_weight_changed_in_place(self, tmp_path, cache, external, row):
        dense, model = Dense(width=1024), tmp_path / "model.onnx"
        holder = dense.save(model, external)
        assert outcome(dense, model, cache) == "miss"
        assert outcome(dense, model, cache) == "hit"
        old = dense.weights["w"][row].tobytes()
        dense.weights["w"][row, -1] += 1
        patch_unnoticeably(holder, old, dense.weights["w"][row].tobytes())
        assert outcome(dense, model, cache) == "miss"

    def test_one_model_file_with_other_external_data(self, tmp_path, cache):
        for seed in (0, 1):
            (tmp_path / str(seed)).mkdir()
            Dense(seed).save(tmp_path / str(seed) / "model.onnx", external=True)
        assert (tmp_path / "0/model.onnx").read_bytes() == (tmp_path / "1/model.onnx").read_bytes()
        outcomes = [outcome(Dense(seed), tmp_path / str(seed) / "model.onnx", cache) for seed in (0, 1, 0, 1)]
        assert outcomes == ["miss", "miss", "hit", "hit"]

    @pytest.mark.parametrize(
        "options",
        [
            {"shapes": {"x": (3, 32)}, "fix_shapes": True},
            {"precision": "half"},
            {"device": "reference"},
            {"constant_weights": False},
            {"disabled_passes": ["fuseElementwise"]},
            *({"instruction_set": name} for name in willow.instruction_sets()[:-1]),
        ],
        ids=str,
    )
    def test_an_option_that_says_what_is_compiled(self, model, cache, options):
        plain = {"shapes": {"x": (3, 32)}, "instruction_set": willow.instruction_sets()[-1]}
        outcomes = [outcome(DENSE, model, cache, **given) for given in [plain, plain | options] * 2]
        assert outcomes == ["miss", "miss", "hit", "hit"]

    def test_the_shapes(self, cache):
        shapes = [{"x": (1, 16, size, size)} for size in (8, 64, 8, 64)]
        engines = [willow.compile(small_models.convolutions(), cache_dir=cache, shapes=each) for each in shapes]
        assert [engine.report()["cache"] for engine in engines] == ["miss", "miss", "hit", "hit"]
        assert [engine.example_shapes for engine in engines] == shapes

    def test_the_outputs_and_their_order(self, model, cache):
        for outputs in (["y", "sums"], ["sums", "y"], ["product"]):
            assert list(willow.compile(model, cache_dir=cache, outputs=outputs).run(DENSE.feed())) == outputs

    def test_not_the_options_of_the_process(self, model, cache):
        outcome(DENSE, model, cache)
        assert outcome(DENSE, model, cache, threads=1, memory_limit=10**9, cache_limit=10**9, progress=print) == "hit"


@each_storage
def test_a_damaged_entry_of_any_kind_is_never_used(tmp_path, cache, external):
    model = tmp_path / "model.onnx"
    DENSE.save(model, external)
    outcome(DENSE, model, cache)
    originals = {entry.path: (entry.kind, entry.path.read_bytes()) for entry in willow.list_cache(cache)}
    assert {kind for kind, _ in originals.values()} == {"executable", "source", "interface"}

    generator = random.Random(0)
    for path, (kind, content) in originals.items():
        weights = content.find(DENSE.weights["b"].tobytes())
        places = {*range(0, 64, 4), len(content) - 1, max(weights, 0), *generator.sample(range(len(content)), 24)}
        others = [other for other_path, (_, other) in originals.items() if other_path != path]
        cuts, flips = [content[:place] for place in places], [flipped(content, place) for place in places]
        for damaged in [*cuts, *flips, *others, content + b"\0", bytes(len(content))]:
            willow.clear_cache(cache)
            for original_path, (_, original) in originals.items():
                original_path.write_bytes(original)
            replace(path, damaged)
            engine = willow.compile(model, cache_dir=cache)
            report = DENSE.check(engine)
            assert report["cache"] == "miss" or kind != "executable"
            # A new variant needs the model itself.
            DENSE.check(engine, axis=1)
            assert outcome(DENSE, model, cache) == "hit"


class TestLiveEngines:
    @each_storage
    @pytest.mark.parametrize("mishap", MISHAPS)
    @pytest.mark.parametrize("state", ["off", "miss", "hit"])
    def test_outlive_their_model(self, tmp_path, cache, external, mishap, state):
        model = tmp_path / "model.onnx"
        holder = DENSE.save(model, external)
        if state == "hit":
            outcome(DENSE, model, cache)
        engine = willow.compile(model, cache_dir=None if state == "off" else cache)
        for path in {model, holder}:
            MISHAPS[mishap](path)
        assert DENSE.check(engine)["cache"] == state
        assert DENSE.check(engine, axis=1)["variants"] == 2
        assert_array_equal(engine.read_weight("w"), DENSE.weights["w"])
        engine.save(tmp_path / "saved.willow")
        DENSE.check(willow.load(tmp_path / "saved.willow"))

    @pytest.mark.parametrize("state", ["miss", "hit"])
    def test_outlive_the_cache_and_the_model_together(self, model, cache, state):
        if state == "hit":
            outcome(DENSE, model, cache)
        engine = willow.compile(model, cache_dir=cache)
        assert DENSE.check(engine)["cache"] == state
        model.unlink()
        willow.clear_cache(cache)
        cache.rmdir()
        DENSE.check(engine, rows=50)
        DENSE.check(engine, axis=1)

    def test_bytes_may_change_after_the_call(self):
        content = bytearray(DENSE.model().SerializeToString())
        engine = willow.compile(content)
        content[:] = bytes(len(content))
        content.clear()
        DENSE.check(engine)
        DENSE.check(engine, axis=1)


class TestProcesses:
    def test_a_writer_killed_at_any_moment_leaves_no_bad_entry(self, tmp_path, cache):
        model = LARGE.save(tmp_path / "model.onnx")
        start = time.perf_counter()
        assert_succeed(forked(outcome, LARGE, model, cache))
        seconds = time.perf_counter() - start

        def write_forever():
            while True:
                willow.clear_cache(cache)
                willow.compile(model, cache_dir=cache).run(LARGE.feed())

        generator = random.Random(0)
        for _ in range(25):
            writer = forked(write_forever)
            time.sleep(generator.uniform(0, seconds))
            writer.kill()
            writer.join()
            assert writer.exitcode == -signal.SIGKILL
            assert "damaged" not in [entry.kind for entry in willow.list_cache(cache)]
            outcome(LARGE, model, cache)
            assert outcome(LARGE, model, cache) == "hit"
        # An empty leftover is spared while it is young, since its writer may be only starting.
        for path in cache.iterdir():
            os.utime(path, (0, 0))
        willow.clear_cache(cache)
        assert list(cache.iterdir()) == []

    @pytest.mark.parametrize("limit", [None, 10_000_000], ids=["roomy", "evicting"])
    def test_eight_race_on_one_folder(self, tmp_path, cache, limit):
        cases = [(Dense(seed, 768), tmp_path / f"{seed}.onnx") for seed in range(3)]
        for dense, model in cases:
            dense.save(model)
        barrier = FORK.Barrier(8)

        def race(seed):
            generator = random.Random(seed)
            barrier.wait(PATIENCE)
            for dense, model in [cases[0], *generator.choices(cases, k=5)]:
                engine = willow.compile(model, cache_dir=cache, cache_limit=limit)
                for axis in generator.sample([0, 1], 2):
                    dense.check(engine, axis=axis)

        assert_succeed(*(forked(race, seed) for seed in range(8)))
        assert sorted(cache.iterdir()) == entries(cache)
        assert "damaged" not in [entry.kind for entry in willow.list_cache(cache)]
        assert outcome(*cases[0], cache) == "hit" or limit

    def test_they_share_the_pages_of_an_entry(self, tmp_path, cache):
        model = LARGE.save(tmp_path / "model.onnx")
        assert_succeed(forked(outcome, LARGE, model, cache))
        barrier = FORK.Barrier(2)

        def serve():
            engine = willow.compile(model, cache_dir=cache)
            LARGE.check(engine)
            barrier.wait(PATIENCE)
            mappings = re.findall(r"\.willow-cache\n((?:[A-Z].*\n)+)", Path("/proc/self/smaps").read_text())
            shared = sum(map(int, re.findall(r"Shared_(?:Clean|Dirty): +(\d+) kB", "".join(mappings))))
            barrier.wait(PATIENCE)
            assert shared * 1024 >= LARGE.weights["w"].nbytes

        assert_succeed(forked(serve), forked(serve))


class TestFolder:
    def test_the_least_recently_used_go_first(self, cache):
        models = [Dense(seed, 128) for seed in range(4)]

        def use(index, limit=None):
            # Ages all entries, so that the order does not hang on the grain of the file system's clock.
            for path in entries(cache):
                os.utime(path, (path.stat().st_mtime - 3600,) * 2)
            return outcome(models[index], models[index].model(), cache, cache_limit=limit)

        assert [use(index) for index in (0, 1, 2)] == ["miss"] * 3
        limit = total_bytes(cache)
        assert [use(index, limit) for index in (0, 3)] == ["hit", "miss"]
        assert total_bytes(cache) <= limit
        assert [use(index) for index in (0, 2, 3, 1)] == ["hit", "hit", "hit", "miss"]

    def test_the_environment_may_set_a_limit_that_nothing_fits(self, model, cache, monkeypatch):
        monkeypatch.setenv("WILLOW_CACHE_LIMIT", "10")
        assert [outcome(DENSE, model, cache) for _ in range(2)] == ["miss", "miss"]
        assert entries(cache) == []

    def test_other_files_are_left_alone(self, cache):
        names = ["notes.txt", "model.onnx", "a" * 32, "my.willow-cache", f"folder/{'a' * 32}.willow-cache"]
        (cache / "folder").mkdir(parents=True)
        (cache / f"{'b' * 32}.willow-cache").mkdir()
        for name in names:
            (cache / name).write_bytes(b"mine" * 100_000)
            os.utime(cache / name, (0, 0))
        before = sorted(cache.rglob("*"))
        for seed in range(8):
            outcome(Dense(seed), Dense(seed).model(), cache, cache_limit=50_000)
        assert outcome(Dense(7), Dense(7).model(), cache) == "hit"
        assert outcome(Dense(0), Dense(0).model(), cache) == "miss"
        assert not {entry.path for entry in willow.list_cache(cache)} & set(before)
        willow.clear_cache(cache)
        assert sorted(cache.rglob("*")) == before
        assert all((cache / name).read_bytes() == b"mine" * 100_000 for name in names)

    @pytest.mark.parametrize("room", [0, 1000, 100_000])
    def test_a_full_disk_costs_a_warning(self, tmp_path, cache, room):
        model = LARGE.save(tmp_path / "model.onnx")
        warnings, writer = os.pipe()

        def run_with_little_room():
            os.dup2(writer, 2)
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
            engine = willow.compile(model, cache_dir=cache)
            assert [LARGE.check(engine, axis=axis)["cache"] for axis in (0, 1)] == ["miss", "miss"]

        assert_succeed(forked(run_with_little_room))
        os.close(writer)
        with os.fdopen(warnings) as stream:
            assert str(cache) in stream.read()
        assert sorted(cache.iterdir()) == entries(cache)
        assert [outcome(LARGE, model, cache) for _ in range(2)] == ["miss", "hit"]

    def test_a_folder_that_cannot_be_made_costs_a_warning(self, model, cache, capfd):
        cache.write_text("in the way")
        assert [outcome(DENSE, model, cache) for _ in range(2)] == ["miss", "miss"]
        assert str(cache) in capfd.readouterr().err
        assert cache.read_text() == "in the way"

    def test_list_and_clear(self, model, cache, monkeypatch):
        assert willow.list_cache(cache) == willow.clear_cache(cache) == []
        outcome(DENSE, model, cache)
        listed = willow.list_cache(cache)
        assert sorted((entry.path, entry.bytes) for entry in listed) == [(p, p.stat().st_size) for p in entries(cache)]
        assert all(entry.path.stat().st_mode & 0o222 == 0 and "model.onnx" in entry.label for entry in listed)
        times = [entry.last_used for entry in listed]
        assert times == sorted(times, reverse=True)
        assert abs(times[0] - datetime.now(UTC)) < timedelta(seconds=PATIENCE)

        with pytest.raises(willow.Error, match="WILLOW_CACHE_DIR"):
            willow.clear_cache()
        monkeypatch.setenv("WILLOW_CACHE_DIR", str(cache))
        assert willow.clear_cache() == listed
        assert outcome(DENSE, model, cache) == "miss"
