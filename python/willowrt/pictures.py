"""Pictures as a model's inputs and outputs, and the labels of its classes.

A picture is an array of uint8: [height, width, channels], with 1, 3 or 4 channels, or [height, width] for grey. In NV12
and I420 it is [height * 3 / 2, width]. One more axis in front makes a batch.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

import numpy as np

from willowrt import _core
from willowrt._arguments import Path, checked_path, listed, member
from willowrt._core import Error

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    Picture = NDArray[np.uint8]

PixelFormat = Literal["rgb", "bgr", "nv12", "i420"]


@dataclass(frozen=True, kw_only=True)
class PictureOutput:
    """How a model's tensor holds a picture: as (level in `range` − `mean`) / `deviation`."""

    #: What the levels 0 and 255 are. The default is (0, 1) for floats, and (0, 255) for integers.
    range: tuple[float, float] | None = None
    #: One number, or one for each of the model's channels.
    mean: float | Sequence[float] = 0
    deviation: float | Sequence[float] = 1
    #: "auto" is NHWC if the last size is 1 or 3 and that after the batch is not.
    layout: Literal["auto", "nchw", "nhwc"] = "auto"
    #: Whether the model has blue first.
    bgr: bool = False

    def _declaration(self) -> object:
        mean, deviation = (np.ravel(numbers).tolist() for numbers in (self.mean, self.deviation))
        return _core.PictureCoding(
            member(_core.PictureLayout, "layout", self.layout), self.bgr, self.range, mean, deviation
        )


@dataclass(frozen=True, kw_only=True)
class PictureInput(PictureOutput):
    """An input that is fed pictures of any size. They are scaled bilinearly, with no antialiasing, to 8 bits."""

    #: "crop" keeps the middle. "letterbox" keeps it all, between bars of the level `fill`.
    fit: Literal["stretch", "crop", "letterbox"] = "stretch"
    fill: int = 0
    #: For sizes that the model leaves open. With one, the other follows the picture, and with neither it is unscaled.
    width: int | None = None
    height: int | None = None
    #: What the arrays that are fed hold.
    pixels: PixelFormat = "rgb"

    def _declaration(self) -> object:
        coding = cast(_core.PictureCoding, super()._declaration())
        pixels, fit = member(_core.PixelFormat, "pixels", self.pixels), member(_core.Fit, "fit", self.fit)
        return _core.PictureInput(coding, pixels, fit, self.width or 0, self.height or 0, self.fill)


def declarations(kind: type[PictureOutput], pictures: Mapping[str, PictureOutput] | Iterable[str]) -> dict[str, object]:
    """For the library's options."""
    try:
        named = pictures if isinstance(pictures, Mapping) else dict.fromkeys(listed(pictures), kind())
        if all(type(picture) is kind and isinstance(name, str) for name, picture in named.items()):
            return {name: picture._declaration() for name, picture in named.items()}
    except (TypeError, ValueError):
        pass
    raise Error(
        f"pictures are declared by names, each with a {kind.__name__} of sound numbers, but not by {pictures!r}"
    )


def with_files_read(feed: Mapping[str, Any], options: _core.CompileOptions) -> dict[str, Any]:
    """A copy of a feed, with pixels in place of the files that its picture inputs are given."""
    arrays = dict(feed)
    for name, picture in options.picture_inputs.items():
        if not isinstance(file := arrays.get(name), str | os.PathLike | bytes):
            continue
        if picture.pixels.name not in ("rgb", "bgr"):
            raise Error(f"the input {name!r} takes pixels in {picture.pixels.name}, and not a file")
        arrays[name] = read_picture(file, options.threads)[..., :: -1 if picture.pixels.name == "bgr" else 1]
    return arrays


def read_picture(file: Path | bytes, threads: int = 0) -> Picture:
    """Reads JPEG, PNG, WebP, BMP or PNM, from a path or from its content, as [height, width, 3] in RGB.

    JPEG and PNG are turned upright as their EXIF says. Transparency, gamma and colour profiles are ignored. A
    progressive JPEG is decoded by `threads` threads, or with 0 by as many as the process has cores.
    """
    return cast(
        "Picture",
        _core.decode_picture(file, threads)
        if isinstance(file, bytes)
        else _core.read_picture(checked_path(file), threads),
    )


def write_picture(path: Path, picture: ArrayLike, quality: int = 95) -> None:
    """Writes one picture, in RGB or grey, as the PNG or JPEG that the extension names. `quality` is JPEG's."""
    _core.write_picture(checked_path(path), picture, quality)


def picture_of(memory: Any, format: PixelFormat, width: int, height: int, stride: int | None = None) -> Picture:
    """The pixels in a buffer, whose rows are `stride` bytes apart. It shares the memory, unless the rows have gaps."""
    levels = np.frombuffer(memory, np.uint8)
    picture = cast(
        "Picture", _core.picture_of(levels, member(_core.PixelFormat, "format", format), width, height, stride)
    )
    if np.may_share_memory(picture, levels) and not levels.flags.writeable:
        picture.flags.writeable = False
    return picture


class RankedClass(NamedTuple):
    label: str
    #: The score itself, if all lie from 0 to 1. Otherwise their softmax.
    probability: float
    number: int


def read_labels(path: Path) -> list[str]:
    """One for each line of a file in UTF-8, without a byte-order mark, space around it, or blank lines at the end."""
    return list(_core.read_labels(checked_path(path)))


def top_classes(scores: ArrayLike, labels: Sequence[str], count: int = 5) -> list[list[RankedClass]]:
    """The best `count` classes for each item of the batch, best first. There must be a label for each class."""
    return [
        [RankedClass(labels[each.index], each.probability, each.index) for each in item]
        for item in _core.top_classes(scores, len(labels), count)
    ]
