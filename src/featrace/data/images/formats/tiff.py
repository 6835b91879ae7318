"""TIFF: by Pillow at 8 bits, and by tifffile when deeper or in a layout that Pillow lacks."""

from contextlib import suppress
from functools import partial
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image

from featrace.data.images.formats.opened import MAX_PIXELS, TOO_LARGE, Deep, Opened, Unreadable
from featrace.data.images.formats.pillow import NOT_AN_IMAGE, open_common, open_image
from featrace.data.images.headers import SIDEWAYS, bare_header

_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_BYTE = 8
_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB = 0, 1, 2
_PREMULTIPLIED, _STRAIGHT_ALPHA = 1, 2
_MOST_SAMPLES = 4 * MAX_PIXELS


def is_tiff(start: bytes) -> bool:
    return start.startswith(_MARKS)


def open_tiff(file: IO[bytes], start: bytes, n_bytes: int, extension: str) -> Opened:
    by_pillow = None
    with suppress(Unreadable, ValueError):
        image: Any = open_image(file, start)
        by_pillow = open_common(file, start, n_bytes, extension)
        if max(image.tag_v2.get(ExifTags.Base.BitsPerSample, (1,))) <= _BYTE:
            return by_pillow

    import tifffile

    file.seek(0)
    page: Any = tifffile.TiffFile(file).pages.first
    if page.photometric not in (_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB):
        if by_pillow is None:
            raise Unreadable(NOT_AN_IMAGE)
        return by_pillow
    if page.size > _MOST_SAMPLES:
        raise Unreadable(TOO_LARGE)
    if by_pillow is not None:
        return Opened(by_pillow.header, partial(_load, page))
    orientation = str(int(page.tags.valueof("Orientation", 0)) or "")
    width, height = page.imagewidth, page.imagelength
    if orientation in SIDEWAYS:
        width, height = height, width
    mode = f"{page.samplesperpixel} x {page.dtype}"
    header = bare_header(width, height, n_bytes, mode, "TIFF", extension)
    return Opened(header._replace(orientation=orientation), partial(_load, page))


def _load(page: Any, size: int | None) -> Image.Image | Deep:
    # The axes are: separate planes, depth, rows, columns, samples side by side.
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    samples = np.moveaxis(planes, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    alpha = page.extrasamples[0] if page.extrasamples else None
    values, opacity = Deep.of(samples, has_alpha=alpha in (_PREMULTIPLIED, _STRAIGHT_ALPHA))
    if alpha == _PREMULTIPLIED and opacity is not None:
        divisor = np.where(opacity > 0, opacity, 1).reshape(*opacity.shape, *values.ndim // 3 * [1])
        straight = values / divisor
        if values.dtype.kind != "f":
            straight = straight.round().clip(None, np.iinfo(values.dtype).max)
        values = straight.astype(values.dtype)
    if page.photometric == _MIN_IS_WHITE:
        values = (1 if values.dtype.kind == "f" else 2**page.bitspersample - 1) - values
    return Deep(values, opacity)
