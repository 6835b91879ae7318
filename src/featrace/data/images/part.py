"""One split's images, decoded, with their labels still as names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from featrace.arrays import Array, Pixels
from featrace.data.imageset import ImageReader, Skipped


@dataclass(frozen=True, eq=False)
class Part:
    """The fields of `ImageSet`, and what came up in reading them."""

    pixels: Pixels
    labels: list[str]
    files: list[str]
    fingerprints: Array
    reader: ImageReader
    resized: bool
    checksums: Callable[[], Array]
    scales: Mapping[str, tuple[float, float]]
    headers: pd.DataFrame | None = None
    metadata: pd.DataFrame | None = None
    together: Array | None = None
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
