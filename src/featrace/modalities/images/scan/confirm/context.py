"""How a candidate's affected images differ in everything else.

An artefact falls on any picture of its class, and changes few things. A natural part of a class,
such as another pose or breed, is made of other pictures, and differs in nearly everything.
"""

from dataclasses import replace

import numpy as np
from PIL import Image
from scipy.stats import rankdata

from featrace.arrays import Array, Pixels
from featrace.modalities.images.pixels.batch import flat
from featrace.modalities.images.scan.candidate import Candidate

_CELLS = 5
_LEAST_REST = 5
_MOST_RIVALS = 500


class Surroundings:
    """`table` and `labels` are those of the confirming rows, and `pixels` their shrunken images."""

    def __init__(self, table: Array, pixels: Pixels, labels: Array) -> None:
        self._labels, self._rivals = labels, len(np.unique(labels))
        thumbnails = np.array([_thumbnail(image) for image in pixels])
        strengths = [_shared_layout(thumbnails[labels == label]) for label in np.unique(labels)]
        # The weaker classes count, since a large mark on one class is no shared layout.
        self.alignment = float(np.quantile(strengths, 0.25, method="lower"))
        self._table = rankdata(table, axis=0).astype(np.float32)
        # Ranks within each image are the same under any change of tone.
        self._layout = rankdata(thumbnails, axis=1).astype(np.float32)

    def around(self, candidate: Candidate) -> Candidate:
        own = np.flatnonzero(self._labels == candidate.target)
        others = np.flatnonzero(np.isin(self._labels, candidate.reference))
        others = others[:: 1 + len(others) // _MOST_RIVALS]
        marked, rest = own[candidate.affected[own]], own[~candidate.affected[own]]
        # An artefact on a whole class leaves only the other classes to compare it with.
        alike, plain = (rest, rest) if len(rest) >= _LEAST_REST else (others, own)
        context = replace(
            candidate.context,
            breadth=_difference(self._table[marked], self._table[alike]),
            content=_difference(self._layout[marked], self._layout[alike]),
            plainness=_difference(self._table[plain], self._table[others]),
            alignment=self.alignment,
            rivals=self._rivals,
        )
        return replace(candidate, context=context)


def _difference(first: Array, second: Array) -> float:
    """The median d' of the columns, less in quadrature what sampling alone would give."""
    if min(len(first), len(second)) < 2:
        return 0.0
    variance = (first.var(axis=0) + second.var(axis=0)) / 2
    varying = variance > 0
    if not varying.any():
        return 0.0
    squares = (first.mean(axis=0) - second.mean(axis=0))[varying] ** 2 / variance[varying]
    # 0.455 is the median of a squared standard normal.
    return float(np.sqrt(max(np.median(squares) - 0.455 * (1 / len(first) + 1 / len(second)), 0)))


def _thumbnail(image: Pixels) -> Array:
    green = Image.fromarray(image[1]).convert("F").resize((_CELLS, _CELLS), Image.Resampling.BOX)
    return np.asarray(green).ravel()


def _shared_layout(thumbnails: Array) -> float:
    """The share of the light's pattern that all of a class's images have in common."""
    cells = flat(np.indices((_CELLS, _CELLS)))
    # A sky above the ground is no layout.
    plane = np.linalg.qr(np.vstack([np.ones(_CELLS**2), cells]).T)[0]
    pattern = thumbnails - thumbnails @ plane @ plane.T
    common = np.square(pattern.mean(axis=0)).sum() / (np.square(pattern).sum(axis=1).mean() + 1)
    return float(common - 1 / len(thumbnails))
