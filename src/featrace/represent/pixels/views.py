"""Looking at images before they are shrunk, where noise, seams and small print still show."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from joblib import cpu_count
from PIL import Image

from featrace.arrays import Array, Pixels
from featrace.progress import stage

_SIDE = 64


@dataclass(frozen=True)
class View:
    """A small image made from a full-size one. Unless it `keeps_texture`, it shows only marks."""

    name: str
    make: Callable[[Pixels, int], Pixels]
    keeps_texture: bool = False


def _centre(image: Pixels, side: int) -> Pixels:
    # On the 8 px grid, to keep JPEG's blocks in place.
    top, left = ((length - side) // 16 * 8 for length in image.shape[:2])
    return image[top : top + side, left : left + side]


def _corners(image: Pixels, side: int) -> Pixels:
    ends = np.r_[: side // 2, -(side // 2) : 0]
    return np.asarray(image[ends[:, None], ends])


def _detail(image: Pixels, side: int) -> Pixels:
    """The strength of the finest detail across the whole frame."""
    rough = np.abs(np.diff(np.diff(image.astype(np.int16), axis=0), axis=1)).clip(max=255)
    pooled = Image.fromarray(np.sqrt(255 * np.arange(256)).astype(np.uint8)[rough])
    return np.asarray(pooled.resize((side, side), Image.Resampling.BOX))


VIEWS = (
    View("centre", _centre, keeps_texture=True),
    View("corners", _corners),
    View("fine detail", _detail),
)


def native_views(original: Callable[[int], Pixels], rows: Array, shortest: int) -> Array:
    """(views, rows, 3, side, side). `shortest` is a side that nearly all images reach."""
    side = int(np.clip(shortest // 8 * 8, 16, _SIDE))
    views = np.empty((len(VIEWS), len(rows), 3, side, side), np.uint8)

    def fill(index: int) -> None:
        image = original(int(rows[index]))
        if min(image.shape[:2]) < side:
            missing = [(0, max(side - length, 0)) for length in image.shape[:2]]
            image = np.pad(image, [*missing, (0, 0)], mode="symmetric")
        for view, store in zip(VIEWS, views, strict=True):
            store[index] = view.make(image, side).transpose(2, 0, 1)

    with (
        stage("Reading at full size", len(rows)) as advance,
        ThreadPoolExecutor(min(cpu_count(), 8)) as pool,
    ):
        for _ in pool.map(fill, range(len(rows))):
            advance(1)
    return views
