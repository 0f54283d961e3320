"""An engine in a server: threads, forks, buffers, futures, stopping runs, limits, and weights that change."""

import asyncio
import concurrent.futures
import gc
import pickle
import random
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import small_models
from numpy.testing import assert_array_equal
from processes import PATIENCE, assert_succeed, forked, run_script
from small_models import Dense, endless_feed
from soak import soak

import willowrt as willow

#: Wide enough for its runs to use several threads.
DENSE = Dense(width=256)
ROWS = 200


def compiled(**options):
    """It holds the variant for axis 0."""
    engine = willow.compile(DENSE.model(), **options)
    DENSE.check(engine)
    return engine


@pytest.fixture
def engine():
    return compiled()


@pytest.fixture(scope="module")
def endless():
    return willow.compile(small_models.endless())


def assert_still_runs(endless):
    assert_array_equal(endless.run(endless_feed(3))["x1000"], np.eye(3))


class Gate:
    """A progress callback that, once it is shut, holds a compile until the `with` block ends."""

    def __init__(self):
        self.reached, self._open = threading.Event(), threading.Event()
        self._open.set()

    def __call__(self, done, stage):
        self.reached.set()
        assert self._open.wait(PATIENCE)

    def __enter__(self):
        self.reached.clear()
        self._open.clear()

    def __exit__(self, *_):
        self._open.set()


class TestThreads:
    @pytest.mark.parametrize("cached", [False, True])
    def test_eight_share_one_engine_with_mixed_shapes(self, tmp_path, cached):
        engine = willow.compile(DENSE.model(), cache_dir=tmp_path if cached else None)
        barrier = threading.Barrier(8)

        def serve(seed):
            generator = random.Random(seed)
            barrier.wait(PATIENCE)
            for _ in range(40):
                DENSE.check(engine, generator.randrange(ROWS), generator.randrange(2))

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(serve, range(8)))

    def test_those_that_need_one_variant_at_once_compile_it_once(self):
        engine = compiled(progress=lambda *_: time.sleep(0.001))
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: DENSE.check(engine, axis=1), range(8)))
        assert engine.report()["compiles"] == 2

    def test_a_compile_blocks_no_other_caller(self, tmp_path):
        gate = Gate()
        engine = compiled(progress=gate)
        with ThreadPoolExecutor(1) as pool, gate:
            held = pool.submit(DENSE.check, engine, axis=1)
            assert gate.reached.wait(PATIENCE)
            assert DENSE.check(engine, ROWS)["variants"] == 1
            engine.save(tmp_path / "meanwhile.willow")
            compiled()
            assert not held.done()
        assert held.result()["variants"] == 2


class TestFork:
    @staticmethod
    def serve(engine):
        DENSE.check(engine, ROWS)
        DENSE.check(engine, ROWS, axis=1)
        DENSE.assert_answers(engine.run_async(DENSE.feed()).result(PATIENCE))
        compiled()

    @pytest.mark.parametrize("after_a_run", [False, True])
    def test_parent_and_child_go_on(self, after_a_run):
        engine = willow.compile(DENSE.model())
        if after_a_run:
            DENSE.assert_answers(engine.run_async(DENSE.feed(ROWS)).result(PATIENCE), ROWS)
        child = forked(self.serve, engine)
        self.serve(engine)
        assert_succeed(child)

    def test_while_other_threads_run(self, engine):
        # NumPy's own threads are kept out of it, since its BLAS does not survive such a fork.
        stop, feeds = threading.Event(), [DENSE.feed(rows) for rows in range(1, ROWS, 3)]
        expected = [engine.run(feed)["y"] for feed in feeds]

        def run_until_stopped():
            while not stop.is_set():
                for feed, y in zip(feeds, expected, strict=True):
                    assert_array_equal(engine.run(feed)["y"], y)

        with ThreadPoolExecutor(3) as pool:
            runners = [pool.submit(run_until_stopped) for _ in range(3)]
            try:
                for _ in range(20):
                    assert_succeed(forked(self.serve, engine))
            finally:
                stop.set()
        assert [runner.result() for runner in runners] == [None] * 3

    def test_while_another_thread_compiles(self):
        parent = threading.current_thread()
        gate = Gate()
        engine = compiled(progress=lambda *stage: threading.current_thread() is parent or gate(*stage))
        with ThreadPoolExecutor(1) as pool, gate:
            held = pool.submit(engine.run, DENSE.feed(axis=1))
            assert gate.reached.wait(PATIENCE)
            assert_succeed(forked(self.serve, engine))
        DENSE.assert_answers(held.result(), axis=1)


