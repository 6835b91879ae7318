"""What is known of a cue that is made of content, beyond what every cue has."""

from dataclasses import dataclass, field

import numpy as np

from featrace.arrays import Array
from featrace.cues.content.signs import Signs

NOT_EXAMINED = -1


@dataclass(frozen=True)
class Naming:
    """`words` by class. The AUROCs are from images that did not choose the words.

    for_the_cue: how well they tell the cue's sides apart. by_class_names: the classes' own names.
    """

    facet: str
    words: dict[int, str] = field(hash=False)
    for_the_cue: float
    by_class_names: float


@dataclass(frozen=True)
class Parts:
    """Held-out, class-balanced accuracy from each part of the images alone.

    distinct: how unlike the two parts are, from 0 to 1. Scenes and textures have no subject.
    """

    background: float
    subject: float
    chance: float
    distinct: float


@dataclass(frozen=True, eq=False)
class Content:
    """`sides` (N,): the class that each sample looks like, going by the cue alone.

    classes: those that it concerns. in_background: the background shows it, and not the subject.
    """

    classes: Array
    sides: Array
    signs: Signs | None = None
    parts: Parts | None = None
    in_background: bool = False
    naming: Naming | None = None

    def odd(self, labels: Array) -> Array:
        """Which samples are exceptions."""
        return np.asarray((self.sides != labels) & (self.sides != NOT_EXAMINED))
