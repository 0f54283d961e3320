"""The Python face of the engine: models and options in, arrays in and out, errors and threads."""

import gc
import pickle
import sys
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest
import small_models
from numpy.testing import assert_array_equal
from small_models import DTYPES, sample

import willowrt as willow

A = sample("float32", (2, 3), seed=1)
B = sample("float32", (2, 3), seed=2)
IMAGE = {"x": sample("float32", (1, 16, 48, 48))}


@pytest.fixture(scope="module")
def difference():
    return willow.compile(small_models.difference())


def assert_still_runs(difference):
    assert_array_equal(difference.run({"a": A, "b": B})["negated"], B - A, strict=True)


def through_identity(value, dtype, rank):
    return willow.compile(small_models.identity(dtype, rank)).run({"x": value})["y"]


class TestCompile:
    @pytest.mark.parametrize("form", ["proto", "bytes", "bytearray", "view", "path", "string"])
    def test_takes_a_model_in_any_form(self, form, tmp_path):
        proto = small_models.difference()
        path = tmp_path / "a modèl.onnx"
        onnx.save(proto, path)
        content = path.read_bytes()
        forms = {"proto": proto, "path": path, "string": str(path)}
        forms |= {"bytes": content, "bytearray": bytearray(content), "view": memoryview(b"?" + content)[1:]}
        assert_still_runs(willow.compile(forms[form]))

    def test_describes_inputs_and_outputs(self, difference):
        assert difference.inputs == [("a", np.float32, (None, 3)), ("b", np.float32, (None, 3))]
        assert [output.name for output in difference.outputs] == ["rectified", "negated"]
        assert "gap" in {tensor.name for tensor in difference.tensors}

    @pytest.mark.parametrize("device", ["cpu", "reference"])
    def test_returns_the_tensors_that_are_asked_for(self, device):
        engine = willow.compile(small_models.difference(), device=device, outputs=["negated", "gap"])
        outputs = engine.run({"a": A, "b": B})
        assert list(outputs) == ["negated", "gap"]
        assert_array_equal(outputs["gap"], A - B)
        assert engine.report()["device"] == device

    def test_runs_other_shapes_than_it_is_tuned_for(self):
        assert_still_runs(willow.compile(small_models.difference(), shapes={"a": np.array([7, 3]), "b": (7, 3)}))

    @pytest.mark.parametrize("instruction_set", willow.instruction_sets())
    def test_uses_the_instruction_set_that_is_asked_for(self, instruction_set):
        engine = willow.compile(small_models.difference(), instruction_set=instruction_set)
        assert engine.report()["instruction_set"] == instruction_set

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"device": "abacus"}, "abacus"),
            ({"precision": "quarter"}, "quarter"),
            ({"instruction_set": "mmx"}, "mmx"),
            ({"threads": -1}, "thread"),
            ({"threads": 1.5}, "threads"),
            ({"memory_limit": -1}, "imit"),
            ({"cache_limit": "1 GB"}, "cache_limit"),
            ({"fix_shapes": "yes"}, "fix_shapes"),
            ({"disabled_passes": ["absent"]}, "absent"),
            ({"device": 7}, "device"),
            ({"device": {"base": "ipu2", "tiles": object()}}, "device"),
            ({"device": {"base": "ipu2", "tile": 4}}, "no field 'tile'"),
            ({"sharding": "sideways"}, "sideways"),
            ({"replicas": 1.5}, "replicas"),
            ({"offline": "yes"}, "offline"),
            ({"progress": 7}, "progress"),
            ({"outputs": ["absent"]}, "absent"),
            ({"shapes": {"absent": (1, 3)}}, "absent"),
            ({"shapes": {"a": (1, 4)}}, "'a'"),
            ({"shapes": {"a": (1.5, 3)}}, "shapes"),
        ],
    )
    def test_refuses_bad_options(self, options, message):
        with pytest.raises(willow.Error, match=message):
            willow.compile(small_models.difference(), **options)

    @pytest.mark.parametrize("content", [None, b"", b"not a model"])
    def test_names_a_file_that_is_no_model(self, content, tmp_path):
        path = tmp_path / "suspect.onnx"
        if content is not None:
            path.write_bytes(content)
        with pytest.raises(willow.Error, match=r"suspect\.onnx"):
            willow.compile(path)

    @pytest.mark.parametrize("name", willow.optional_passes())
    def test_runs_without_an_optional_pass(self, name):
        assert_still_runs(willow.compile(small_models.difference(), disabled_passes=name))

    def test_refuses_other_objects(self):
        with pytest.raises(willow.Error, match="int"):
            willow.compile(7)

    def test_reports_names_that_are_not_text(self):
        damaged = small_models.difference().SerializeToString().replace(b"Relu", b"Re\xff\xfe")
        with pytest.raises(willow.Error, match=r"Re\\xff\\xfe"):
            willow.compile(damaged)


