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
class Telling:
    """A probe's class-balanced accuracy on held-out backgrounds alone, and its 95% interval."""

    accuracy: float
    interval: tuple[float, float]
    chance: float

    @property
    def least_skill(self) -> float:
        """The share of the way from chance to certainty that it surely goes."""
        return (self.interval[0] - self.chance) / (1 - self.chance)


@dataclass(frozen=True, eq=False)
class Content:
    """`sides` (N,): the class that each sample looks like, going by the cue alone.

    classes: those that it concerns. in_background: the background shows it, and not the subject.
    """

    classes: Array
    sides: Array
    signs: Signs | None = None
    background: Telling | None = None
    in_background: bool = False
    naming: Naming | None = None

    def odd(self, labels: Array) -> Array:
        """Which samples are exceptions."""
        return np.asarray((self.sides != labels) & (self.sides != NOT_EXAMINED))
