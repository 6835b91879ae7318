"""TIFF: by Pillow at 8 bits, and by tifffile when deeper or in a layout that Pillow lacks."""

from contextlib import suppress
from functools import partial
from typing import IO, Any

import numpy as np
from PIL import Image

from featrace.data.images.formats.opened import (
    FIRST_FRAME,
    MAX_PIXELS,
    TOO_LARGE,
    Deep,
    Opened,
    Unreadable,
)
from featrace.data.images.formats.pillow import NOT_AN_IMAGE, open_common
from featrace.data.images.headers import SIDEWAYS, bare_header

_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_BYTE = 8
_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB = 0, 1, 2
_PREMULTIPLIED, _STRAIGHT_ALPHA = 1, 2
_COLOURS = 3
_MOST_SAMPLES = 4 * MAX_PIXELS


def is_tiff(start: bytes) -> bool:
    return start.startswith(_MARKS)


def open_tiff(file: IO[bytes], start: bytes, n_bytes: int, extension: str) -> Opened:
    import tifffile

    pages = tifffile.TiffFile(file).pages
    page: Any = pages.first
    is_plain = page.photometric in (_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB)
    remark = _of_bands(page) if is_plain else ""
    by_pillow = None
    if not remark:
        with suppress(Unreadable, ValueError):
            by_pillow = open_common(file, start, n_bytes, extension)
    if by_pillow is not None and (not is_plain or np.max(page.bitspersample) <= _BYTE):
        return by_pillow
    if not is_plain:
        raise Unreadable(NOT_AN_IMAGE)
    if page.size > _MOST_SAMPLES:
        raise Unreadable(TOO_LARGE)
    if by_pillow is not None:
        return Opened(by_pillow.header, partial(_load, page), remark=by_pillow.remark)
    orientation = str(int(page.tags.valueof("Orientation", 0)) or "")
    width, height = page.imagewidth, page.imagelength
    if orientation in SIDEWAYS:
        width, height = height, width
    mode = f"{page.samplesperpixel} x {page.dtype}"
    header = bare_header(width, height, n_bytes, mode, "TIFF", extension)
    remark = remark or (FIRST_FRAME if pages.is_multipage or page.imagedepth > 1 else "")
    return Opened(header._replace(orientation=orientation), partial(_load, page), remark=remark)


def _alpha(page: Any) -> int | None:
    kinds = page.extrasamples[:1]
    return kinds[0] if kinds and kinds[0] in (_PREMULTIPLIED, _STRAIGHT_ALPHA) else None


def _is_spectral(page: Any) -> bool:
    """True for bands that the file does not call red, green and blue, or grey and alpha."""
    bands = page.samplesperpixel
    return page.photometric != _RGB and bands > 1 and (_alpha(page) is None or bands > 2)


def _of_bands(page: Any) -> str:
    bands = page.samplesperpixel
    if _is_spectral(page) and bands != _COLOURS:
        return f"the {bands} bands were averaged in three runs, shown as red, green and blue"
    shown = _COLOURS + (_alpha(page) is not None)
    return f"of the {bands} bands, only red, green and blue were read" if bands > shown else ""


def _load(page: Any, size: int | None) -> Image.Image | Deep:
    # The axes are: separate planes, depth, rows, columns, samples side by side.
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    samples = np.moveaxis(planes, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    alpha = _alpha(page)
    if _is_spectral(page):
        runs = np.array_split(
            np.arange(max(samples.shape[2], _COLOURS)) % samples.shape[2], _COLOURS
        )
        means = [samples[..., run].mean(axis=2, dtype=np.float32) for run in runs]
        samples, alpha = np.dstack(means).astype(samples.dtype), None
    values, opacity, *_ = Deep.of(samples, has_alpha=alpha is not None)
    if alpha == _PREMULTIPLIED and opacity is not None:
        divisor = np.where(opacity > 0, opacity, 1).reshape(*opacity.shape, *values.ndim // 3 * [1])
        straight = values / divisor
        if values.dtype.kind != "f":
            straight = straight.round().clip(None, np.iinfo(values.dtype).max)
        values = straight.astype(values.dtype)
    if page.photometric == _MIN_IS_WHITE:
        values = (1 if values.dtype.kind == "f" else 2**page.bitspersample - 1) - values
    return Deep(values, opacity)
