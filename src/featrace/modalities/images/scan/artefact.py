"""A mark, a pattern or a processing that is correlated with the class."""

from dataclasses import dataclass

from featrace.arrays import Array, Pixels
from featrace.issues.feature import Doubt, Looks
from featrace.modalities.images.editing.editors import Editor
from featrace.modalities.images.pixels.batch import Scorer
from featrace.modalities.images.scan.description import Description
from featrace.modalities.images.scan.families import Family
from featrace.stats.separation import Separation


@dataclass(frozen=True, eq=False)
class Artefact:
    """Its meaning is in `description`. Its `name` is for people, and no code reads it.

    target: the class that it marks. scores: (N,), above zero for the affected images.
    gauge: its strength in new images. editors: take it out or shuffle it.
    picture: (3, H, W), its template, map or spectrum. template: a fixed mark's values.
    survives: whether the model's input still shows it; None if that cannot be told.
    probability: that it is no part of what the classes mean.
    boxes: (N, 4), left, top, right and bottom of a mark in the file's own pixels; NaN for none.
    """

    description: Description
    family: Family
    looks: Looks
    target: int
    scores: Array
    evidence: Separation
    probability: float
    gauge: Scorer | None = None
    editors: tuple[Editor, ...] = ()
    picture: Pixels | None = None
    template: Array | None = None
    survives: bool | None = True
    doubt: Doubt | None = None
    boxes: Array | None = None

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def flagged(self) -> bool:
        return self.looks == "artificial"

    @property
    def affected(self) -> Array:
        return self.scores > 0