class TestBuffers:
    @pytest.mark.parametrize("names", [["y"], ["sums"], ["sums", "y"]])
    def test_are_filled_and_returned(self, engine, names):
        out = {name: np.full((3 if name == "y" else 1, 256), np.nan, np.float32) for name in names}
        outputs = engine.run(DENSE.feed(), out=out)
        DENSE.assert_answers(outputs)
        assert list(out) == names
        assert all(outputs[name] is out[name] for name in names)

    def test_nothing_beside_them_is_written(self, engine):
        space = np.full(3 * 256 + 2, 7, np.float32)
        DENSE.assert_answers(engine.run(DENSE.feed(), out={"y": space[1:-1].reshape(3, 256)}))
        assert space[0] == space[-1] == 7

    @pytest.mark.parametrize(
        "y",
        [
            np.empty((3, 256), np.float64),
            np.empty((3, 256), ">f4"),
            np.empty((4, 256), np.float32),
            np.empty(3 * 256, np.float32),
            np.empty((3, 256), np.float32, order="F"),
            np.empty((3, 512), np.float32)[:, ::2],
            np.frombuffer(bytes(3 * 256 * 4), np.float32).reshape(3, 256),
            [[0.0] * 256] * 3,
            None,
        ],
    )
    def test_unfit_ones_are_refused(self, engine, y):
        with pytest.raises(willow.Error, match="'y'"):
            engine.run(DENSE.feed(), out={"y": y})
        DENSE.check(engine)

    def test_overlaps_and_other_names_are_refused(self, engine):
        feed, y = DENSE.feed(), np.empty((3, 256), np.float32)
        for out, message in [
            ({"y": feed["x"]}, "overlap"),
            ({"y": y, "sums": y[2:]}, "overlap"),
            ({"absent": y}, "'absent'"),
            ([y], "list"),
        ]:
            with pytest.raises(willow.Error, match=message):
                engine.run(feed, out=out)
        DENSE.assert_answers(engine.run(feed))


class TestStopping:
    def test_a_token_stops_a_run_from_another_thread(self, endless):
        token = willow.CancelToken()
        threading.Timer(0.05, token.cancel).start()
        with pytest.raises(willow.Cancelled) as raised:
            endless.run(endless_feed(), cancel=token)
        assert token.cancelled
        assert raised.type is willow.Cancelled
        assert_still_runs(endless)

    @pytest.mark.parametrize("timeout", [-1, 0, 0.05, np.float32(0.01)])
    def test_a_deadline_stops_a_run(self, endless, timeout):
        with pytest.raises(willow.DeadlineExceeded) as raised:
            endless.run(endless_feed(), timeout=timeout)
        assert isinstance(pickle.loads(pickle.dumps(raised.value)), willow.Cancelled)
        assert_still_runs(endless)

    @pytest.mark.parametrize("timeout", [PATIENCE, 1e300, float("inf")])
    def test_a_run_that_is_not_stopped_is_right(self, engine, timeout):
        DENSE.assert_answers(engine.run(DENSE.feed(), timeout=timeout, cancel=willow.CancelToken()))

    @pytest.mark.parametrize("options", [{"timeout": "soon"}, {"timeout": float("nan")}, {"cancel": True}], ids=str)
    def test_bad_arguments(self, engine, options):
        for run in (engine.run, engine.run_async):
            with pytest.raises(willow.Error, match=next(iter(options))):
                run(DENSE.feed(), **options)


def wait_until_running(future):
    deadline = time.monotonic() + PATIENCE
    while not future.running():
        assert time.monotonic() < deadline
        time.sleep(0.001)