class TestTileOptions:
    def test_a_machine_is_a_mapping_or_a_path(self, tmp_path):
        (tmp_path / "machine.json").write_text('{"base": "ipu2", "tiles": 5}')
        for device in ({"base": "ipu2", "tiles": np.int64(5)}, tmp_path / "machine.json"):
            engine = willow.compile(small_models.difference(), device)
            assert_still_runs(engine)
            assert engine.report()["tiles"]["count"] == 5

    def test_each_reaches_the_compiler(self):
        def report(**options):
            machine, shapes = {"base": "ipu2", "chips": 2, "tiles": 4}, {"x": (1, 16, 8, 8)}
            return willow.compile(small_models.convolutions(), machine, shapes=shapes, **options).report()

        plain = report()
        assert all(plain["chip_cycles"])
        assert report(sharding="off")["chip_cycles"][1] == report(sharding="manual")["chip_cycles"][1] == 0
        assert report(pipelining=True)["cycles_between_batches"] < plain["cycles_between_batches"]
        assert report(replicas=2)["replicas"] == 2
        assert report(stream_weights=True)["host"]["bytes"] > plain["host"]["bytes"]

    def test_an_export_does_not_keep_offline(self, tmp_path):
        offline = willow.compile(small_models.difference(), "ipu2", shapes={"a": A.shape}, offline=True)
        offline.save(tmp_path / "model.willow")
        for engine in (offline, willow.load(tmp_path / "model.willow", offline=True)):
            with pytest.raises(willow.Error, match="offline"):
                engine.run({"a": A, "b": B})
        assert_still_runs(willow.load(tmp_path / "model.willow", compile_on_run=False))


def misaligned(array):
    result = np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
    assert not result.flags.aligned
    return result


LAYOUTS = {
    "transposed": lambda array: array.T,
    "strided": lambda array: array[::2, 1::3],
    "reversed": lambda array: array[::-1, ::-1],
    "broadcast": lambda array: np.broadcast_to(array[0], array.shape),
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "misaligned": misaligned,
    "read-only": lambda array: np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape),
    "empty": lambda array: array[:0],
    "buffer": memoryview,
}


class TestArrays:
    @pytest.mark.parametrize("dtype", [*DTYPES, np.longlong, ml_dtypes.bfloat16])
    def test_keeps_every_element_type(self, dtype):
        array = sample(dtype, (3, 5))
        assert_array_equal(through_identity(array, array.dtype.name, 2), array, strict=True)

    @pytest.mark.parametrize("layout", LAYOUTS)
    @pytest.mark.parametrize("dtype", ["float16", "float32", "int64"])
    def test_takes_every_layout(self, dtype, layout):
        value = LAYOUTS[layout](sample(dtype, (5, 7)))
        assert_array_equal(through_identity(value, dtype, 2), np.array(value, dtype), strict=True)

    @pytest.mark.parametrize("value", [np.array(2.5, np.float32), np.float32(2.5), np.float16(3), np.True_, 7, True])
    def test_takes_scalars(self, value):
        result = through_identity(value, np.asarray(value).dtype, 0)
        assert isinstance(result, np.ndarray)
        assert_array_equal(result, np.asarray(value), strict=True)

    def test_takes_any_mapping_in_any_order(self, difference):
        outputs = difference.run(types.MappingProxyType({"b": B, "a": A}))
        assert list(outputs) == ["rectified", "negated"]
        assert_array_equal(outputs["rectified"], np.maximum(A - B, 0))

    def test_outputs_belong_to_the_caller(self):
        engine = willow.compile(small_models.identity("float32", 2))
        fed = A.copy()
        first = engine.run({"x": fed})["y"]
        second = engine.run({"x": B})["y"]
        del engine
        gc.collect()
        first += 1
        assert_array_equal(fed, A)
        assert_array_equal(first, A + 1)
        assert_array_equal(second, B)

    def test_keeps_no_reference_to_inputs_or_outputs(self, difference):
        fed = A.copy()
        references = sys.getrefcount(fed)
        output = weakref.ref(difference.run({"a": fed, "b": fed})["negated"])
        with pytest.raises(willow.Error):
            difference.run({"a": fed, "b": "text"})
        assert sys.getrefcount(fed) == references
        assert output() is None


