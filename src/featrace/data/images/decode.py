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
from featrace.data.images.content import Picture, Region, open_content
from featrace.data.images.depth import Scale, Span, span_of
from featrace.data.images.formats import Deep, Opened, Unreadable, open_picture
from featrace.data.images.formats.opened import TOO_LARGE
from featrace.data.images.headers import Header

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
_LEAST_BOX_SIDE = 4
_SAMPLED_SIDE = 64


class Decoded(NamedTuple):
    """`pixels` is (H, W, 3). An image deeper than 8 bits has only its `span` until it is scaled."""

    pixels: Pixels | None
    fingerprint: int
    header: Header
    span: Span | None
    tags: Mapping[str, str] | None


def decode(
    pictures: Sequence[Picture], size: int | None, scales: Mapping[str, Scale]
) -> list[Decoded | str]:
    """Each upright RGB image at `size`, or at its own size; or else the reason why not.

    `pictures` are one whole image, or regions of one file, which is decoded once for them all.
    """
    try:
        with open_content(pictures[0].content) as file:
            opened = open_picture(file, pictures[0])
            huge = opened.header.width * opened.header.height > _HUGE
            with _alone_and_quietly() if huge else nullcontext():
                return _convert(opened, [picture.region for picture in pictures], size, scales)
    except Unreadable as error:
        reason = str(error)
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
        left, top, right, bottom = _box(picture.region, header.width, header.height)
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
    opened: Opened, regions: Sequence[Region | None], size: int | None, scales: Mapping[str, Scale]
) -> list[Decoded | str]:
    is_whole = regions[0] is None
    raster = opened.load(size if is_whole else None)
    header = opened.late_header() if opened.late_header else opened.header
    span, deep_values = None, None
    if isinstance(raster, Deep):
        deep_values = raster.values
        span = span_of(deep_values if raster.opacity is None else deep_values[raster.opacity > 0])
        if span.kind not in scales:
            return [_unscaled(header, region, span, opened) for region in regions]
        raster = _shallow(raster, scales[span.kind])
    image = _halved(raster) if raster.width * raster.height > _HALVED else on_white(raster)
    if header.orientation in _UPRIGHT and not opened.upright:
        image = image.transpose(_UPRIGHT[header.orientation])

    results: list[Decoded | str] = []
    for region in regions:
        own_header = _header_of(header, region)
        if isinstance(own_header, str):
            results.append(own_header)
            continue
        part = image if region is None else _cropped(image, header, region)
        whole = np.asarray(part)
        pixels = whole if size is None or part.size == (size, size) else resized(part, size)
        exact = deep_values if deep_values is not None and is_whole else whole
        results.append(Decoded(pixels, fingerprint(exact), own_header, span, opened.tags))
    return results


def _unscaled(header: Header, region: Region | None, span: Span, opened: Opened) -> Decoded | str:
    own_header = _header_of(header, region)
    if isinstance(own_header, str):
        return own_header
    return Decoded(None, 0, own_header, span, opened.tags)


def _shallow(deep: Deep, scale: Scale) -> Image.Image:
    image = Image.fromarray(scale.apply(deep.values))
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


def _header_of(header: Header, region: Region | None) -> Header | str:
    """The header of a crop has the box's size. A box with next to nothing in it is no image."""
    if region is None:
        return header
    if not np.isfinite(region).all():
        return "its box has no finite edges"
    left, top, right, bottom = _box(region, header.width, header.height)
    if min(right - left, bottom - top) < _LEAST_BOX_SIDE:
        return f"its box is under {_LEAST_BOX_SIDE} pixels a side, or lies outside the image"
    return header._replace(width=right - left, height=bottom - top)


def _cropped(image: Image.Image, header: Header, region: Region) -> Image.Image:
    factor = image.width / header.width
    left, top, right, bottom = (
        round(factor * edge) for edge in _box(region, header.width, header.height)
    )
    return image.crop((left, top, right, bottom))


def _box(region: Region, width: int, height: int) -> tuple[int, int, int, int]:
    """Whole pixels, within the image."""
    sides = np.array([width, height, width, height])
    edges = np.array(region[:4]) * (sides if region.relative else 1)
    left, top, right, bottom = edges.round().clip(0, sides).astype(int).tolist()
    return left, top, right, bottom
