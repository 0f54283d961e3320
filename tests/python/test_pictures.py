"""Pictures as inputs and outputs, against NumPy."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from text_models import model_of

import willowrt as willow
from willowrt import PictureInput, PictureOutput

#: Float32 may round the other way this close to a tie.
NEAR_TIE = 1e-3


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def blended(picture, height, width):
    """Bilinear, with half-pixel centres, and not yet rounded."""
    for axis, count in enumerate((height, width)):
        size = picture.shape[axis]
        places = (np.arange(count) + 0.5) * size / count - 0.5
        picture = np.apply_along_axis(lambda row, x=places: np.interp(x, np.arange(len(row)), row), axis, picture)
    return picture


def assert_rounds(levels, exact):
    assert_array_equal(levels, np.round(levels))
    assert_allclose(levels, exact, rtol=0, atol=0.5 + NEAR_TIE)


def taking(shape, kind="float", device="cpu", instruction_set=None, **picture):
    """An engine that returns what the model is given."""
    model = model_of(f"g ({kind}[{shape}] x) => ({kind}[] y) {{ y = Identity(x) }}")
    return willow.compile(model, device, picture_inputs={"x": PictureInput(**picture)}, instruction_set=instruction_set)


def levels_of(fed, shape="1,12,20,3", **picture):
    return taking(shape, range=(0, 255), **picture).run({"x": fed})["y"][0]


@pytest.mark.parametrize(
    "way", [*({"instruction_set": name} for name in willow.instruction_sets()), {"device": "reference"}]
)
def test_any_size_is_stretched_by_one_executable(way):
    engine = taking("1,3,17,35", range=(0, 255), **way)
    for size in [(17, 35), (1, 1), (5, 90), (200, 3), (333, 401)]:
        picture = noise(*size, 3)
        assert_rounds(engine.run({"x": picture})["y"][0].transpose(1, 2, 0), blended(picture, 17, 35))
    assert engine.report()["compiles"] == 1
    assert engine.report()["reference_ops"] == [] or way == {"device": "reference"}


@pytest.mark.parametrize("pixels", ["rgb", "nv12", "i420"])
def test_pixels_are_read_where_they_lie(pixels):
    engine = taking("1,3,8,8", pixels=pixels, fit="crop")
    engine.run({"x": noise(600, 800, 3) if pixels == "rgb" else noise(900, 800)})
    assert engine.report()["memory"]["arena_bytes"] < 100_000


def test_tiles_need_no_program_for_each_size():
    engine = taking("1,8,8,3", device="ipu2", fit="crop", range=(0, 255))
    for width in (16, 30):
        picture = noise(16, width, 3)
        assert_rounds(engine.run({"x": picture})["y"][0], blended(picture[:, width // 2 - 8 : width // 2 + 8], 8, 8))
    assert engine.report()["compiles"] == 1


def test_a_crop_keeps_the_middle():
    wide, tall = noise(30, 90, 3), noise(100, 40, 3)
    assert_rounds(levels_of(wide, fit="crop"), blended(wide[:, 20:70], 12, 20))
    assert_rounds(levels_of(tall, fit="crop"), blended(tall[38:62], 12, 20))


def test_a_letterbox_keeps_it_all():
    engine = taking("1,12,20,3", range=(0, 255), fit="letterbox", fill=114)
    for size, inner, bars in [((30, 120), (5, 20), [(3, 4), (0, 0)]), ((48, 28), (12, 7), [(0, 0), (6, 7)])]:
        picture = noise(*size, 3)
        expected = np.pad(blended(picture, *inner), [*bars, (0, 0)], constant_values=114)
        assert_rounds(engine.run({"x": picture})["y"][0], expected)
    assert engine.report()["compiles"] == 1


def test_open_sizes_follow_the_picture():
    picture = noise(30, 50, 3)
    assert_array_equal(levels_of(picture, "n,h,w,3"), picture)
    assert_rounds(levels_of(picture, "n,12,w,3"), blended(picture, 12, 20))
    assert_rounds(levels_of(picture, "n,h,w,3", width=7, height=9), blended(picture, 9, 7))


def test_range_mean_deviation_and_order():
    picture, mean, deviation = noise(2, 6, 5, 3), [0.1, 0.2, 0.3], [2, 3, 4]
    expected = (picture[..., ::-1] / 127.5 - 1 - mean) / deviation
    engine = taking("n,3,6,5", range=(-1, 1), mean=mean, deviation=deviation, bgr=True)
    assert_allclose(engine.run({"x": picture})["y"], expected.transpose(0, 3, 1, 2), atol=1e-6)
    assert_allclose(taking("6,5,3").run({"x": picture[0]})["y"], picture[0] / 255, atol=1e-6)
    assert_array_equal(taking("2,6,5,3", "uint8").run({"x": picture})["y"], picture, strict=True)
    assert_array_equal(taking("2,6,5,3", "int8", range=(-128, 127)).run({"x": picture})["y"], picture.astype(int) - 128)


def test_channels_are_converted():
    picture = noise(12, 20, 4)
    rgb, grey = picture[..., :3], picture[..., 0]
    assert_array_equal(levels_of(picture), rgb)
    assert_array_equal(levels_of(grey), np.dstack([grey] * 3))
    assert_array_equal(levels_of(picture, pixels="bgr"), rgb[..., ::-1])
    assert_array_equal(levels_of(rgb, pixels="bgr", bgr=True), rgb)
    assert_rounds(levels_of(rgb, "1,1,12,20")[0], rgb @ [0.299, 0.587, 0.114])
    assert_rounds(levels_of(rgb, "1,1,12,20", pixels="bgr", bgr=True)[0], rgb @ [0.114, 0.587, 0.299])


@pytest.mark.parametrize("stride", [48, 64])
@pytest.mark.parametrize("pixels", ["nv12", "i420"])
def test_yuv(pixels, stride):
    y, colours = noise(24, 48), noise(12, 24, 2)
    planes = [y, colours.reshape(12, 48)] if pixels == "nv12" else [y, colours[..., 0], colours[..., 1]]
    memory = b"".join(np.pad(plane, [(0, 0), (0, plane.shape[1] * (stride - 48) // 48)]).tobytes() for plane in planes)
    got = levels_of(willow.picture_of(memory, pixels, 48, 24, stride), pixels=pixels, fit="crop")
    luma, (u, v) = np.round(blended(y[:, 4:44], 12, 20)) - 16, colours[:, 2:22].transpose(2, 0, 1) - 128.0
    # BT.601's usual coefficients, to three decimals.
    expected = np.dstack([1.164 * luma + 1.596 * v, 1.164 * luma - 0.392 * u - 0.813 * v, 1.164 * luma + 2.017 * u])
    assert_allclose(got, expected.clip(0, 255), atol=0.7)


def test_rows_with_gaps():
    frame = noise(12, 70)
    assert_array_equal(willow.picture_of(frame.ravel()[:-10], "rgb", 20, 12, 70), frame[:, :60].reshape(12, 20, 3))
    assert np.shares_memory(willow.picture_of(frame, "bgr", 20, 12), frame)
    with pytest.raises(willow.Error, match="takes 900 bytes, but there are 840"):
        willow.picture_of(frame, "rgb", 20, 13, 70)


def test_an_output_is_clamped_and_rounded():
    model = model_of("g (float[n,3,h,w] x) => (float[] y) { y = Identity(x) }")
    x = np.random.default_rng(0).uniform(-2, 2, (2, 3, 5, 7)).astype(np.float32)
    engine = willow.compile(model, picture_outputs={"y": PictureOutput(range=(-1, 1), bgr=True, mean=0.25)})
    assert engine.outputs == [("y", np.uint8, (None, None, None, 3))]
    assert_rounds(engine.run({"x": x})["y"], ((x + 1.25) * 127.5).clip(0, 255).transpose(0, 2, 3, 1)[..., ::-1])


def test_declarations_are_in_the_cache_key_and_in_exports(tmp_path):
    model, picture = model_of("g (float[1,4,4,3] x) => (float[] y) { y = Neg(x) }"), noise(4, 4, 3)
    willow.write_picture(tmp_path / "in.png", picture)
    for high, cache in ((1, "miss"), (2, "miss"), (2, "hit")):
        pictures = {"x": PictureInput(range=(0, high), pixels="bgr")}
        engine = willow.compile(model, picture_inputs=pictures, cache_dir=tmp_path / "cache")
        assert engine.report()["cache"] == cache
        engine.save(tmp_path / "model.willow")
        again = willow.load(tmp_path / "model.willow", instruction_set="baseline")
        assert_allclose(again.run({"x": tmp_path / "in.png"})["y"][0], -picture.astype(float) * high / 255, atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "picture", "fed", "cause"),
    [
        ("1,10", {}, None, "three or four axes"),
        ("1,5,8,8", {}, None, "1 or 3 channels, but the model takes 5"),
        ("1,3,8,8", {"width": 9}, None, "width of 8, not 9"),
        ("1,3,8,8", {"mean": [1, 2]}, noise(8, 8, 3), "mean has 2 numbers"),
        ("1,3,8,8", {"deviation": 0}, noise(8, 8, 3), "deviation not 0"),
        ("1,3,8,8", {"fit": "squash"}, None, "`fit` must be"),
        ("1,3,8,8", {}, noise(2, 8, 8, 3), "batch of 1"),
        ("1,3,8,8", {}, noise(3, 8, 8), r"uint8\[3,8,8\]"),
        ("1,3,8,8", {}, noise(0, 8, 3), "no pixels"),
        ("1,3,8,8", {}, np.ones((8, 8, 3), np.float32), "must be uint8"),
        ("1,3,8,8", {"pixels": "nv12"}, noise(12, 7), "even sizes"),
    ],
)
def test_a_mistake_is_named(shape, picture, fed, cause):
    with pytest.raises(willow.Error, match=cause):
        taking(shape, **picture).run({"x": fed})


class TestCommand:
    @pytest.fixture
    def tiger(self, models):
        return models / "pictures" / "tiger.jpg"

    @pytest.fixture
    def classify(self, models):
        return (
            "run",
            models / "shufflenet-v2" / "model.onnx",
            "--labels",
            models / "pictures" / "imagenet_classes.txt",
        )

    @pytest.mark.parametrize("options", ["", "--precision half", "--device ipu2"])
    def test_names_the_tiger(self, command, classify, tiger, options):
        assert command(*classify, "--input", tiger, *options.split()).startswith("tiger  ")

    @pytest.mark.parametrize("precision", ["full", "half"])
    @pytest.mark.parametrize("name", ["candy.png", "candy.jpg"])
    def test_paints_the_tiger(self, command, models, tiger, tmp_path, precision, name):
        options = ("--output-range", "0,255", "--precision", precision, "--save", tmp_path / name)
        command("run", models / "candy-8" / "model.onnx", "--input", tiger, *options)
        gap = (np.asarray(Image.open(tmp_path / name), float) - Image.open(tiger.with_name("candy-8-tiger.jpg"))) / 255
        assert (gap.mean(2) ** 2).mean() < 1e-3
        assert (gap**2).mean() < 2e-3

    def test_a_folder_goes_on_past_a_damaged_file(self, command, classify, tiger, tmp_path, build_folder):
        shutil.copyfile(tiger, tmp_path / "b.JPG")
        Image.open(tiger).resize((500, 333)).save(tmp_path / "c.png")
        for name in ("a.jpg", "._b.JPG", "notes.txt"):
            (tmp_path / name).write_bytes(tiger.read_bytes()[:5000])
        screen, terminal = os.openpty()
        arguments = [build_folder / "bin" / "willow", *classify, "--input", tmp_path, "--top", "1"]
        result = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=terminal, text=True)
        os.close(terminal)
        with os.fdopen(screen, "rb", buffering=0) as stream:
            shown = stream.read(4096).decode()
        assert [line.split()[0] for line in result.stdout.splitlines()] == [
            f"{tmp_path}/b.JPG:",
            "tiger",
            f"{tmp_path}/c.png:",
            "tiger",
        ]
        assert result.returncode == 1
        for part in ("a.jpg: the JPEG picture is damaged", "] 2 of 3", "1 of the 3 files failed"):
            assert part in shown

    def test_an_export_keeps_its_pictures(self, command, models, tiger, tmp_path):
        model, export = models / "candy-8" / "model.onnx", tmp_path / "candy.willow"
        command("compile", model, "-o", export)
        assert "--picture" in command("run", export, "-i", tiger, status=1)
        command(
            "compile", model, "-o", export, "--picture", "input1", "--picture-output", "output1", "--output-range=0,255"
        )
        command("run", export, "-i", tiger, "--save", tmp_path / "exported")
        command("run", model, "-i", tiger, "--output-range=0,255", "--save", tmp_path / "direct", "--save-as", "png")
        assert (tmp_path / "exported" / "output1.png").read_bytes() == (
            tmp_path / "direct" / "output1.png"
        ).read_bytes()

    def test_never_replaces_its_input(self, command, models, tiger, tmp_path):
        copy = shutil.copyfile(tiger, tmp_path / "tiger.jpg")
        assert "would replace" in command(
            "run", models / "candy-8" / "model.onnx", "-i", copy, "--save", copy, status=2
        )
