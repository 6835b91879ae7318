"""Images with and without an artefact: the comparison that shows what it is."""

from dataclasses import dataclass, replace

import numpy as np

from featrace.arrays import Array
from featrace.modalities.images.editing.editors import DONORS
from featrace.modalities.images.scan.artefact import Artefact

_MOST_VALUES = 2**22
_LEAST_IMAGES = 100
_ENOUGH_IN_CLASS = 25


@dataclass(frozen=True, eq=False)
class Contrast:
    """Rows with and without an `artefact` whose nature is not yet known.

    alike: rows without it from the affected images' own class, if it has enough; only then is
    `controlled` true, and the subject of the pictures no part of the comparison.
    """

    artefact: Artefact
    pixels: Array
    marked: Array
    unmarked: Array
    alike: Array
    controlled: bool
    donors: Array

    def seen_in(self, pixels: Array, rows: Array) -> "Contrast":
        """The same comparison in other `pixels`, which are those of the sorted `rows` alone."""
        parts = ("marked", "unmarked", "alike", "donors")
        indices = {part: np.searchsorted(rows, getattr(self, part)) for part in parts}
        artefact = replace(self.artefact, scores=self.artefact.scores[rows])
        return Contrast(artefact, pixels, controlled=self.controlled, **indices)

    def images(self, rows: Array) -> Array:
        most = max(_LEAST_IMAGES, _MOST_VALUES // self.pixels[0].size)
        return np.asarray(self.pixels[np.sort(rows[:most])], np.float32)

    def donor_images(self) -> Array:
        return np.asarray(self.pixels[self.donors], np.float32)


def contrast(artefact: Artefact, pixels: Array, labels: Array, rows: Array) -> Contrast:
    """`rows` come in random order, so that any leading part of a selection is a fair sample."""
    own, affected = labels[rows] == artefact.target, artefact.affected
    unmarked, alike = rows[~affected[rows]], rows[own & ~affected[rows]]
    controlled = len(alike) >= _ENOUGH_IN_CLASS
    return Contrast(
        artefact=artefact,
        pixels=pixels,
        marked=rows[own & affected[rows]],
        unmarked=unmarked,
        alike=alike if controlled else unmarked,
        controlled=controlled,
        donors=np.resize(rows, DONORS),
    )
