"""ImageDecoder, against Pillow."""

import io

import numpy as np
import pytest
from onnx_cases import one_node
from PIL import Image

import willowrt as willow

PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (21, 13, 3), np.uint8))
KINDS = [
    *(("JPEG", mode, {}) for mode in ["RGB", "L"]),
    ("JPEG", "RGB", {"progressive": True, "subsampling": 0}),
    *(("PNG", mode, {}) for mode in ["RGB", "RGBA", "L", "P", "1"]),
    *(("BMP", mode, {}) for mode in ["RGB", "RGBA", "L", "P", "1"]),
    *(("PPM", mode, {}) for mode in ["RGB", "L", "1"]),
    ("WEBP", "RGB", {}),
    ("WEBP", "RGBA", {"lossless": True}),
]


def encoded(kind, mode="RGB", options=None):
    file = io.BytesIO()
    PICTURE.convert(mode).save(file, kind, **options or {})
    return file.getvalue()


def decoder(pixel_format="RGB"):
    model = one_node("ImageDecoder", 21, np.zeros(1, np.uint8), open_sizes=True, pixel_format=pixel_format)
    engine = willow.compile(model)
    return lambda file: engine.run({"x": np.frombuffer(file, np.uint8)})["y0"]


def by_pillow(file, mode="RGB"):
    return np.atleast_3d(Image.open(io.BytesIO(file)).convert("RGB").convert(mode))


@pytest.mark.parametrize(("kind", "mode", "options"), KINDS, ids=str)
def test_decodes(kind, mode, options):
    file = encoded(kind, mode, options)
    np.testing.assert_array_equal(decoder()(file), by_pillow(file))
    np.testing.assert_array_equal(decoder("BGR")(file), by_pillow(file)[..., ::-1])
    np.testing.assert_array_equal(decoder("Grayscale")(file), by_pillow(file, "L"))


@pytest.mark.parametrize("file", [b"P1\n3 2\n010\n1 1 0", b"P2 2 1 # note\n15\n3 15", b"P3 1 1 255 1 20 255"])
def test_decodes_pictures_in_decimal(file):
    np.testing.assert_array_equal(decoder()(file), by_pillow(file))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "PPM", "WEBP"])
def test_a_file_that_is_cut_short_gives_no_pixels(kind):
    decode, file = decoder(), encoded(kind)
    for length in range(0, len(file) - 20, 7):
        assert decode(file[:length]).shape == (0, 0, 3)


@pytest.mark.parametrize(
    ("file", "cause"),
    [(encoded("TIFF"), "TIFF"), (b"\xff\x4f\xff\x51", "JPEG 2000")],
    ids=["TIFF", "JPEG 2000"],
)
def test_refuses(file, cause):
    with pytest.raises(willow.Error, match=f"'subject'.*{cause}.* not supported"):
        decoder()(file)
