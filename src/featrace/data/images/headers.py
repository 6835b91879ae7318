"""What a file says about itself. Any of it can give a class away."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin

# The luminance table of the JPEG standard (Annex K), which encoders scale to set their quality.
_STANDARD_TABLE = np.array(
    [
        [16, 11, 10, 16, 24, 40, 51, 61],
        [12, 12, 14, 19, 26, 58, 60, 55],
        [14, 13, 16, 24, 40, 57, 69, 56],
        [14, 17, 22, 29, 51, 87, 80, 62],
        [18, 22, 37, 56, 68, 109, 103, 77],
        [24, 35, 55, 64, 81, 104, 113, 92],
        [49, 64, 78, 87, 103, 121, 120, 101],
        [72, 92, 95, 98, 112, 100, 103, 99],
    ]
).ravel()
# The EXIF orientations that swap width and height.
SIDEWAYS = ("5", "6", "7", "8")
_SUBSAMPLING = {0: "4:4:4", 1: "4:2:2", 2: "4:2:0"}


class Header(NamedTuple):
    width: int
    height: int
    bytes: int
    jpeg_quality: float
    mode: str
    format: str
    extension: str
    subsampling: str
    camera: str
    software: str
    orientation: str
    icc_profile: str
    dpi: str


def read_header(image: Image.Image, n_bytes: int, extension: str) -> Header:
    """Call before a JPEG is loaded. Width and height are those of the upright picture."""
    exif = _exif(image)
    orientation = _text(exif.get(ExifTags.Base.Orientation))
    width, height = image.size
    # Pillow turns a TIFF upright by itself.
    if orientation in SIDEWAYS and image.format != "TIFF":
        width, height = height, width
    quality, subsampling = math.nan, ""
    if isinstance(image, JpegImagePlugin.JpegImageFile) and image.quantization:
        quality = _quality(tuple(image.quantization[min(image.quantization)]))
        subsampling = _SUBSAMPLING.get(JpegImagePlugin.get_sampling(image), "")
    profile = image.info.get("icc_profile")
    return Header(
        width,
        height,
        n_bytes,
        quality,
        image.mode,
        image.format or "",
        extension,
        subsampling,
        f"{_text(exif.get(ExifTags.Base.Make))} {_text(exif.get(ExifTags.Base.Model))}".strip(),
        _text(exif.get(ExifTags.Base.Software) or image.info.get("Software")),
        orientation,
        f"{len(profile)} bytes" if profile else "",
        _dpi(image.info.get("dpi")),
    )


def bare_header(
    width: int, height: int, n_bytes: int, mode: str, format: str, extension: str
) -> Header:
    """The header of a file that has no EXIF and the like."""
    return Header(width, height, n_bytes, math.nan, mode, format, extension, "", "", "", "", "", "")


def _exif(image: Image.Image) -> dict[int, Any]:
    if "exif" not in image.info and "xmp" not in image.info and image.format != "TIFF":
        return {}
    try:
        # A PNG's own method would decode the pixels first, whatever their number.
        exif = Image.Image.getexif(image)
        if image.format == "PNG" and "exif" in image.info:
            # It may have come to light since the last call, whose result Pillow keeps.
            late = Image.Exif()
            late.load(image.info["exif"])
            exif.update(late)
        tags = (ExifTags.Base[name] for name in ("Orientation", "Make", "Model", "Software"))
        return {tag: exif.get(tag) for tag in tags}
    except Exception:
        # Damaged metadata fails in many ways, and the picture beside it is still good.
        return {}


@lru_cache(maxsize=1024)
def _quality(table: tuple[int, ...]) -> float:
    """The libjpeg quality, 1 to 100, whose table is nearest to `table`."""
    quality = np.arange(1, 101)[:, None]
    percent = np.where(quality < 50, 5000 // quality, 200 - 2 * quality)
    tables = ((_STANDARD_TABLE * percent + 50) // 100).clip(1, 255)
    return float(1 + np.abs(tables - table).sum(axis=1).argmin())


def _text(value: object) -> str:
    if isinstance(value, bytes):
        value = value.decode("utf-8", "replace")
    return "" if value is None else str(value).strip("\0 ")[:80]


def _dpi(value: Any) -> str:
    try:
        return f"{float(value[0]):.0f}"
    except (TypeError, ValueError, LookupError, ZeroDivisionError):
        return ""
