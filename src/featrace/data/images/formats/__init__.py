"""Image files of each format, known by their content and opened by that format's library."""

from typing import IO

import numpy as np
from PIL import Image

from featrace.data.images.content import Picture
from featrace.data.images.formats.dicom import is_dicom, open_dicom
from featrace.data.images.formats.opened import Deep, Opened, Unreadable, check_pixels
from featrace.data.images.formats.pillow import open_common
from featrace.data.images.formats.tiff import is_tiff, open_tiff
from featrace.data.images.headers import bare_header

__all__ = ["Deep", "Opened", "Unreadable", "open_picture"]

# DICOM's mark follows a preamble of 128 bytes.
_START_BYTES = 132
_RGBA = 4


def open_picture(file: IO[bytes], picture: Picture) -> Opened:
    """Read the header, and leave the pixels until they are asked for.

    Raises:
        Unreadable: with the reason, for a file that is empty, too large or of no known format.
    """
    n_bytes = file.seek(0, 2)
    if not n_bytes:
        raise Unreadable("empty file")
    file.seek(0)
    if picture.raw:
        return _open_array(file)
    start = file.read(_START_BYTES)
    file.seek(0)
    if is_dicom(start):
        opened = open_dicom(file, n_bytes, picture.extension)
    elif is_tiff(start):
        opened = open_tiff(file, start, n_bytes, picture.extension)
    else:
        opened = open_common(file, start, n_bytes, picture.extension)
    check_pixels(opened.header.width, opened.header.height)
    return opened


def _open_array(file: IO[bytes]) -> Opened:
    values = np.load(file, allow_pickle=False)
    height, width, channels = values.shape
    if not np.isfinite(values).all():
        raise Unreadable("it has NaN or infinite values")
    raster: Image.Image | Deep
    if values.dtype == np.uint8:
        raster = Image.fromarray(values[..., 0] if channels == 1 else values)
    else:
        raster = Deep.of(values, has_alpha=channels == _RGBA)
    return Opened(bare_header(width, height, 0, "", "", ""), lambda size: raster)
