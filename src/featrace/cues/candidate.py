"""A score that may mark a class: proposed on one half of the rows, and weighed on the other."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from featrace.arrays import Array
from featrace.cues.description import Description
from featrace.cues.detectors import Stamp
from featrace.cues.families import Family
from featrace.cues.flag.model import FLAGGED, probabilities
from featrace.cues.flag.rule import WIDEST_GAP, is_lopsided_with_a_gap
from featrace.cues.flag.traits import Context, Shape, weigh_scores
from featrace.modalities.images.pixels.planes import Scorer
from featrace.stats.separation import NO_EVIDENCE, Evidence, weigh

# The chance that sampling alone lifts any of some stated scores over the rule's limits.
RISK = 0.05


@dataclass(frozen=True, eq=False)
class Candidate:
    """A score on which class `target` may stand above the classes in `reference`.

    scorer: None unless it was found in pixels. promise: ranks candidates on the first half.
    support: where on its map the score looks.
    blended: the score mixes several statistics, of which the description names the strongest.
    scores, evidence, shape: from the confirming rows, once it is weighed.
    """

    family: Family
    description: Description
    target: int
    reference: Array = field(default_factory=lambda: np.zeros(0, int))
    scorer: Scorer | None = None
    promise: float = 0.0
    support: Array | None = None
    blended: bool = False
    context: Context = field(default_factory=Context)
    scores: Array = field(default_factory=lambda: np.zeros(0))
    evidence: Evidence = NO_EVIDENCE
    shape: Shape = field(default_factory=Shape)

    @property
    def row(self) -> dict[str, str | float]:
        """All that its flag depends on."""
        family = "stamp" if isinstance(self.scorer, Stamp) else self.family.name
        return {"family": family} | vars(self.evidence) | self.shape._asdict() | vars(self.context)

    @cached_property
    def probability(self) -> float | None:
        if self.scorer is None:
            return None
        return float(probabilities({name: np.array([v]) for name, v in self.row.items()})[0])

    @property
    def flagged(self) -> bool:
        if self.probability is None:
            return is_lopsided_with_a_gap(self.evidence, self.family.name == "size")
        return self.probability >= FLAGGED

    @property
    def has_gap(self) -> bool:
        return self.evidence.gap < WIDEST_GAP

    @cached_property
    def carriers(self) -> Array:
        return self.scores > self.evidence.threshold

    def weighed(self, scores: Array, labels: Array, risk: float = RISK) -> "Candidate":
        """With the evidence of `scores`. `risk` is for a score that is not found in pixels."""
        own, others = scores[labels == self.target], scores[np.isin(labels, self.reference)]
        evidence, shape = NO_EVIDENCE, Shape()
        if min(len(own), len(others)) >= 2 and self.scorer is None:
            evidence = weigh(own, others, risk, WIDEST_GAP)
        elif min(len(own), len(others)) >= 2:
            evidence, shape = weigh_scores(own, others)
        return replace(self, scores=scores, evidence=evidence, shape=shape)
