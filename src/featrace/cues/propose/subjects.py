"""What the subjects of the pictures account for, judged from thumbnails.

Among snapshots, no statistic parts two classes cleanly unless something was done to the images.
Among digits, garments, scans or textures, nearly every statistic does.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from featrace.arrays import Array
from featrace.cues.candidate import Candidate
from featrace.represent.pixels.planes import Planes, flat, measure

_CELLS = 5
# CIFAR-10's and BAR's classes stay under 0.16; digits and garments lie above 0.45.
_SHARED_LAYOUT = 0.2
# The overlap of two bell curves with a d' of 2.8.
_TAIL = 0.08
_RIVALS = 5


class Subjects:
    """Fitted on the rows in `select`, and judged on those in `confirm`."""

    def __init__(self, pixels: Array, labels: Array, select: Array, confirm: Array) -> None:
        self._fit, self._check = (measure(_glance, pixels, rows) for rows in (select, confirm))
        self._fit_labels, self._check_labels = labels[select], labels[confirm]
        strengths = [
            _layout_strength(self._fit[self._fit_labels == label, : _CELLS**2])
            for label in np.unique(self._fit_labels)
        ]
        # The weaker classes count, since a large mark on one class is no shared layout.
        self._aligned = bool(np.quantile(strengths, 0.25, method="lower") > _SHARED_LAYOUT)
        self._apart: dict[tuple[int, ...], bool] = {}

    def mark(self, candidate: Candidate) -> Candidate:
        pairs = [
            tuple(sorted((candidate.target, other))) for other in candidate.reference[:_RIVALS]
        ]
        for pair in set(pairs) - self._apart.keys():
            self._apart[pair] = self._differ_plainly(*pair)
        plain = bool(np.mean([self._apart[pair] for pair in pairs]) > 0.5)
        return replace(candidate, aligned=self._aligned, plain=plain)

    def _differ_plainly(self, first: int, second: int) -> bool:
        """Whether a thumbnail tells nearly all of one class from the other."""
        own, others = (self._fit[self._fit_labels == label] for label in (first, second))
        spread = np.cov(own.T, bias=True) + np.cov(others.T, bias=True)
        shrinkage = 0.02 + len(spread) / min(len(own), len(others))
        spread += np.diag(np.diag(spread) * shrinkage + 1e-3)
        direction = np.linalg.solve(spread, own.mean(axis=0) - others.mean(axis=0))
        high, low = (self._check[self._check_labels == c] @ direction for c in (first, second))
        return bool(np.quantile(high, _TAIL) > np.quantile(low, 1 - _TAIL))


@cache
def _shrinker(side: int, cells: int) -> Array:
    inside = np.arange(side) * cells // side == np.arange(cells)[:, None]
    return np.asarray(inside / inside.sum(axis=1, keepdims=True), np.float32)


def _glance(planes: Planes) -> Array:
    """A 5 x 5 grey thumbnail, the mean colour, and the contrast at two coarse scales."""
    height, width = planes.luma.shape[1:]
    small, larger = (
        _shrinker(height, cells) @ planes.luma @ _shrinker(width, cells).T for cells in (_CELLS, 8)
    )
    colour = flat(planes.opponent[:, 1:], 2).mean(axis=2)
    steps = np.abs(np.diff(np.diff(larger, axis=1), axis=2))
    contrasts = np.log([flat(small).std(axis=1) + 1, flat(steps).mean(axis=1) + 0.5]).T
    return np.hstack([flat(small), colour, contrasts]).astype(np.float64)


def _layout_strength(thumbnails: Array) -> float:
    """The share of the light's pattern that all of a class's images have in common."""
    cells = np.indices((_CELLS, _CELLS)).reshape(2, -1)
    # A sky above the ground is no layout.
    plane = np.linalg.qr(np.vstack([np.ones(_CELLS**2), cells]).T)[0]
    pattern = thumbnails - thumbnails @ plane @ plane.T
    common = np.square(pattern.mean(axis=0)).sum() / (np.square(pattern).sum(axis=1).mean() + 1)
    return float(common - 1 / len(thumbnails))
