"""Reading and writing pictures' files, with Pillow as the other side."""

import io
import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import willowrt as willow

PIXELS = np.random.default_rng(0).integers(0, 256, (75, 131, 3), np.uint8)


def encoded(kind, mode="RGB", **options):
    stream = io.BytesIO()
    Image.fromarray(PIXELS).convert(mode).save(stream, kind, **options)
    return stream.getvalue()


def by_pillow(content):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB"))


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *(("JPEG", mode, {"progressive": flag}) for mode in ("RGB", "L", "CMYK") for flag in (False, True)),
        *(("PNG", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        ("PNG", "P", {"transparency": 3}),
    ],
)
def test_reads_what_pillow_does(kind, mode, options):
    content = encoded(kind, mode, **options)
    assert_array_equal(willow.read_picture(content), by_pillow(content), strict=True)


def large_progressive(mode="RGB", **options):
    stream = io.BytesIO()
    Image.fromarray(np.tile(PIXELS, (4, 3, 1))).convert(mode).save(stream, "JPEG", progressive=True, **options)
    return stream.getvalue()


@pytest.mark.parametrize("threads", [2, 5])
@pytest.mark.parametrize(
    "options",
    [{}, {"mode": "L"}, {"subsampling": 0}, {"subsampling": 1, "restart_marker_blocks": 7}, {"keep_rgb": True}],
)
def test_threads_share_the_scans(options, threads):
    content = large_progressive(**options)
    assert_array_equal(willow.read_picture(content, threads), by_pillow(content))


def test_threads_change_nothing_about_damage():
    def outcome(content, threads):
        try:
            return willow.read_picture(content, threads).tobytes()
        except willow.Error as error:
            return str(error)

    content, generator = large_progressive(), np.random.default_rng(0)
    headers = [at for at in range(len(content) - 20) if content[at] == 0xFF and content[at + 1] != 0]
    for at in [
        *generator.integers(len(content), size=20),
        *(generator.choice(headers, 150) + generator.integers(14, size=150)),
    ]:
        damaged = content[:at] + generator.bytes(1) + content[at + 1 :]
        assert outcome(damaged, 2) == outcome(damaged, 1), at


def test_sixteen_bits_round_to_eight():
    levels, stream = np.arange(2**16, dtype=np.uint16).reshape(256, 256), io.BytesIO()
    Image.fromarray(levels).save(stream, "PNG")
    assert_array_equal(willow.read_picture(stream.getvalue())[..., 1], np.round(levels / 257))


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def test_a_gamma_changes_no_level():
    plain = encoded("PNG")
    assert_array_equal(willow.read_picture(plain[:33] + chunk(b"gAMA", struct.pack(">I", 100000)) + plain[33:]), PIXELS)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_is_turned_upright(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(kind, exif=exif)
    assert_array_equal(willow.read_picture(content), by_pillow(content))


def test_stray_bytes_cost_nothing_but_do_not_hide_a_cut():
    clean = encoded("JPEG")
    padded = clean.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1) + b"trailer"
    assert_array_equal(willow.read_picture(padded), by_pillow(clean))
    with pytest.raises(willow.Error, match="cut short"):
        willow.read_picture(padded[:-500])


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_damage_is_named(kind, tmp_path):
    content = encoded(kind)
    for length in (20, 200, len(content) // 2):
        (tmp_path / "photo").write_bytes(content[:length])
        with pytest.raises(willow.Error, match=f"photo: the {kind} picture is damaged: .+"):
            willow.read_picture(tmp_path / "photo")


def test_a_bitmap_without_rows_is_damaged():
    with pytest.raises(willow.Error, match="the BMP picture is damaged"):
        willow.read_picture(encoded("BMP").replace(struct.pack("<ii", 131, 75), struct.pack("<ii", 131, 0), 1))


def test_an_absurd_size_is_refused():
    jpeg, png = encoded("JPEG"), encoded("PNG")
    header = chunk(b"IHDR", struct.pack(">II", 60000, 60000) + png[24:29])
    for content in (jpeg.replace(struct.pack(">HH", 75, 131), b"\xea\x60" * 2, 1), png[:8] + header + png[33:]):
        with pytest.raises(willow.Error, match="60000 by 60000 has more than"):
            willow.read_picture(content)


@pytest.mark.parametrize("picture", [PIXELS, PIXELS[None], PIXELS[..., 0], PIXELS[..., :1]], ids=np.shape)
def test_writes_what_pillow_reads(picture, tmp_path):
    willow.write_picture(tmp_path / "out.PNG", picture)
    willow.write_picture(tmp_path / "out.jpg", picture, quality=100)
    assert_array_equal(Image.open(tmp_path / "out.PNG"), picture.squeeze())
    assert np.abs(np.asarray(Image.open(tmp_path / "out.jpg"), int) - picture.squeeze()).mean() < 1


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.jpg"
    path.write_bytes(b"old")
    for picture, cause in ((PIXELS / 2, "float64"), (np.zeros((1, 70000), np.uint8), "cannot be written as JPEG")):
        with pytest.raises(willow.Error, match=cause):
            willow.write_picture(path, picture)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    "content", [b"a\nb c\n\xc3\xa9", b"\xef\xbb\xbfa\r\nb c\r\n\xc3\xa9\r\n\r\n", b"a \rb c\r\xc3\xa9\r"]
)
def test_labels_work_as_people_save_them(content, tmp_path):
    (tmp_path / "labels.txt").write_bytes(content)
    assert willow.read_labels(tmp_path / "labels.txt") == ["a", "b c", "é"]


