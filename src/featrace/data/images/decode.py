"""An image file to upright RGB pixels."""

import hashlib
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import numpy as np
from PIL import Image

from featrace.arrays import Array, Pixels
from featrace.data.images.content import DamagedMember, Picture, Region, open_content
from featrace.data.images.depth import Scale, Span, span_of
from featrace.data.images.formats import Deep, Opened, Unreadable, open_picture
from featrace.data.images.formats.opened import TOO_LARGE
from featrace.data.images.headers import Header
from featrace.data.images.regions import box_in

_UPRIGHT = {
    "2": Image.Transpose.FLIP_LEFT_RIGHT,
    "3": Image.Transpose.ROTATE_180,
    "4": Image.Transpose.FLIP_TOP_BOTTOM,
    "5": Image.Transpose.TRANSPOSE,
    "6": Image.Transpose.ROTATE_270,
    "7": Image.Transpose.TRANSVERSE,
    "8": Image.Transpose.ROTATE_90,
}
# Images above this many pixels are decoded one at a time, whatever the number of threads.
_HUGE = 25_000_000
_one_huge_image = threading.Lock()
# Images above this many are halved as they are decoded, in strips, so that no step copies them.
_HALVED = 50_000_000
_STRIP_ROWS = 256
DAMAGED_MEMBER = "damaged in its archive"
_SAMPLED_SIDE = 64


class Decoded(NamedTuple):
    """`pixels` is (H, W, 3). An image deeper than 8 bits has only its `span` until it is scaled.

    whole, digest: on request, the image at its own size if that was decoded, and its file's hash.
    """

    pixels: Pixels | None
    fingerprint: int
    header: Header
    span: Span | None
    tags: Mapping[str, str] | None
    remark: str
    whole: Pixels | None = None
    digest: bytes = b""


def decode(
    pictures: Sequence[Picture], size: int | None, scales: Mapping[str, Scale], keep: bool = False
) -> list[Decoded | str]:
    """Each upright RGB image at `size`, or at its own size; or else the reason why not.

    `pictures` are one whole image, or regions of one file, which is decoded once for them all.
    """
    try:
        with open_content(pictures[0].content) as file:
            opened = open_picture(file, pictures[0])
            huge = opened.header.width * opened.header.height > _HUGE
            with _alone_and_quietly() if huge else nullcontext():
                regions = [picture.region for picture in pictures]
                found = _convert(opened, regions, size, scales, keep and not huge)
            if isinstance(first := found[0], Decoded) and first.whole is not None:
                file.seek(0)
                return [first._replace(digest=hashlib.sha256(file.read()).digest())]
            return found
    except Unreadable as error:
        reason = str(error)
    except DamagedMember:
        reason = DAMAGED_MEMBER
    except Image.DecompressionBombError:
        reason = TOO_LARGE
    except MemoryError:
        raise
    except Exception as error:
        # Decoders raise nearly every kind of exception on a damaged file.
        reason = getattr(error, "strerror", None) or f"damaged or cut short: {error}"
    return [reason] * len(pictures)


def shorter_side(picture: Picture) -> int | None:
    """From the header alone. None for a bad file, whose fault is reported when it is decoded."""
    try:
        with open_content(picture.content) as file:
            header = open_picture(file, picture).header
        if picture.region is None:
            return min(header.width, header.height)
        left, top, right, bottom = box_in(picture.region, header)
    except Exception:
        return None
    return min(right - left, bottom - top)


def commonest_colours_share(picture: Picture, count: int) -> float:
    """The share of an image's pixels that have one of its `count` commonest values."""
    try:
        with open_content(picture.content) as file:
            raster = open_picture(file, picture).load(None)
        values = raster.values if isinstance(raster, Deep) else np.asarray(raster)
    except Exception:
        return 0.0
    sample = values[:: 1 + len(values) // _SAMPLED_SIDE, :: 1 + values.shape[1] // _SAMPLED_SIDE]
    colours = sample.reshape(sample.shape[0] * sample.shape[1], -1)
    counts = np.unique(colours, axis=0, return_counts=True)[1]
    return float(np.sort(counts)[-count:].sum() / len(colours))


def resized(image: Image.Image, size: int | None) -> Pixels:
    """The whole image, squashed to a square: cropping would cut off the cues in its corners."""
    if size is not None and image.size != (size, size):
        image = image.resize((size, size), Image.Resampling.BILINEAR)
    return np.asarray(image)


def fingerprint(values: Array) -> int:
    digest = hashlib.sha256(repr(values.shape).encode())
    digest.update(np.ascontiguousarray(values).data)
    return int.from_bytes(digest.digest()[:8])


def on_white(image: Image.Image) -> Image.Image:
    """RGB as a viewer shows it. What lies under transparent pixels is arbitrary."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


@contextmanager
def _alone_and_quietly() -> Iterator[None]:
    """We have a limit on pixels of our own, so Pillow's warning is not for the user."""
    with _one_huge_image, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        yield


def _convert(
    opened: Opened,
    regions: Sequence[Region | None],
    size: int | None,
    scales: Mapping[str, Scale],
    keep: bool,
) -> list[Decoded | str]:
    is_whole = regions[0] is None
    raster = opened.load(size if is_whole else None)
    header = opened.late_header() if opened.late_header else opened.header
    span, image, exact = None, None, None
    if isinstance(raster, Deep):
        values, exact = raster.values, raster.values if is_whole else None
        span = span_of(
            values if raster.opacity is None else values[raster.opacity > 0], raster.kind
        )
        image = _shallow(raster, scales[span.kind]) if span.kind in scales else None
    else:
        image = raster
    if image is not None:
        image = _halved(image) if image.width * image.height > _HALVED else on_white(image)
        if header.orientation in _UPRIGHT and not opened.upright:
            image = image.transpose(_UPRIGHT[header.orientation])

    def cut(region: Region | None) -> Decoded | str:
        part, own = image, header
        if region is not None:
            try:
                left, top, right, bottom = box = box_in(region, header)
            except Unreadable as error:
                return str(error)
            own = header._replace(width=right - left, height=bottom - top)
            part = image and image.crop([round(e * image.width / header.width) for e in box])  # type: ignore[arg-type]
        if part is None:
            return Decoded(None, 0, own, span, opened.tags, opened.remark)
        whole = np.asarray(part)
        pixels = whole if size is None or part.size == (size, size) else resized(part, size)
        mark = fingerprint(whole if exact is None else exact)
        is_full = is_whole and part.width * part.height == header.width * header.height
        kept = whole if keep and is_full and pixels is not whole else None
        return Decoded(pixels, mark, own, span, opened.tags, opened.remark, kept)

    return list(map(cut, regions))


def _shallow(deep: Deep, scale: Scale) -> Image.Image:
    image = Image.fromarray(scale.apply(deep.values, deep.inverted))
    if deep.opacity is not None:
        image.putalpha(Image.fromarray(Scale(0, 1).apply(deep.opacity)))
    return image


def _halved(image: Image.Image) -> Image.Image:
    small = Image.new("RGB", ((image.width + 1) // 2, (image.height + 1) // 2))
    for top in range(0, image.height, _STRIP_ROWS):
        strip = image.crop((0, top, image.width, min(top + _STRIP_ROWS, image.height)))
        small.paste(on_white(strip).reduce(2), (0, top // 2))
    # This frees the pixels, which the opened file would otherwise keep to the end.
    image.close()
    return small