class TestBadFeeds:
    @pytest.mark.parametrize(
        ("feed", "message"),
        [
            ({"a": A}, "'b'"),
            ({"a": A, "b": B, "c": B}, "'c'"),
            ({"a": A, "b": B.astype(np.float64)}, "'b'.*float64"),
            ({"a": A, "b": B.astype(np.int32)}, "'b'.*int32"),
            ({"a": A, "b": B.tolist()}, "'b'.*float64"),
            ({"a": A, "b": B.astype(str)}, "'b'"),
            ({"a": A, "b": B.astype(np.longdouble)}, "'b'"),
            ({"a": A, "b": [[1.0], [2.0, 3.0]]}, "'b'"),
            ({"a": A, "b": None}, "'b'"),
            ({"a": A, "b": B.T}, "'b'"),
            ({"a": A, "b": B[0]}, "'b'"),
            ({"a": A, "b": sample("float32", (5, 3))}, "5"),
            ({"a": A, 1: B}, "names"),
            ([A, B], "'a', 'b'"),
        ],
    )
    def test_say_what_is_wrong_and_leave_the_engine_working(self, difference, feed, message):
        with pytest.raises(willow.Error, match=message):
            difference.run(feed)
        assert_still_runs(difference)

    @pytest.mark.parametrize("index", [2, -3, 2**40])
    def test_an_index_out_of_range(self, index):
        engine = willow.compile(small_models.lookup())
        with pytest.raises(willow.Error, match=f"Gather.*{index}"):
            engine.run({"indices": np.array([0, index])})
        assert engine.run({"indices": np.array([-1, 0])})["values"].tolist() == [20, 10]

    def test_errors_can_cross_processes(self):
        error = pickle.loads(pickle.dumps(willow.Error("cause")))
        assert (type(error), str(error)) == (willow.Error, "cause")


class TestThreads:
    def test_results_do_not_depend_on_their_number(self):
        one, two = (willow.compile(small_models.convolutions(), threads=count) for count in (1, 2))
        assert one.report()["threads"] == 1
        assert_array_equal(one.run(IMAGE)["y"], two.run(IMAGE)["y"])

    def test_concurrent_runs_keep_apart(self):
        engine = willow.compile(small_models.convolutions())
        feeds = [{"x": sample("float32", (1, 16, 20 + seed % 5, 24), seed)} for seed in range(64)]
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(engine.run, feeds))
        for feed, outputs in zip(feeds, results, strict=True):
            assert_array_equal(outputs["y"], engine.run(feed)["y"])

    @pytest.mark.parametrize("call", ["compile", "run"])
    def test_other_python_threads_go_on(self, call):
        """With no forced switches, this thread gets the interpreter back only if the call lets go of it."""
        model = small_models.convolutions().SerializeToString()
        engine = willow.compile(model, threads=1)
        calls = {"compile": lambda: willow.compile(model), "run": lambda: engine.run(IMAGE)}
        resumed = threading.Event()

        def call_until_resumed():
            return any(calls[call]() and resumed.is_set() for _ in range(2000))

        interval = sys.getswitchinterval()
        sys.setswitchinterval(1000)
        try:
            with ThreadPoolExecutor(1) as pool:
                overlapped = pool.submit(call_until_resumed)
                resumed.set()
        finally:
            sys.setswitchinterval(interval)
        assert overlapped.result()


def test_negative_zero_can_decide_a_shape():
    model = small_models.parse("""
        count (float start) => (float[n] y) <float limit = {3}, float delta = {1}> {
            y = Range(start, limit, delta)
        }""")
    engine = willow.compile(model)
    for start in (-0.0, 1.0, -0.0):
        np.testing.assert_array_equal(engine.run({"start": np.float32(start)})["y"], np.arange(start, 3))


def test_a_weight_that_may_decide_a_shape_cannot_be_set_before_the_first_compile():
    model = small_models.parse("""
        repeat (float[2] x, int64[1] n) => (float[m] y) <int64[1] times = {2}> {
            some = Tile(x, n)
            y = Tile(some, times)
        }""")
    engine = willow.compile(model, constant_weights=False)
    with pytest.raises(willow.Error, match="'times' may decide a shape"):
        engine.set_weights({"times": np.int64([3])})
    assert_array_equal(engine.run({"x": np.float32([1, 2]), "n": np.int64([1])})["y"], [1, 2, 1, 2])


def test_a_seed_makes_random_ops_repeatable():
    from willowrt import ort

    model = small_models.parse("g () => (float[64] y) { y = RandomNormal<shape = [64]>() }")
    engine, session = willow.compile(model), ort.InferenceSession(model.SerializeToString())
    draws = [engine.run({}, seed=seed)["y"].tobytes() for seed in (1, 1, 2, None, None)]
    assert [draws.index(draw) for draw in draws] == [0, 0, 2, 3, 4]
    draws.clear()
    for _ in range(2):
        ort.set_seed(5)
        draws += [session.run(None, {})[0].tobytes() for _ in range(2)]
    assert [draws.index(draw) for draw in draws] == [0, 1, 0, 1]