def test_top_classes():
    logits = np.float32([[1, 3, 2], [5, 0, 5]])
    first, second = willow.top_classes(logits[..., None, None], "abc", 2)
    assert [each.label for each in first + second] == ["b", "c", "a", "c"]
    assert first[0].probability == pytest.approx(np.exp(3) / np.exp(logits[0]).sum())
    assert willow.top_classes([0.25, 0.75], "ab") == [[("b", 0.75, 1), ("a", 0.25, 0)]]
    with pytest.raises(willow.Error, match=r"6 labels, but the scores are float32\[2,3\]"):
        willow.top_classes(logits, "abcdef")
    with pytest.raises(willow.Error, match="4 labels"):
        willow.top_classes(np.zeros((4, 2, 2)), "abcd")
    assert willow.top_classes([1, np.inf], "ab") == [[("b", 1, 1), ("a", 0, 0)]]


def test_a_progressive_picture_without_its_last_scans_is_the_same_on_any_threads():
    content = large_progressive(quality=98)
    content = content[: content.rindex(b"\xff\xda")] + b"\xff\xd9"
    assert_array_equal(willow.read_picture(content, threads=2), willow.read_picture(content, threads=1))


def chunk_moved_to_the_end(png, name):
    start = png.index(name) - 4
    end = start + 12 + int.from_bytes(png[start : start + 4])
    return png[:start] + png[end:-12] + png[start:end] + png[-12:]


@pytest.mark.parametrize(
    ("kind", "edit"),
    [
        ("JPEG", lambda file: file[:2] + b"\xff\xe1\x00\x20http://ns.adobe.com/xap/1.0/\0 " + file[2:]),
        ("PNG", lambda file: chunk_moved_to_the_end(file, b"eXIf")),
        ("WEBP", bytes),
    ],
)
def test_exif_is_found_wherever_it_lies(kind, edit):
    exif = Image.Exif()
    exif[0x112] = 6
    content = encoded(kind, exif=exif, lossless=True)
    assert_array_equal(willow.read_picture(edit(content)), by_pillow(content), strict=True)


def test_plain_pnm_needs_no_last_newline():
    assert willow.read_picture(b"P2 1 1 65535 0").tolist() == [[[0, 0, 0]]]
