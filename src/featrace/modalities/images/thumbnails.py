"""The copies of images that a run keeps for its report, within a budget of bytes.

The samples in galleries are read again, at a size at which an artefact can be checked by eye. The
next thousand or so are read at a size at which a label or a duplicate can be judged. Many more get
a small copy from the pixels that are in memory anyway.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from PIL import Image

from featrace.arrays import Array, Pixels
from featrace.errors import InputError
from featrace.modalities.base import PREVIEW_COLUMNS
from featrace.modalities.images.images import Images

_LARGE_SIDE, _MEDIUM_SIDE, _SMALL_SIDE, _DETAIL_SIDE = 448, 224, 96, 160
# The bytes that all copies may have taken by the end of each size.
_LARGE_BYTES, _MEDIUM_BYTES, _ALL_BYTES = 4_500_000, 11_500_000, 14_500_000
_MOST_MEDIUM, _MOST_COPIES = 1500, 5000
_LARGE_QUALITY, _MEDIUM_QUALITY, _SMALL_QUALITY = 85, 65, 75
# Up to this side, a copy for a gallery is exact: JPEG would blur a mark of a few pixels.
_LOSSLESS_SIDE = 96
# For a tiny image outside the galleries. The usual subsampling would lose a faint coloured mark.
_NEARLY_EXACT = {"quality": 95, "subsampling": 0}
_SKETCH_SIDE = 6
# Most of an image's overall brightness is taken out, or it would outweigh the arrangement.
_BRIGHTNESS_REMOVED = 0.7


@dataclass(frozen=True)
class _Copy:
    """`detail` is a part of the file at its own resolution, if `image` had to be shrunk."""

    row: int
    large: bool
    image: bytes
    detail: bytes = b""


def thumbnails_table(
    images: Images, masks: Array | None, shown: Array, others: Array, boxes: dict[int, Array]
) -> pd.DataFrame:
    """`others` are in order of interest. `mask` holds a square of bytes, or none."""
    sizes, order = images.sizes(), pd.unique(np.concatenate([shown, others]))
    tiers: list[tuple[int, int, Callable[[int], _Copy]]] = [
        (len(shown), _LARGE_BYTES, lambda row: _large(images, row, sizes[row], boxes.get(row))),
        (_MOST_MEDIUM, _MEDIUM_BYTES, lambda row: _medium(images, row, sizes[row])),
        (_MOST_COPIES, _ALL_BYTES, lambda row: _small(images, row)),
    ]
    copies, spent = list[_Copy](), 0
    for most, budget, copy_of in tiers:
        for row in order[len(copies) : most].tolist():
            copy = copy_of(row)
            if (total := spent + len(copy.image) + len(copy.detail)) > budget:
                break
            copies.append(copy)
            spent = total
    rows = [(*vars(copy).values(), _mask(masks, copy.row)) for copy in copies]
    return pd.DataFrame(rows, columns=list(PREVIEW_COLUMNS)).astype(PREVIEW_COLUMNS)


def sketches(images: Images) -> Array:
    """Each image at 6 x 6: its colours and their arrangement."""
    small = [
        Image.fromarray(image.transpose(1, 2, 0)).resize((_SKETCH_SIDE,) * 2, Image.Resampling.BOX)
        for image in images.small
    ]
    matrix = np.array(small, np.float32).reshape(len(small), -1)
    return np.asarray(matrix - _BRIGHTNESS_REMOVED * matrix.mean(axis=1, keepdims=True))


def _large(images: Images, row: int, size: Array, box: Array | None) -> _Copy:
    """Shrinking hides small marks, noise and blur, so their examples keep a part at full size."""
    shrunk, detail = size.max() > _LARGE_SIDE, b""
    try:
        whole = not shrunk or box is not None
        image = Image.fromarray(images.reader.read(row, None if whole else _LARGE_SIDE))
    except InputError:
        # A file that has gone since it was audited must not cost the results.
        return _small(images, row)
    if shrunk:
        if box is not None:
            centre = size / 2 if np.isnan(box).any() else (box[:2] + box[2:]) / 2
            detail = _encoded(_window(image, centre), "PNG")
        width, height = np.rint(size * _LARGE_SIDE / size.max()).clip(1).astype(int)
        image = image.resize((int(width), int(height)), Image.Resampling.LANCZOS)
    kind = "PNG" if size.max() <= _LOSSLESS_SIDE else "JPEG"
    return _Copy(row, True, _encoded(image, kind, quality=_LARGE_QUALITY), detail)


def _medium(images: Images, row: int, size: Array) -> _Copy:
    """It is squashed to a square, as a small one is."""
    if (side := min(int(size.max()), _MEDIUM_SIDE)) <= min(images.size, _SMALL_SIDE):
        return _small(images, row, **_NEARLY_EXACT)
    try:
        image = Image.fromarray(images.reader.read(row, side))
    except InputError:
        return _small(images, row)
    return _Copy(row, False, _encoded(image, "JPEG", quality=_MEDIUM_QUALITY, optimize=True))


def _window(image: Image.Image, centre: Array) -> Image.Image:
    side = np.minimum(_DETAIL_SIDE, image.size)
    left, top = np.clip(centre - side / 2, 0, image.size - side).astype(int)
    return image.crop((left, top, left + side[0], top + side[1]))


def _small(images: Images, row: int, **options: int) -> _Copy:
    """It stays squashed to a square. The page stretches it back."""
    pixels: Pixels = np.ascontiguousarray(images.small[row].transpose(1, 2, 0))
    image = Image.fromarray(pixels)
    image.thumbnail((_SMALL_SIDE, _SMALL_SIDE))
    options = {"quality": _SMALL_QUALITY, "optimize": True} | options
    return _Copy(row, False, _encoded(image, "JPEG", **options))


def _encoded(image: Image.Image, kind: str, **options: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def _mask(masks: Array | None, row: int) -> bytes:
    if masks is None or np.isnan(masks[row]).any():
        return b""
    return bytes(np.rint(255 * masks[row].clip(0, 1)).astype(np.uint8).tobytes())
