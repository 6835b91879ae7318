"""Labelled images in memory, and what their files said about them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import pandas as pd

from featrace.arrays import Array, Pixels


@dataclass(frozen=True)
class Skipped:
    file: str
    reason: str


class ImageReader(Protocol):
    """Reads images again from where they lie. Safe to call from several threads."""

    def read(self, row: int, size: int | None = None) -> Pixels:
        """Image `row` as (H, W, 3): squashed to a square of `size`, or at its own size."""

    def key(self, row: int) -> str:
        """A digest of all that settles the image's pixels, whatever its name or place."""


@dataclass(frozen=True, eq=False)
class ImageSet:
    """N images at the model's size S.

    pixels: (N, 3, S, S), held once; a memory map when they would not fit in memory.
    labels: (N,) indices into `classes`.
    files: paths relative to the folder that the user gave, or "#17" for row 17 of an array.
    fingerprints: (N,) uint64, equal for exact duplicates.
    headers: one row an image, None for arrays. Numeric columns `width`, `height`, `bytes` and
        `jpeg_quality` (NaN for other formats); text columns `mode`, `format`, `extension`,
        `subsampling`, `camera`, `software`, `orientation`, `icc_profile`, `dpi` ("" if absent).
    resized: whether any image's own size differs from S.
    metadata: one row an image, or None: the other columns of the label table, and DICOM's device
        and site tags. A column is numeric (NaN if absent) or text ("" if absent).
    together: (N,) text ids, or None. Images with one id, such as the crops of one photograph,
        must stay on one side of a split.
    checksums: gives (N,) uint64, of the bytes that the images were read from.
    scales: the values that became black and white, for each kind of image of over 8 bits.
    """

    pixels: Pixels
    labels: Array
    classes: tuple[str, ...]
    files: tuple[str, ...]
    fingerprints: Array
    reader: ImageReader
    resized: bool
    headers: pd.DataFrame | None = None
    metadata: pd.DataFrame | None = None
    together: Array | None = None
    checksums: Callable[[], Array] | None = None
    scales: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False)
class ImageSource:
    """All that the user pointed at. Every part has the classes and the size of `train`.

    layout: a sentence that says what was taken for the images, the labels and the splits.
    """

    train: ImageSet
    validation: ImageSet | None = None
    test: ImageSet | None = None
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    layout: str = ""
