"""`willowrt.ort`: each program runs on ONNX Runtime and on Willow, and must see the same."""

import json
import queue
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from text_models import model_of

import willowrt.ort
from bench import packages
from bench.worker import in_fresh_process

PROTO = model_of(
    "g (float[n,2] x, int64[?] i, float[1] k) => (float[n,?] y, float[n,2] z)"
    "{ y = Gather<axis = 1>(x, i)  z = Add(x, k) }",
    k=np.float32([1]),
)
PROTO.producer_name, PROTO.model_version, PROTO.doc_string, PROTO.graph.doc_string = (
    "maker",
    7,
    "of the model",
    "of the graph",
)
onnx.helper.set_model_props(PROTO, {"character": "a\né"})
MODEL = PROTO.SerializeToString()
X, INDICES = np.float32([[1, 2], [3, 4]]), np.int64([1])
FEED = {"x": X, "i": INDICES}


def seen(result):
    if isinstance(result, list | tuple):
        return [type(result), *map(seen, result)]
    return (result.dtype, result.shape, result.tolist()) if isinstance(result, np.ndarray) else (type(result), result)


def outcome(program, module):
    try:
        return seen(program(module))
    except Exception as error:
        return type(error).__name__


def assert_alike(program, raises=None):
    expected = outcome(program, onnxruntime)
    assert outcome(program, willowrt.ort) == expected
    assert (expected if isinstance(expected, str) else None) == raises


@pytest.mark.parametrize(
    ("names", "feed", "raises"),
    [
        (None, FEED, None),
        ([], FEED, None),
        (["z", "y"], FEED | {"k": np.float32([5])}, None),
        (("z",), {"x": [[1, 2]], "i": [0]}, None),
        (None, {"x": X.T, "i": INDICES[:0]}, None),
        (None, {"x": X}, "ValueError"),
        (["w"], FEED, "InvalidArgument"),
        *(
            (None, FEED | wrong, "InvalidArgument")
            for wrong in ({"q": X}, {"x": X[0]}, {"x": X.astype(float)}, {"i": INDICES + 5})
        ),
    ],
)
def test_run(names, feed, raises):
    assert_alike(lambda ort: ort.InferenceSession(MODEL).run(names, feed), raises)


@pytest.mark.parametrize(
    ("model", "raises"),
    [
        ("absent.onnx", "NoSuchFile"),
        (b"junkjunk", "InvalidProtobuf"),
        (3, "TypeError"),
        (model_of("g (float x) => (float y) { y = my.Op(x) }").SerializeToString(), "Fail"),
    ],
    ids=["absent", "junk", "number", "unknown op"],
)
def test_a_model_that_does_not_load(model, raises):
    assert_alike(lambda ort: ort.InferenceSession(model), raises)


def test_a_failing_node():
    model = model_of("g (float[n] a, float[m] b) => (float[] y) { y = Add(a, b) }").SerializeToString()
    assert_alike(lambda ort: ort.InferenceSession(model).run(None, {"a": X[0], "b": X.ravel()}), "Fail")


def described(session):
    arguments = [*session.get_inputs(), *session.get_outputs(), *session.get_overridable_initializers()]
    facts = session.get_modelmeta()
    fields = (
        "producer_name",
        "domain",
        "version",
        "description",
        "graph_name",
        "graph_description",
        "custom_metadata_map",
    )
    return list(map(str, arguments)), [getattr(facts, name) for name in fields]


def test_describes_the_model():
    def program(ort):
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_name("n", 2)
        sessions = ort.InferenceSession(MODEL), ort.InferenceSession(MODEL, options, [("CPUExecutionProvider", {})])
        return [
            *map(described, sessions),
            sessions[0].get_providers(),
            sessions[0].get_provider_options(),
            ort.get_device(),
        ]

    assert_alike(program)


def test_a_classifier_gives_a_list_of_dicts(models):
    def program(ort):
        session = ort.InferenceSession(models / "random-forest" / "model.onnx")
        label, (shares,) = session.run(None, {"float_input": [[5.9, 3.0, 5.1, 1.8]]})
        return described(session), label, {key: round(share, 5) for key, share in shares.items()}

    assert_alike(program)


def test_options_and_enums_have_the_same_defaults():
    def program(ort):
        kinds = ort.GraphOptimizationLevel, ort.ExecutionMode, ort.ExecutionOrder
        return [
            [{name: int(member) for name, member in kind.__members__.items()} for kind in kinds],
            [
                {name: plain(getattr(each, name)) for name in names}
                for each, names in zip((ort.SessionOptions(), ort.RunOptions()), fields, strict=True)
            ],
        ]

    def plain(value):
        return value if isinstance(value, str) else int(value)

    real = onnxruntime.SessionOptions(), onnxruntime.RunOptions()
    fields = [[name for name in dir(each) if name[0] != "_" and not callable(getattr(each, name))] for each in real]
    assert_alike(program)


