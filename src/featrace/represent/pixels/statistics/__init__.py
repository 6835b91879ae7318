"""The bank of per-image statistics, by family.

A family is a function from a batch to named (N,) values. Values are on a scale where natural
images are roughly bell-shaped, and are signed so that "high" is the usual side of an artefact.
"""

from collections.abc import Callable

import numpy as np

from featrace.arrays import Array
from featrace.represent.pixels.planes import Planes
from featrace.represent.pixels.statistics import colour, compression, layout, texture, tone

Family = Callable[[Planes], dict[str, Array]]

FAMILIES: dict[str, Family] = {
    "border": layout.border,
    "spot": layout.spots,
    "shading": layout.shading,
    "colour": colour.colour,
    "cast": colour.cast,
    "tone": tone.tone,
    "levels": tone.levels,
    "sharpness": texture.sharpness,
    "noise": texture.noise,
    "resampling": texture.resampling,
    "compression": compression.compression,
}


def table(planes: Planes, families: tuple[str, ...]) -> Array:
    """(N, statistics) of the given families, side by side."""
    columns = [values for family in families for values in FAMILIES[family](planes).values()]
    return np.stack(columns, axis=1, dtype=np.float32)


def names(family: str) -> list[str]:
    return list(FAMILIES[family](Planes(np.zeros((1, 3, 16, 16), np.uint8))))
