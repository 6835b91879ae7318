"""The formats that Pillow opens. It keeps only 8 bits of colour, so deeper files get help."""

import struct
from collections.abc import Sequence
from functools import cache, partial
from typing import IO, Any

import numpy as np
from PIL import Image, PngImagePlugin

from featrace.data.images.formats.opened import FIRST_FRAME, Deep, Opened, Unreadable
from featrace.data.images.headers import read_header

NOT_AN_IMAGE = "not an image in a format that featrace reads"
# Pillow would hand EPS and the like to other programs, so only these formats are tried.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "JPEG2000", "AVIF", "TGA")
_HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
_NOT_THIS_FORMAT = (SyntaxError, IndexError, TypeError, struct.error)
_PNG_DEPTH_AT = 24
_DEEP = 16
_BYTE_MAX, _WORD_MAX = 255, 65535
# A JPEG this many times the wanted size is decoded at a reduced scale.
_DRAFT_FROM = 4

# Editors write megabytes of XMP, and Pillow has only this setting to accept them. Its limit on
# all of a file's text together still holds.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY)


def open_common(file: IO[bytes], start: bytes, n_bytes: int, extension: str) -> Opened:
    is_heic = start[4:8] == b"ftyp" and start[8:12] in _HEIC_BRANDS and b"avif" not in start[:32]
    image = _open_heic(file) if is_heic else _open_image(file, start)
    header = partial(read_header, image, n_bytes, extension)
    # A camera's second frame is a preview.
    has_frames = image.format != "MPO" and getattr(image, "is_animated", False)
    remark = FIRST_FRAME if has_frames else ""
    if image.format == "PNG":
        deep = start[_PNG_DEPTH_AT] == _DEEP
        load = partial(_deep_png, file, image) if deep else partial(_load, image)
        return Opened(header(), load, late_header=header, remark=remark)
    if start.startswith(b"P6") and _largest_value(image) > _BYTE_MAX:
        return Opened(header(), partial(_deep_ppm, file, image))
    upright = is_heic or image.format == "TIFF"
    return Opened(header(), partial(_load, image), upright, remark=remark)


def is_drafted(sides: Sequence[int], size: int) -> bool:
    """Whether an image may be decoded at a reduced scale, when it is wanted at `size`."""
    return min(sides) >= _DRAFT_FROM * size


def _open_image(file: IO[bytes], start: bytes) -> Image.Image:
    """As `Image.open`, but for its warning about large images, which no thread can mute alone."""
    for factory, accepts in _plugins():
        if accepts is None or accepts(start) is True:
            file.seek(0)
            try:
                image: Image.Image = factory(file, "")
            except _NOT_THIS_FORMAT:
                continue
            return image
    raise Unreadable(NOT_AN_IMAGE)


def _load(image: Image.Image, size: int | None) -> Image.Image | Deep:
    if size is not None and is_drafted(image.size, size) and image.format != "HEIF":
        # Twice the size leaves the last step, and so the antialiasing, to our filter.
        image.draft(None, (2 * size, 2 * size))
    image.load()
    if image.mode == "F" or image.mode.startswith("I"):
        return Deep(np.asarray(image))
    return image


def _deep_png(file: IO[bytes], image: Image.Image, size: int | None) -> Deep:
    import imagecodecs

    file.seek(0)
    data = file.read()
    if b"eXIf" in data and "exif" not in image.info:
        # Pillow reaches what follows the pixels only by loading them.
        image.load()
    samples = imagecodecs.png_decode(data)
    return Deep.of(samples, has_alpha=samples.ndim == 3 and samples.shape[2] % 2 == 0)


def _largest_value(image: Any) -> int:
    arguments = image.tile[0].args
    return _BYTE_MAX if isinstance(arguments, str) else int(arguments[-1])


def _deep_ppm(file: IO[bytes], image: Any, size: int | None) -> Deep:
    file.seek(image.tile[0].offset)
    shape = (image.height, image.width, 3)
    samples = np.frombuffer(file.read(), ">u2", count=int(np.prod(shape))).reshape(shape)
    # Pillow brings a grey file's values to 16 bits in the same way.
    return Deep(np.rint(samples * (_WORD_MAX / _largest_value(image))).astype(np.uint16))


def _open_heic(file: IO[bytes]) -> Image.Image:
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise Unreadable("HEIC needs an extra: pip install 'featrace[heic]'") from None
    image: Image.Image = HeifImageFile(file)
    return image


@cache
def _plugins() -> tuple[Any, ...]:
    Image.init()
    return tuple(Image.OPEN[name] for name in _FORMATS if name in Image.OPEN)
