"""A feature that may be spurious, and how it overlaps what earlier checks found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from featrace.arrays import Array
from featrace.checks.content.naming import Naming
from featrace.checks.content.sides import Rule, Sides
from featrace.checks.content.signs import Signs
from featrace.issues.feature import flagged_features
from featrace.issues.intervention import Edit
from featrace.issues.issue import Issue, Precedence
from featrace.stats.association import agreement
from featrace.stats.columns import within_classes

# What places the samples: the unnamed search, a named attribute, or a probe of the backgrounds.
Origin = Literal["search", "attribute", "background"]

# The correlation from which two features are on the same samples.
_SAME_SAMPLES = 0.6


@dataclass(frozen=True, eq=False)
class Candidate:
    origin: Origin
    rule: Rule
    sides: Sides
    classes: Array
    signs: Signs | None = None
    probability: float | None = None
    flagged: bool = False
    in_background: bool = False
    naming: Naming | None = None

    def goes_with(self, other: Issue) -> bool:
        """Whether `other` affects the samples on its own class's side."""
        return agreement(*self._shared(other)[1:]) >= _SAME_SAMPLES

    def is_set_apart_by(self, other: Issue, labels: Array) -> bool:
        """Whether, within the classes, `other` sets apart the counter-examples."""
        rows, *masks = self._shared(other)
        centred = [within_classes(mask, labels[rows]) for mask in masks if len(rows)]
        return bool(centred) and abs(agreement(*centred)) >= _SAME_SAMPLES

    def repeats(self, other: "Candidate") -> bool:
        return agreement(self.sides.odd, other.sides.odd) >= _SAME_SAMPLES or (
            self.naming is not None and self.naming == other.naming
        )

    def same_cause(
        self, issues: tuple[Issue, ...], labels: Array
    ) -> tuple[Sequence[Issue], Precedence]:
        """A style brings its palette with it. Without a name, content explains nothing."""
        others = [i for i, _ in flagged_features(issues) if i.kind and not i.only_if_used]
        if self.naming or self.in_background:
            return list(filter(self._is_followed_by, others)), Precedence.NAMED_CONTENT
        same = [own for own in others if self.is_set_apart_by(own, labels)]
        return same, Precedence.UNNAMED_CONTENT

    def _shared(self, other: Issue) -> tuple[Array, Array, Array]:
        """The rows that both examined, which are on the side of `other`, and which it affects."""
        rows = self.sides.examined[~np.isnan(other.scores[self.sides.examined])]
        return rows, np.isin(self.sides.side[rows], other.classes[:1]), other.affected[rows]

    def _is_followed_by(self, other: Issue) -> bool:
        """Whether, among the counter-examples, `other` goes with the side and not the class."""
        rows, there, affected = self._shared(other)
        gaps = []
        for kind in (self.sides.odd[rows], ~self.sides.odd[rows]):
            parts = [affected[kind & side] for side in (there, ~there)]
            gaps.append(parts[0].mean() - parts[1].mean() if all(map(len, parts)) else 0)
        return bool(gaps[0] > gaps[1] / 3 > 0)


def is_an_exact_edit(issue: Issue) -> bool:
    own = issue.intervention
    return bool(issue.kind) and isinstance(own, Edit) and own.mitigate and own.exact
