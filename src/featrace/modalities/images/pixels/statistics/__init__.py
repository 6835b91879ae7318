"""The bank of per-image statistics, by family.

A family is a function from a batch to named (N,) values. Values are on a scale where natural
images are roughly bell-shaped, and are signed so that "high" is the usual side of an artefact.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from featrace.arrays import Array
from featrace.modalities.images.pixels.batch import ImageBatch
from featrace.modalities.images.pixels.statistics import (
    colour,
    compression,
    detail,
    layout,
    specks,
    structure,
    texture,
    tone,
)

Family = Callable[[ImageBatch], dict[str, Array]]

# These see the whole image, shrunk.
OF_THE_FRAME: dict[str, Family] = {
    "border": layout.border,
    "spot": layout.spots,
    "shading": layout.shading,
    "colour": colour.colour,
    "cast": colour.cast,
    "tone": tone.tone,
    "sharpness": texture.sharpness,
}
# These see its centre at the file's own resolution, since shrinking wipes out what they measure.
OF_THE_GRAIN: dict[str, Family] = {
    "levels": lambda batch: tone.levels(batch.centre),
    "noise": lambda batch: texture.noise(batch.centre),
    "resampling": lambda batch: texture.resampling(batch.centre),
    "compression": lambda batch: compression.compression(batch.centre),
    "detail": lambda batch: detail.detail(batch.crop),
}
# These see the whole image at the working size.
OF_THE_COPY: dict[str, Family] = {
    "structure": structure.structure,
    "specks": specks.specks,
    "extremes": tone.extremes,
}
FAMILIES = OF_THE_FRAME | OF_THE_GRAIN | OF_THE_COPY


def table(batch: ImageBatch, families: tuple[str, ...] = tuple(FAMILIES)) -> Array:
    """(N, statistics) of the given families, side by side."""
    found = [values for family in families for values in FAMILIES[family](batch).values()]
    return np.stack(found, axis=1, dtype=np.float32)


@cache
def columns() -> tuple[Array, Array]:
    """The family and the name of each column of the whole table."""
    blank = ImageBatch(np.zeros((1, 3, 16, 16), np.uint8))
    pairs = [(family, name) for family, measure in FAMILIES.items() for name in measure(blank)]
    return np.array([pair[0] for pair in pairs]), np.array([pair[1] for pair in pairs])


def in_the_frame() -> Array:
    """A mask of the columns that need only the shrunken image."""
    return np.isin(columns()[0], list(OF_THE_FRAME))
