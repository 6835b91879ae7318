"""How a candidate's affected images differ in everything else.

An artefact falls on any picture of its class, and changes few things. A natural part of a class,
such as another pose or breed, is made of other pictures, and differs in nearly everything.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from featrace.arrays import Array, Pixels
from featrace.modalities.images.pixels.batch import flat
from featrace.modalities.images.pixels.composition import CELLS, composition, thumbnails
from featrace.modalities.images.scan.candidate import Candidate
from featrace.modalities.images.scan.flag.traits import LEAST_REST

_MOST_RIVALS = 500
_BATCH = 128
# The median of a squared standard normal.
_MEDIAN_SQUARE = 0.455


class Surroundings:
    """`table` and `labels` are those of the confirming rows, and `pixels` their shrunken images."""

    def __init__(self, table: Array, pixels: Pixels, labels: Array) -> None:
        self._labels, self._rivals = labels, len(np.unique(labels))
        parts = np.array_split(pixels, -(-len(pixels) // _BATCH))
        lights = np.concatenate([thumbnails(part) for part in parts])
        strengths = [_shared_layout(lights[labels == label]) for label in np.unique(labels)]
        # The weaker classes count, since a large mark on one class is no shared layout.
        self.alignment = float(np.quantile(strengths, 0.25, method="lower"))
        self._table = _Columns(rankdata(table, axis=0))
        # Ranks within each image are the same under any change of tone.
        self._layout = _Columns(rankdata(lights, axis=1))
        measures = np.concatenate([composition(part) for part in parts])
        self._composition = _Columns(rankdata(measures, axis=0))

    def around(self, candidate: Candidate) -> Candidate:
        own = np.flatnonzero(self._labels == candidate.target)
        others = np.flatnonzero(np.isin(self._labels, candidate.reference))
        others = others[:: 1 + len(others) // _MOST_RIVALS]
        marked, rest = own[candidate.affected[own]], own[~candidate.affected[own]]
        # An artefact on a whole class leaves only the other classes to compare it with.
        alike, plain = (rest, rest) if len(rest) >= LEAST_REST else (others, own)
        context = replace(
            candidate.context,
            breadth=self._table.median_difference(marked, alike),
            content=self._layout.median_difference(marked, alike),
            composition=self._composition.mean_difference(marked, alike),
            plainness=self._table.median_difference(plain, others),
            alignment=self.alignment,
            rivals=self._rivals,
        )
        return replace(candidate, context=context)


class _Columns:
    """How two sets of rows differ: a d', less in quadrature what sampling alone would give."""

    def __init__(self, ranks: Array) -> None:
        # Doubled ranks are whole numbers, so a column that is constant has exactly no variance.
        values = 2 * ranks
        self._powers = np.hstack([values, values**2])

    def median_difference(self, first: Array, second: Array) -> float:
        squares, by_chance = self._squares(first, second)
        median = np.sort(squares)[len(squares) // 2]
        return float(np.sqrt(max(median - _MEDIAN_SQUARE * by_chance, 0)))

    def mean_difference(self, first: Array, second: Array) -> float:
        """No column counts for more than 1, since a mark or a frame changes a few of them."""
        squares, by_chance = self._squares(first, second)
        return float(np.sqrt(max(np.minimum(squares - by_chance, 1).mean(), 0)))

    def _squares(self, first: Array, second: Array) -> tuple[Array, float]:
        """The squared d' of each column that varies, and its mean if the sets are alike."""
        if min(len(first), len(second)) < 2:
            return np.zeros(1), 0.0
        moments = np.array([self._powers[own].sum(axis=0) / len(own) for own in (first, second)])
        means, squares = np.hsplit(moments, 2)
        variance = (squares - means**2).mean(axis=0)
        varying = variance > 0
        if not varying.any():
            return np.zeros(1), 0.0
        differences = (means[0] - means[1])[varying]
        return differences**2 / variance[varying], 1 / len(first) + 1 / len(second)


def _shared_layout(lights: Array) -> float:
    """The share of the light's pattern that all of a class's images have in common."""
    cells = flat(np.indices((CELLS, CELLS)))
    # A sky above the ground is no layout.
    plane = np.linalg.qr(np.vstack([np.ones(CELLS**2), cells]).T)[0]
    pattern = lights - lights @ plane @ plane.T
    common = np.square(pattern.mean(axis=0)).sum() / (np.square(pattern).sum(axis=1).mean() + 1)
    return float(common - 1 / len(lights))
