"""An image whose header has been read, and the forms that its pixels take."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from PIL import Image

from featrace.arrays import Array
from featrace.data.images.headers import Header

MAX_PIXELS = 150_000_000
TOO_LARGE = f"past the limit of {MAX_PIXELS:,} pixels"
# Opaque at 8, 10 and 12 bits, which a 16-bit file may hold without scaling them up.
_SHALLOW_OPAQUE = (255, 1023, 4095)
_COLOURS = 3
FIRST_FRAME = "only the first frame was read"


class Unreadable(Exception):
    """A file gives no image. The message is the reason to list."""


class Deep(NamedTuple):
    """More than 8 bits a channel: `values` (H, W) or (H, W, 3), and `opacity` (H, W) in 0..1.

    kind: images of one kind share a scale. By default it goes by the type of `values`.
    inverted: low values are white.
    """

    values: Array
    opacity: Array | None = None
    kind: str = ""
    inverted: bool = False

    @classmethod
    def of(cls, samples: Array, has_alpha: bool = False) -> "Deep":
        """From (H, W) or (H, W, C): grey or RGB first, then alpha, then any other bands."""
        if samples.ndim == 2:
            return cls(samples)
        colours = _COLOURS if samples.shape[2] - has_alpha >= _COLOURS else 1
        values = samples[..., :_COLOURS] if colours == _COLOURS else samples[..., 0]
        if not has_alpha:
            return cls(values)
        alpha = samples[..., colours]
        opaque = 1.0 if alpha.dtype.kind == "f" else np.iinfo(alpha.dtype).max
        if alpha.max() in _SHALLOW_OPAQUE:
            opaque = alpha.max()
        if alpha.min() >= opaque:
            return cls(values)
        return cls(values, (alpha / np.float32(opaque)).clip(0, 1))


class Opened(NamedTuple):
    """`load(size)` gives the pixels, perhaps reduced towards `size`, and not yet turned upright.

    upright: True if the format's library turns the image by itself.
    tags: what the file says of the device and site that made it.
    late_header: reads the header again after `load`, where metadata may follow the pixels.
    remark: what of the file does not reach the pixels as it is.
    """

    header: Header
    load: Callable[[int | None], Image.Image | Deep]
    upright: bool = False
    tags: Mapping[str, str] | None = None
    late_header: Callable[[], Header] | None = None
    remark: str = ""


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Unreadable(f"{width:,} x {height:,} is {TOO_LARGE}")