class TestFutures:
    def test_give_results_and_errors(self, engine):
        futures = {engine.run_async(DENSE.feed(rows)): rows for rows in range(40)}
        for future in concurrent.futures.as_completed(futures, PATIENCE):
            DENSE.assert_answers(future.result(), futures[future])
            assert not future.cancel()
        with pytest.raises(willow.Error, match="'x'"):
            engine.run_async({"axis": np.array([0])}).result(PATIENCE)

    def test_can_be_awaited(self, engine):
        async def serve():
            return [await engine.run_async(DENSE.feed(0)), *await asyncio.gather(engine.run_async(DENSE.feed(1)))]

        for rows, outputs in enumerate(asyncio.run(serve())):
            DENSE.assert_answers(outputs, rows)

    def test_keep_their_engine_alive(self):
        DENSE.assert_answers(compiled(progress=lambda *_: gc.collect()).run_async(DENSE.feed(axis=1)).result(), axis=1)

    def test_cancel_stops_running_and_waiting_runs(self, endless):
        feed = endless_feed()
        futures = [endless.run_async(feed) for _ in range(200)]
        wait_until_running(futures[0])
        assert all(future.cancel() and future.cancelled() for future in futures[::-1])
        # This counts a future as done only once its run has ended.
        assert not concurrent.futures.wait(futures, PATIENCE).not_done
        assert_still_runs(endless)

    def test_cancel_returns_only_once_the_buffers_are_free(self):
        gate = Gate()
        engine = compiled(progress=gate)
        with ThreadPoolExecutor(1) as pool, gate:
            future = engine.run_async(DENSE.feed(axis=1), out={"y": np.empty((3, 256), np.float32)})
            assert gate.reached.wait(PATIENCE)
            cancelling = pool.submit(future.cancel)
            assert not concurrent.futures.wait([cancelling], 0.05).done
        assert cancelling.result()

    def test_cancelling_the_awaiting_task_stops_the_run(self, endless):
        async def give_up(future):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(future, 0.05)

        future = endless.run_async(endless_feed())
        asyncio.run(give_up(future))
        assert not concurrent.futures.wait([future], PATIENCE).not_done
        assert future.cancelled()

    def test_take_a_timeout_and_a_shared_token(self, endless):
        token = willow.CancelToken()
        late = endless.run_async(endless_feed(), timeout=0.01)
        first, second = (endless.run_async(endless_feed(), cancel=token) for _ in range(2))
        assert isinstance(late.exception(PATIENCE), willow.DeadlineExceeded)
        assert first.cancel()
        assert not token.cancelled
        token.cancel()
        assert isinstance(second.exception(PATIENCE), willow.Cancelled)

    def test_finish_at_exit(self):
        printed = run_script("""if True:
            import atexit, time, willowrt
            from small_models import Dense
            dense = Dense()
            engine = willowrt.compile(dense.model(), progress=lambda *_: time.sleep(0.005))
            def finish(future):
                dense.assert_answers(future.result(), axis=1)
                print("right")
            atexit.register(lambda: finish(engine.run_async(dense.feed(axis=1))))
            engine.run_async(dense.feed(axis=1)).add_done_callback(finish)""")
        assert printed == "right\nright\n"


class TestProgress:
    def test_rises_to_one_for_a_compile_and_is_silent_for_a_hit(self, tmp_path):
        calls = []
        willow.compile(small_models.convolutions(), cache_dir=tmp_path, progress=lambda *call: calls.append(call))
        shares, stages = map(list, zip(*calls, strict=True))
        assert shares == sorted(shares)
        assert 0 <= shares[0] < shares[-1] == 1
        assert len(set(stages)) > 2
        willow.compile(small_models.convolutions(), cache_dir=tmp_path, progress=lambda *_: pytest.fail("it compiles"))

    def test_an_exception_at_any_stage_gives_the_compile_up(self):
        remaining = [10**6]

        def count_down(done, stage):
            remaining[0] -= 1
            if remaining[0] == 0 and done < 1:
                raise KeyError(stage)

        engine = compiled(progress=count_down)
        for calls in range(1, 10**6 - remaining[0]):
            remaining[0] = calls
            try:
                DENSE.check(engine, axis=1)
                break
            except KeyError:
                assert DENSE.check(engine)["variants"] == 1
        assert calls > 2
        remaining[0] = 0
        DENSE.check(engine, axis=1)

    def test_a_cycle_through_it_is_collected(self):
        class Server:
            def __init__(self):
                self.engine = compiled(progress=self.show)

            def show(self, done, stage):
                pass

        engine = weakref.ref(Server().engine)
        gc.collect()
        assert engine() is None

    def test_daemon_threads_may_be_in_it_or_in_a_run_at_exit(self):
        run_script("""if True:
            import numpy, threading, time, willowrt
            from small_models import convolutions
            model, started = convolutions().SerializeToString(), threading.Event()
            def forever(call, **options):
                while True:
                    call(**options)
            for progress in (None, lambda *_: None, lambda *_: started.set() or time.sleep(0.0001)):
                options = {"model": model, "progress": progress}
                threading.Thread(target=forever, args=[willowrt.compile], kwargs=options, daemon=True).start()
            engine, feed = willowrt.compile(model), {"x": numpy.ones((1, 16, 48, 48), "f")}
            threading.Thread(target=forever, args=[lambda: engine.run(feed)], daemon=True).start()
            started.wait()""")


