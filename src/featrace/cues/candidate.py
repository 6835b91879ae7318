"""A score that may mark a class: proposed on one half of the rows, and weighed on the other."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from featrace.arrays import Array
from featrace.cues.description import Description
from featrace.cues.families import Family
from featrace.cues.flag.rule import Limits, Row, is_flagged, limits_of, must_split
from featrace.represent.pixels.planes import Scorer
from featrace.stats.separation import NO_EVIDENCE, Evidence, weigh, weigh_split

# The chance that sampling alone lifts any of a scan's candidates over its family's limits.
RISK = 0.05


@dataclass(frozen=True, eq=False)
class Candidate:
    """A score on which class `target` may stand above the classes in `reference`.

    promise: ranks candidates on the first half. support: where on its map the score looks.
    blended: the score mixes several statistics, of which the description names the strongest.
    scores, evidence: from the confirming rows, once it is weighed. `Row` explains the rest.
    """

    family: Family
    description: Description
    target: int
    reference: Array
    scorer: Scorer | None = None
    promise: float = 0.0
    support: Array | None = None
    blended: bool = False
    crisp: bool = False
    aligned: bool = False
    plain: bool = False
    splits: bool = False
    scores: Array = field(default_factory=lambda: np.zeros(0))
    evidence: Evidence = NO_EVIDENCE

    @cached_property
    def row(self) -> Row:
        return Row(
            family=self.family.name,
            aligned=self.aligned,
            plain=self.plain,
            crisp=self.crisp,
            placed=self.support is not None,
            splits=self.splits,
            excess=self.evidence.excess,
            ratio=self.evidence.ratio,
            effect=self.evidence.effect,
            gap=self.evidence.gap,
        )

    @property
    def flagged(self) -> bool:
        return is_flagged(self.row)

    @property
    def must_split(self) -> bool:
        return must_split(self.row)

    @property
    def limits(self) -> Limits:
        return limits_of(self.row)

    @property
    def has_gap(self) -> bool:
        return self.evidence.gap < self.limits.gap

    @property
    def carriers(self) -> Array:
        return self.scores > self.evidence.threshold

    def weighed(
        self, scores: Array, labels: Array, risk: float, splits: bool = False
    ) -> "Candidate":
        """With the evidence of `scores`. With `splits`, of a gap within the class itself."""
        own, others = scores[labels == self.target], scores[np.isin(labels, self.reference)]
        if min(len(own), len(others)) < 2:
            evidence = NO_EVIDENCE
        elif splits:
            evidence = weigh_split(own, others, risk)
        else:
            evidence = weigh(own, others, risk, self.limits.gap)
        return replace(self, scores=scores, evidence=evidence, splits=splits)
