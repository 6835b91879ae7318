"""A score that may mark a class: proposed on one half of the rows, and weighed on the other."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from featrace.arrays import Array
from featrace.modalities.images.pixels.batch import Scorer
from featrace.modalities.images.scan.description import Description
from featrace.modalities.images.scan.detectors import Stamp
from featrace.modalities.images.scan.families import Family
from featrace.modalities.images.scan.flag.model import FLAGGED, probabilities
from featrace.modalities.images.scan.flag.traits import CLEAR_GAP, Context, Shape, weigh_scores
from featrace.stats.separation import NO_SEPARATION, Separation


@dataclass(frozen=True, eq=False)
class Candidate:
    """A score on which class `target` may stand above the classes in `reference`.

    promise: ranks candidates on the first half.
    support: where on its map the score looks.
    blended: the score mixes several statistics, of which the description names the strongest.
    scores, evidence, shape: from the confirming rows, once it is weighed.
    """

    family: Family
    description: Description
    target: int
    scorer: Scorer
    reference: Array = field(default_factory=lambda: np.zeros(0, int))
    promise: float = 0.0
    support: Array | None = None
    blended: bool = False
    context: Context = field(default_factory=Context)
    scores: Array = field(default_factory=lambda: np.zeros(0))
    evidence: Separation = NO_SEPARATION
    shape: Shape = field(default_factory=Shape)

    @property
    def row(self) -> dict[str, str | float]:
        """All that its flag depends on."""
        family = "stamp" if isinstance(self.scorer, Stamp) else self.family.name
        return {"family": family} | vars(self.evidence) | self.shape._asdict() | vars(self.context)

    @cached_property
    def probability(self) -> float:
        return float(probabilities({name: np.array([v]) for name, v in self.row.items()})[0])

    @property
    def flagged(self) -> bool:
        return self.probability >= FLAGGED

    @property
    def has_gap(self) -> bool:
        return self.evidence.gap < CLEAR_GAP

    @cached_property
    def affected(self) -> Array:
        return self.scores > self.evidence.threshold

    def weighed(self, scores: Array, labels: Array) -> "Candidate":
        own, others = scores[labels == self.target], scores[np.isin(labels, self.reference)]
        evidence, shape = NO_SEPARATION, Shape()
        if min(len(own), len(others)) >= 2:
            evidence, shape = weigh_scores(own, others)
        return replace(self, scores=scores, evidence=evidence, shape=shape)