class TestLimits:
    def test_an_oversized_run_is_refused(self):
        engine = compiled(memory_limit=2**20)
        with pytest.raises(willow.OutOfMemoryError, match="limit"):
            engine.run(DENSE.feed(rows=1025))
        DENSE.check(engine, rows=100)

    def test_runs_may_be_forbidden_to_compile_but_warm_up_may(self):
        model = small_models.parse("g (float[n] a, float[m] b) => (float[k] y) { y = Add(a, b) }")
        engine = willow.compile(model, shapes={"a": [4], "b": [4]}, compile_on_run=False)
        feed = {"a": np.ones(4, np.float32), "b": np.ones(1, np.float32)}
        with pytest.raises(willow.Error, match="forbid compiling"):
            engine.run(feed)
        engine.warm_up({"b": [1]})
        assert engine.run(feed)["y"].tolist() == [2] * 4
        engine.warm_up([{"a": [9], "b": [9]}, {"a": [1], "b": [7]}])
        assert engine.run({"a": feed["b"], "b": feed["a"]})["y"].tolist() == [2] * 4
        engine.warm_up()
        assert engine.report()["compiles"] == 3

    @pytest.mark.parametrize(
        ("shapes", "message"),
        [({"absent": [1]}, "absent"), ({"x": [1, 5]}, "'x'"), ({"x": [-1, 256]}, "'x'"), ([1, 256], "shapes")],
    )
    def test_warm_up_refuses_bad_shapes(self, engine, shapes, message):
        with pytest.raises(willow.Error, match=message):
            engine.warm_up(shapes)


class TestWeights:
    OTHER = Dense(seed=1, width=256)

    def test_are_listed_and_read_as_copies(self, engine):
        assert engine.weights == [("w", np.float32, (256, 256)), ("b", np.float32, (256,))]
        engine.read_weight("b").fill(9)
        assert_array_equal(engine.read_weight("b"), DENSE.weights["b"], strict=True)
        with pytest.raises(willow.Error, match="absent"):
            engine.read_weight("absent")
        with pytest.raises(willow.Error, match="onstant"):
            engine.set_weights(self.OTHER.weights)

    def test_are_set_without_a_compile_and_without_touching_the_cache(self, tmp_path):
        engine = compiled(constant_weights=False, cache_dir=tmp_path)
        values = {name: array.copy() for name, array in self.OTHER.weights.items()}
        engine.set_weights(values)
        values["w"].fill(0)
        assert self.OTHER.check(engine)["compiles"] == 1
        self.OTHER.check(engine, axis=1)
        DENSE.check(compiled(constant_weights=False, cache_dir=tmp_path), axis=1)

    @pytest.mark.parametrize("bad", [{"b": np.zeros(5, np.float32)}, {"b": np.zeros(256)}, {"absent": np.zeros(1)}])
    def test_are_set_all_or_none(self, bad):
        engine = compiled(constant_weights=False)
        with pytest.raises(willow.Error, match=f"'{next(iter(bad))}'"):
            engine.set_weights({"w": self.OTHER.weights["w"], **bad})
        DENSE.check(engine)

    def test_a_run_sees_the_old_ones_or_the_new_ones(self):
        engine, feed = compiled(constant_weights=False), DENSE.feed(ROWS)
        answers = [np.maximum(feed["x"] @ d.weights["w"] + d.weights["b"], 0) for d in (DENSE, self.OTHER)]
        futures = []
        for dense in [self.OTHER, DENSE] * 20:
            futures += [engine.run_async(feed) for _ in range(3)]
            engine.set_weights(dense.weights)
        assert all(any(np.array_equal(future.result(PATIENCE)["y"], y) for y in answers) for future in futures)


def test_a_moment_of_the_soak(tmp_path):
    counts, _ = soak(1, tmp_path)
    assert counts.keys() == {"right", "refused", "reloads"}
