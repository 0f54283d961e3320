"""The `willow` command, and through it the tensor files, with NumPy and ONNX as the other side."""

import io
import json
import os
import re
import subprocess

import numpy as np
import onnx
import pytest
import small_models
from numpy.testing import assert_array_equal
from small_models import DTYPES, sample

from bench.model_data import disagreement, stored_tensors

A = sample("float32", (2, 3), seed=1)
B = sample("float32", (2, 3), seed=2)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Each test works in a folder with a model and its inputs."""
    monkeypatch.chdir(tmp_path)
    onnx.save(small_models.difference(), "model.onnx")
    for name, array in (("a", A), ("b", B)):
        np.save(f"{name}.npy", array)
        onnx.save_tensor(onnx.numpy_helper.from_array(array, name), f"{name}.pb")


@pytest.fixture
def willow(command):
    return command


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def test_quickstart_checks_itself_and_leaves_no_cache(willow, tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    printed = willow("quickstart")
    assert "from the engine cache" in printed
    assert "agrees within" in printed
    assert list((tmp_path / "temporary").iterdir()) == []


def test_help(willow):
    assert "quickstart" in willow("--help")
    for name in ("run", "inspect", "bench", "profile", "compare", "optimize", "compile", "cache"):
        assert f"Examples:\n  willow {name} " in willow(name, "--help")


class TestExecutables:
    def test_are_compiled_once_and_run_without_their_model(self, willow, tmp_path):
        assert "Saved as new/exported" in willow("compile", "model.onnx", "-o", "new/exported", "--output", "gap")
        (tmp_path / "model.onnx").unlink()
        assert ": loaded in" in willow(
            "run", "new/exported", "-i", "a.npy", "-i", "b.npy", "--save", "results", logs=True
        )
        assert_array_equal(np.load("results/gap.npy"), A - B)
        assert "'gap': float32[5,3]" in willow("run", "new/exported", "--shape", "a=5x3", "--shape", "b=5x3")
        assert "'c'" in willow("run", "new/exported", "--shape", "c=5x3", status=1)
        assert "--output was settled" in willow("run", "new/exported", "--output", "negated", status=2)

    def test_are_exported_again_for_another_instruction_set(self, willow):
        willow("compile", "model.onnx", "-o", "model.willow")
        willow("compile", "model.willow", "-o", "model.willow", "--instruction-set", "baseline")
        assert ": loaded in" in willow("run", "model.willow", "--instruction-set", "baseline", logs=True)

    def test_never_replace_their_model(self, willow):
        assert "replace" in willow("compile", "model.onnx", "-o", "./model.onnx", status=2)
        assert onnx.load("model.onnx") == small_models.difference()

    def test_a_damaged_one_is_an_error(self, willow):
        willow("compile", "model.onnx", "-o", "model.willow")
        os.truncate("model.willow", 100)
        assert "model.willow" in willow("run", "model.willow", status=1)

    def test_progress_shows_on_a_terminal_alone(self, build_folder):
        command = [build_folder / "bin" / "willow", "compile", "model.onnx", "-o", "model.willow"]
        assert subprocess.run(command, capture_output=True, check=True).stderr.count(b"Compiling") == 0
        screen, terminal = os.openpty()
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
        os.close(terminal)
        with os.fdopen(screen, "rb", buffering=0) as stream:
            assert b"Compiling: " in stream.read(4096)


def test_the_cache_is_listed_and_cleared(willow, tmp_path, monkeypatch):
    assert willow("cache", "list", "--cache-dir", "cache").startswith("0 entries")
    monkeypatch.setenv("WILLOW_CACHE_DIR", str(tmp_path))
    mine = set(tmp_path.iterdir())
    assert ": compiled in" in willow("run", "model.onnx", logs=True)
    assert ": read from the cache in" in willow("run", "model.onnx", logs=True)
    count = len(set(tmp_path.iterdir()) - mine)
    _, *lines, total = willow("cache", "list").splitlines()
    assert ["model.onnx" in line for line in lines] == [True] * count
    assert total.startswith(f"{count} entries")
    assert willow("cache", "clear").startswith(f"Removed {count} entries")
    assert set(tmp_path.iterdir()) == mine


def test_runs_a_real_model_on_its_test_data(willow, models):
    folder = models / "mnist"
    willow("run", folder / "model.onnx", "--input", folder / "test_data_set_0" / "input_0.pb", "--save", "out")
    expected = stored_tensors(folder, "output")
    assert disagreement({name: np.load(f"out/{name}.npy") for name in expected}, expected) is None


class TestInputs:
    @pytest.mark.parametrize(
        "inputs",
        [("b=b.npy", "a=a.npy"), ("a.npy", "b.npy"), ("b.pb", "a.pb"), ("b.npy", "a.pb"), ("b.npy", "a=a.npy")],
    )
    def test_go_by_name_then_by_position(self, willow, inputs):
        willow("run", "model.onnx", "--input", inputs[0], "--input", inputs[1], "--save", "out")
        assert_array_equal(np.load("out/negated.npy"), B - A, strict=True)

    @pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
    def test_come_from_an_archive(self, willow, save):
        save("named.npz", b=B, a=A)
        save("ordered.npz", A, B)
        save("wrong.npz", a=A, bb=B)
        for name in ("named", "ordered"):
            willow("run", "model.onnx", "-i", f"{name}.npz", "--save", name)
            assert_array_equal(np.load(f"{name}/negated.npy"), B - A)
        assert "'bb' (did you mean 'b'?)" in willow("run", "model.onnx", "-i", "wrong.npz", status=1)

    def test_a_damaged_archive_is_an_error(self, willow, tmp_path):
        np.savez("all.npz", a=A, b=B)
        content = (tmp_path / "all.npz").read_bytes()
        for damaged, cause in ((content[:200], "not a sound .npz"), (content.replace(A.tobytes(), B.tobytes()), "CRC")):
            (tmp_path / "all.npz").write_bytes(damaged)
            assert cause in willow("run", "model.onnx", "-i", "all.npz", status=1)

    def test_a_folder_gives_a_run_for_each_file(self, willow, tmp_path):
        (tmp_path / "many").mkdir()
        for factor in (1, 2):
            np.save(f"many/{factor}.npy", factor * A)
        willow("run", "model.onnx", "-i", "many", "-i", "b.npy", "-o", "gap", "--save", "out")
        assert_array_equal(np.load("out/2.npy"), 2 * A - B)
        assert "would replace" in willow("run", "model.onnx", "-i", "many", "--save", "many", status=2)

    def test_a_given_name_overrides_the_files_own(self, willow):
        willow("run", "model.onnx", "-i", "a=b.pb", "-i", "b=a.pb", "--save", "out")
        assert_array_equal(np.load("out/negated.npy"), A - B)

    def test_a_path_may_hold_spaces_and_equals_signs(self, willow):
        np.save("lr=1 a.npy", A)
        onnx.save(small_models.difference(), "my model.onnx")
        willow("run", "my model.onnx", "-i", "lr=1 a.npy", "-i", "b=lr=1 a.npy", "--save", "my results")
        assert_array_equal(np.load("my results/negated.npy"), np.zeros_like(A))

    def test_random_ones_follow_the_seed(self, willow):
        for folder, seed in (("first", "1"), ("again", "1"), ("other", "2")):
            willow("run", "model.onnx", "--shape", "a=50x3", "--shape", "b=50,3", "--seed", seed, "--save", folder)
        first, again, other = (np.load(f"{folder}/negated.npy") for folder in ("first", "again", "other"))
        assert first.shape == (50, 3)
        assert len(np.unique(first)) > 100
        assert_array_equal(first, again)
        assert not np.array_equal(first, other)

    def test_random_ones_share_sizes_with_given_ones(self, willow):
        np.save("long.npy", sample("float32", (9, 3)))
        assert "Input 'b': float32[9,3], random" in willow("run", "model.onnx", "--input", "long.npy", logs=True)

    def test_random_integers_are_valid_indices(self, willow):
        onnx.save(small_models.lookup(), "lookup.onnx")
        willow("run", "lookup.onnx", "--shape", "indices=100", "--save", "out")
        assert set(np.load("out/values.npy")) == {10, 20}


class TestOutputs:
    def test_are_summarised(self, willow):
        onnx.save(small_models.identity("float32", 1), "identity.onnx")
        np.save("x.npy", np.array([1, -2.5, np.nan, 3, 4, 5, 6, 7, 30, 0.5], np.float32))
        assert willow("run", "identity.onnx", "--input", "x.npy").splitlines()[-3:] == [
            "Output 'y': float32[10]",
            "  [1, -2.5, nan, 3, 4, 5, 6, 7, ...]",
            "  min -2.5, max 30 (element 8), mean 6, 1 NaN",
        ]

    def test_may_be_any_tensor(self, willow, tmp_path):
        willow("run", "model.onnx", "-i", "a.npy", "-i", "b.npy", "--output", "gap", "--save", "new/folder")
        assert [path.name for path in (tmp_path / "new" / "folder").iterdir()] == ["gap.npy"]
        assert_array_equal(np.load("new/folder/gap.npy"), A - B)

    def test_get_safe_and_distinct_file_names(self, willow, tmp_path):
        model = small_models.difference()
        for node, output, name in zip(model.graph.node[1:], model.graph.output, ["../up:0", "../up/0"], strict=True):
            node.output[0] = output.name = name
        onnx.save(model, "model.onnx")
        willow("run", "model.onnx", "-i", "a.npy", "-i", "b.npy", "--save", "out")
        assert {path.name for path in (tmp_path / "out").iterdir()} == {"_._up_0.npy", "_._up_0-2.npy"}
        assert_array_equal(np.load("out/_._up_0-2.npy"), B - A)

    def test_of_a_type_that_numpy_lacks_are_saved_as_tensor_protos(self, willow):
        array = sample("bfloat16", (2, 3))
        onnx.save(small_models.identity(array.dtype, 2), "identity.onnx")
        onnx.save_tensor(onnx.numpy_helper.from_array(array), "x.pb")
        willow("run", "identity.onnx", "--input", "x.pb", "--save", "out")
        saved = onnx.load_tensor("out/y.pb")
        assert saved.name == "y"
        assert_array_equal(onnx.numpy_helper.to_array(saved), array, strict=True)


def test_options_reach_the_engine(willow):
    assert "on reference" in willow("run", "model.onnx", "--device", "reference", logs=True)
    options = ["--threads", "1", "--instruction-set", "baseline", "--precision", "half", "--cache-dir", "cache"]
    assert "on cpu (baseline, 1 thread): compiled" in willow("run", "model.onnx", *options, logs=True)
    assert "read from the cache" in willow("run", "model.onnx", *options, logs=True)


class TestTileAccelerator:
    def test_a_run_prints_the_figures_of_its_report(self, willow, tmp_path):
        arguments = ("model.onnx", "--device", "ipu2", "-i", "a.npy", "-i", "b.npy", "--report", "report.json")
        printed = willow("run", *arguments, "--save", "out")
        assert_array_equal(np.load("out/negated.npy"), B - A)
        report = json.loads((tmp_path / "report.json").read_text())
        assert f"Cycles: {report['cycles']}, which is {report['seconds']:.4g} seconds" in printed
        for phase, cycles in report["phases"].items():
            assert re.search(f"{phase} +{cycles} ", printed)
        assert f"with {report['tiles']['peak_bytes']} of 638976 bytes" in printed

        estimated = willow("run", *arguments, "--offline")
        assert "Output" not in estimated
        assert "'a': float32[2,3]" in willow("run", *arguments, "--offline", logs=True)
        assert json.loads((tmp_path / "report.json").read_text())["layers"] == report["layers"]
        assert f"Cycles: {report['cycles']}," in estimated

    def test_options_are_exported_offline_and_then_run(self, willow, tmp_path):
        onnx.save(small_models.convolutions(), "model.onnx")
        (tmp_path / "mine.json").write_text('{"base": "ipu2", "name": "mine", "tiles": 4}')
        model = ("model.onnx", "--shape", "x=1x16x8x8", "--device", "mine.json:4", "--pipelining", "--replicas", "2")
        assert "Cycles" in willow("compile", *model, "--stream-weights", "--offline", "-o", "model.willow")
        printed = willow("run", "model.willow", "--report", "report.json")
        assert "on mine (as described): loaded" in willow("run", "model.willow", logs=True)
        assert "Pipelined" in printed
        report = json.loads((tmp_path / "report.json").read_text())
        assert (report["compiles"], report["replicas"], report["host"]["load_bytes"]) == (0, 2, 0)
        assert "--replicas was settled" in willow("run", "model.willow", "--replicas", "1", status=2)
        willow("run", *model, "--sharding", "off", "--report", "report.json")
        assert json.loads((tmp_path / "report.json").read_text())["chip_cycles"][1] == 0


class TestNpy:
    @pytest.fixture
    def assert_round_trip(self, willow, tmp_path):
        def check(array, version=None):
            native = array.astype(array.dtype.name)
            onnx.save(small_models.identity(native.dtype, array.ndim), "identity.onnx")
            (tmp_path / "x.npy").write_bytes(npy_bytes(array, version))
            willow("run", "identity.onnx", "--input", "x.npy", "--save", "out")
            assert_array_equal(np.load("out/y.npy"), native, strict=True)

        return check

    @pytest.mark.parametrize("dtype", [*DTYPES, ">f2", ">f4", ">f8", ">i8"])
    @pytest.mark.parametrize("order", "CF")
    def test_types_and_orders(self, assert_round_trip, dtype, order):
        assert_round_trip(np.asarray(sample(dtype, (2, 3, 5)), order=order))

    @pytest.mark.parametrize("shape", [(), (1,), (4,), (0, 3), (1, 2, 1, 2, 1, 2)])
    def test_shapes(self, assert_round_trip, shape):
        assert_round_trip(sample("float32", shape))

    @pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
    def test_versions(self, assert_round_trip, version):
        assert_round_trip(A, version)

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            (b"", "not a .npy file"),
            (npy_bytes(A)[:7], "cut short"),
            (npy_bytes(A)[:40], "cut short"),
            (npy_bytes(A)[:-1], "cut short"),
            (npy_bytes(A).replace(b"NUMPY\1", b"NUMPY\4"), "version 4"),
            (npy_bytes(A).replace(b"(2, 3)", b"(-2,3)"), "negative"),
            (npy_bytes(A).replace(b"(2, 3)", b"(2; 3)"), "damaged"),
            (npy_bytes(A).replace(b"(2, 3), }" + b" " * 14, b"(2, 300000000000000), }"), "cut short"),
            (npy_bytes(np.array(["text"]))[:-1], "cut short"),
            (npy_bytes(np.array([None])), "|O"),
            (npy_bytes(np.zeros(2, "f4,i4")), "records"),
        ],
        ids=lambda value: value if isinstance(value, str) else "",
    )
    def test_bad_files(self, willow, tmp_path, content, message):
        (tmp_path / "bad.npy").write_bytes(content)
        complaint = willow("run", "model.onnx", "--input", "bad.npy", status=1)
        assert complaint.startswith("willow: bad.npy: ")
        assert message in complaint


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.onnx", "absent.onnx"),
        ("a.npy", "a.npy"),
        ("model.onnx --input absent.npy", "absent.npy"),
        ("model.onnx --input model.onnx", "model.onnx: this is not a picture"),
        ("model.onnx --input c=a.npy", "'c'"),
        ("model.onnx --input a=a.npy --input a.pb", "given twice"),
        ("model.onnx --input a.npy --input b.npy --input a.npy", "no input is left"),
        ("model.onnx --shape a=2x4", "'a'"),
        ("model.onnx --output absent", "absent"),
        ("model.onnx --device abacus", "abacus"),
        ("model.onnx --output negatd", "did you mean 'negated'?"),
        ("model.onnx --device refrence", "did you mean 'reference'?"),
        ("model.onnx --save model.onnx/results", "cannot make the folder"),
        ("model.onnx --report a.npy/report.json", "a.npy: cannot make"),
        ("model.onnx --offline", "tile accelerator"),
        ("model.onnx --device absent.json", "absent.json"),
    ],
)
def test_a_failure_names_its_cause(willow, arguments, message):
    assert message in willow("run", *arguments.split(), status=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "no command"),
        ("walk", "'walk'"),
        ("profil", "did you mean 'profile'?"),
        ("run model.onnx --lables x", "did you mean '--labels'?"),
        ("run model.onnx --threads 1 --threads 2", "given twice"),
        ("run model.onnx --range 1", "two numbers"),
        ("run model.onnx --fill 300", "'300'"),
        ("run model.onnx --save-as png", "needs --save"),
        ("optimize model.onnx", "-o FILE"),
        ("optimize model.onnx -o model.onnx", "would replace"),
        ("profile model.onnx --html model.onnx", "would replace"),
        ("run", "no model"),
        ("run model.onnx a.npy", "--input"),
        ("run model.onnx --speed", "--speed"),
        ("run model.onnx --threads many", "many"),
        *((f"run model.onnx --shape {shape}", f"'{shape}'") for shape in ("2x3", "a=2x", "a=x3", "a=-1x3", "a=2*3")),
        ("run model.onnx --sharding sideways", "'sideways'"),
        ("run model.onnx --offline --save out", "no outputs"),
        ("run model.onnx --report model.onnx", "would replace"),
        ("compile model.onnx", "-o FILE"),
        ("compile model.onnx model.willow", "-o before"),
        ("cache", "list or clear"),
        ("cache empty --cache-dir .", "list or clear"),
        ("cache clear", "WILLOW_CACHE_DIR"),
        ("quickstart now", "no arguments"),
    ],
)
def test_a_bad_command_line_points_to_the_help(willow, arguments, message):
    complaint = willow(*arguments.split(), status=2)
    assert message in complaint
    assert "--help" in complaint
