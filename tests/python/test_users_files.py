"""What Willow reads is never replaced or given away, and a file goes where its name says."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import small_models
from numpy.testing import assert_array_equal
from PIL import Image
from text_models import model_of, normal

import willowrt as willow

A, B = normal(2, 3), normal(2, 3) ** 2


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = model_of("g (float[2,3] x) => (float[] y) { y = MatMul(x, w) }", w=(3, 3))
    onnx.save(model, "model.onnx", save_as_external_data=True, location="lean.onnx.data", size_threshold=0)
    onnx.save(small_models.difference(), "two.onnx")
    Path("chip.json").write_text(json.dumps({"base": "ipu2", "tiles": 4}))
    np.save("a.npy", A)
    np.save("b.npy", B)


def mode_of(path):
    return Path(path).stat().st_mode & 0o777


@pytest.mark.parametrize(
    "arguments",
    [
        "compile model.onnx -o lean.onnx.data",
        "optimize model.onnx -o lean.onnx.data",
        "optimize model.onnx -o lean.onnx",
        "profile model.onnx --html lean.onnx.data",
        "run model.onnx --device chip.json --report chip.json",
        "compile model.onnx -o same --report ./same",
        "profile model.onnx --html same --trace same",
    ],
)
def test_a_command_spares_all_that_it_reads_and_writes(command, arguments):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "would replace" in (said := command(*arguments.split(), status=2)) or "two files" in said
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("name", ["model.onnx", "lean.onnx.data"])
def test_saving_an_engine_spares_its_model(name):
    with pytest.raises(willow.Error, match="would replace the model"):
        willow.compile("model.onnx").save(name)


def test_commands_make_missing_folders(command):
    command("optimize", "two.onnx", "-o", "one/lean.onnx")
    command("run", "one/lean.onnx", "--report", "other/report.json")
    assert json.loads(Path("other/report.json").read_text())["device"] == "cpu"


@pytest.mark.parametrize(("given", "entry"), [(0o600, 0o400), (0o640, 0o440), (0o644, 0o444)])
def test_copies_of_a_model_are_as_private_as_it_is(command, given, entry):
    os.umask(0o022)
    Path("two.onnx").chmod(given)
    willow.compile("two.onnx", cache_dir="cache").save("exported")
    command("optimize", "two.onnx", "-o", "lean")
    assert {mode_of(path) for path in Path("cache").iterdir()} == {entry}
    assert mode_of("exported") == mode_of("lean") == given


def test_a_replaced_file_keeps_its_mode_and_its_links():
    Path("exported").touch(0o600)
    Path("link").symlink_to("exported")
    willow.compile("two.onnx").save("link")
    assert (Path("link").is_symlink(), mode_of("exported")) == (True, 0o600)
    willow.load("exported")


def test_files_feed_the_inputs_of_their_names(command):
    Path("a.npy").rename("a.NPY")
    command("run", "two.onnx", "-i", "b.npy", "-i", "a.NPY", "-o", "negated", "--save", "result.npy")
    assert_array_equal(np.load("result.npy"), B - A)
    assert "holds one output of 2" in command("run", "two.onnx", "--save", "result.npy", status=2)


@pytest.mark.parametrize(("arrays", "message"), [({}, "holds no arrays"), ({"B": B}, "no input named 'B'")])
def test_an_archive_that_fits_no_input_is_refused(command, arrays, message):
    np.savez("feed.npz", **arrays)
    assert message in command("run", "two.onnx", "-i", "feed.npz", status=1)


def test_a_folders_run_accounts_for_every_picture(command):
    onnx.save(model_of("g (float[1,3,2,2] x) => (float[1,3,2,2] y) { y = Mul(x, k) }", k=np.float32(255)), "bright")
    Path("photos").mkdir()
    for name in ("a.png", "a.bmp", "b.png", "c.tiff"):
        Image.new("RGB", (2, 2), (9, 9, 9)).save(f"photos/{name}")
    said = command("run", "bright", "-i", "photos", "--save", "out", "--save-as", "png", status=1)
    assert "c.tiff: TIFF" in said
    assert said.count("--output-range") == 1
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.bmp.png", "a.png.png", "b.png"]


def test_a_pointer_of_git_lfs_is_named():
    with pytest.raises(willow.Error, match="git lfs pull"):
        willow.compile(b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")


def test_a_cache_under_a_tilde_is_in_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    willow.compile("two.onnx", cache_dir="~/cache")
    assert willow.list_cache(tmp_path / "home/cache")


@pytest.mark.parametrize(("level", "said"), [("DEBUG", "lowered for the CPU"), ("loud", "must be trace")])
def test_no_log_level_turns_the_log_off_by_accident(build_folder, level, said):
    arguments, environment = [build_folder / "bin/willow", "run", "two.onnx"], os.environ | {"WILLOW_LOG_LEVEL": level}
    assert said in subprocess.run(arguments, env=environment, capture_output=True, text=True).stderr