def test_options_take_effect(tmp_path):
    options = willowrt.ort.SessionOptions()
    options.intra_op_num_threads, options.optimized_model_filepath = 1, str(tmp_path / "lean.onnx")
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "trace")
    options.add_initializer("k", willowrt.ort.OrtValue.ortvalue_from_numpy(np.float32([10])))
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = willowrt.ort.InferenceSession(MODEL, options, ["CUDAExecutionProvider", "CPUExecutionProvider"])
    assert (session.run(["z"], FEED)[0] == X + 10).all()
    assert session.engine.report()["threads"] == 1
    assert json.loads(Path(session.end_profiling()).read_text())["traceEvents"]
    onnx.checker.check_model(tmp_path / "lean.onnx")


def test_terminate():
    def program(ort, clears):
        options = ort.RunOptions()
        options.terminate = True
        options.terminate = not clears
        return ort.InferenceSession(MODEL).run(None, FEED, options)

    assert_alike(lambda ort: program(ort, False), "Fail")
    assert_alike(lambda ort: program(ort, True))


def test_run_async():
    def program(ort):
        options, answers = ort.SessionOptions(), queue.Queue()
        options.intra_op_num_threads = 2
        session, told = ort.InferenceSession(MODEL, options), []
        for feed in (FEED, FEED | {"i": INDICES + 5}):
            session.run_async(
                ["y"], feed, lambda results, data, error: answers.put((results, data, bool(error))), "mine"
            )
            told.append(answers.get(timeout=60))
        return told

    assert_alike(program)


def test_values():
    def program(ort):
        value = ort.OrtValue.ortvalue_from_numpy(X.copy())
        value.update_inplace(2 * X)
        feed = {"x": value, "i": ort.OrtValue.ortvalue_from_numpy(INDICES)}
        (result,) = ort.InferenceSession(MODEL).run_with_ort_values(["z"], feed)
        blank = ort.OrtValue.ortvalue_from_shape_and_type([2, 3], np.int32)
        facts = ("shape", "data_type", "element_type", "device_name", "is_tensor", "has_value", "tensor_size_in_bytes")
        return result.numpy(), [getattr(each, fact)() for each in (result, blank) for fact in facts]

    assert_alike(program)


def test_io_binding():
    def program(ort, shape=(2, 1)):
        session, state, y = ort.InferenceSession(MODEL), X.copy(), np.zeros(shape, np.float32)
        binding = session.io_binding()
        binding.bind_input("x", "cpu", 0, np.float32, state.shape, state.ctypes.data)
        binding.bind_cpu_input("i", INDICES)
        binding.bind_output("z")
        binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
        session.run_with_iobinding(binding)
        first = binding.copy_outputs_to_cpu(), y.copy()
        binding.clear_binding_outputs()
        binding.bind_ortvalue_output("z", ort.OrtValue.ortvalue_from_numpy(state))
        for _ in range(2):
            session.run_with_iobinding(binding)
        return first, state, binding.get_outputs()[0].numpy()

    assert_alike(program)
    assert_alike(lambda ort: program(ort, (5,)), "RuntimeError")


def test_binding_no_output_and_an_empty_optional():
    model = model_of("g () => (optional(float[2]) y) { y = Optional<type = float[2]>() }")
    session = willowrt.ort.InferenceSession(model.SerializeToString())
    binding = session.io_binding()
    with pytest.raises(RuntimeError, match="no output is bound"):
        session.run_with_iobinding(binding)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert binding.copy_outputs_to_cpu() == [None]


def test_a_warning_of_a_provider_points_at_the_caller():
    with pytest.warns(UserWarning, match="CUDA") as warned:
        willowrt.ort.InferenceSession(MODEL, providers=["CUDA"]).set_providers(["CUDA"])
    assert [warning.filename for warning in warned] == [__file__] * 2


def test_install():
    program = """
import willowrt.ort
willowrt.ort.install()
from onnxruntime import InferenceSession
from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
import onnxruntime.capi._pybind_state
try:
    InferenceSession("absent.onnx")
except NoSuchFile:
    print(onnxruntime.__name__, onnxruntime.capi._pybind_state.get_device())
"""
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "willowrt.ort CPU\n"
    )


@pytest.mark.full
@pytest.mark.parametrize("name", packages.JOBS)
def test_a_real_package_gives_the_same_answers(name):
    swapped, plain = (in_fresh_process(packages.attempt, name, swaps, 0) for swaps in (True, False))
    assert swapped.answer == plain.answer
    assert len(plain.answer) >= 3
    assert (swapped.willow_runs > 0, plain.willow_runs) == (True, 0)
