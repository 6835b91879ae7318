"""What the order of the files tells: which are frames of a video, and how alike the others are."""

import cv2
import numpy as np
from scipy.ndimage import uniform_filter1d

from featrace.arrays import Array, Pixels
from featrace.data.links import Links
from featrace.modalities.images.duplicates.overlay import Overlay

# Among some hundreds of pairs that should be unrelated, this many may be real copies.
COPIES_BY_CHANCE = 4
_UNRELATED_PAIRS = 300
# Files that follow each other are far likelier to be frames, so less is asked than of a copy.
_BARS = np.arange(0.4, 0.9, 0.025)
# The share of links between frames that mere likeness within a class may account for.
_FALSE_FRAMES = 0.05
# A blurred frame is bridged by looking further ahead.
_FURTHER_AHEAD = (2, 4)
# Among this many files in a row, this share must pass: a video has more than two frames.
_RUN, _OF_A_RUN = 9, 0.4
_WORTH_COMPARING = 0.2
_LIGHT_GRID = (4, 4)


class Sequence:
    """Images `grey` (N, S, S), sorted by class and then by name. The rows `known` set its bars.

    likeness: the similarity that unrelated images of a class can reach.
    """

    def __init__(self, grey: Pixels, labels: Array, overlay: Overlay, known: Array) -> None:
        self._labels, self._overlay = labels, overlay
        light = [cv2.resize(image, _LIGHT_GRID, interpolation=cv2.INTER_AREA) for image in grey]
        self._light = np.array(light, np.float32).reshape(len(grey), -1) + 1
        first, second = _half_a_class_apart(labels[known])
        similarity, self._unrelated = self._compared(known[first], known[second])
        self.likeness = float(np.sort(similarity)[:-COPIES_BY_CHANCE].max(initial=0))
        self._bars: dict[int, float] = {}

    def frames(self, rows: Array, copy: float) -> Links:
        """Links from each of `rows` to the next. Any pair above the similarity `copy` is one.

        The first call must be for the known rows, since later ones keep its bars.
        """
        first, similarity, in_video = self._looking_ahead(rows, 1)
        # goes_on[k]: the file after k belongs to the same video.
        goes_on = np.zeros(len(rows), bool)
        goes_on[first[in_video]] = True
        for ahead in _FURTHER_AHEAD if in_video.any() else ():
            starts, _, bridged = self._looking_ahead(rows, ahead)
            goes_on[starts[bridged, None] + np.arange(ahead)] = True
        links = Links(first, first + 1, similarity)
        return links.only(goes_on[first] | (similarity > copy)).among(rows)

    def _looking_ahead(self, rows: Array, ahead: int) -> tuple[Array, Array, Array]:
        """Places in `rows`, the similarity to the file so far ahead, and if it is of one video."""
        labels = self._labels[rows]
        first = np.flatnonzero(labels[:-ahead] == labels[ahead:])
        similarity, continuity = self._compared(rows[first], rows[first + ahead])
        passing = (continuity[:, None] > _BARS).sum(axis=0) / max(len(first), 1)
        by_likeness = (self._unrelated[:, None] > _BARS).sum(axis=0) + 1
        trusted = by_likeness / (len(self._unrelated) + 1) <= _FALSE_FRAMES * passing
        passes = continuity > self._bars.setdefault(ahead, _BARS[trusted].min(initial=np.inf))
        in_a_run = uniform_filter1d(passes.astype(float), _RUN, mode="constant") > _OF_A_RUN
        return first, similarity, passes & in_a_run

    def _compared(self, first: Array, second: Array) -> tuple[Array, Array]:
        """The similarity as the images lie, and that less the relative change in their light.

        A copy may be recoloured, but the light hardly changes from one frame to the next.
        """
        maps, similarity = np.tile(np.eye(2, 3), (len(first), 1, 1)), np.zeros(len(first))
        near = self._overlay.glance(first, second, maps) > _WORTH_COMPARING
        similarity[near] = self._overlay.similarity(first[near], second[near], maps[near])
        one, other = self._light[first], self._light[second]
        change = 2 * np.abs(one - other).sum(axis=1) / (one + other).sum(axis=1)
        return similarity, similarity - change


def _half_a_class_apart(labels: Array) -> tuple[Array, Array]:
    sizes = np.bincount(labels)
    first = np.flatnonzero(sizes[labels] > 1)
    first = first[:: len(first) // _UNRELATED_PAIRS + 1]
    label = labels[first]
    start = np.searchsorted(labels, label)
    return first, start + (first - start + sizes[label] // 2) % sizes[label]
