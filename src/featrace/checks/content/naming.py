"""Which named attribute goes with the class: selected on one sample, and confirmed on another."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.checks.base import NO_VALUE, Namer


@dataclass(frozen=True)
class Limits:
    """Chosen so that two classes with 20% counter-examples pass nine times in ten.

    An attribute that is independent of the class then passes about twice in a thousand.
    """

    # Samples in all, and the least of each class.
    to_select: tuple[int, int] = (16, 5)
    to_confirm: tuple[int, int] = (40, 8)
    # A class's value is the one that it has most in excess of the others, in at least this share.
    typical: float = 0.3
    # The difference between two classes' shares, in the first sample and in the second.
    selected: float = 0.35
    confirmed: float = 0.39


_LIMITS = Limits()


@dataclass(frozen=True)
class Naming:
    """`words` has the value of the attribute `facet` that is typical of each class that has one."""

    facet: str
    words: dict[int, str] = field(hash=False)

    def pairs(self) -> Iterator[tuple[int, int]]:
        """The classes that it tells apart."""
        return (p for p in combinations(self.words, 2) if self.words[p[0]] != self.words[p[1]])

    def lead(self, logits: pd.DataFrame, first: int, second: int) -> Array:
        """By how much each sample has the value of the `first` class over that of the `second`."""
        return np.asarray(logits[self.words[first]] - logits[self.words[second]])


@dataclass(frozen=True, eq=False)
class Survey:
    """Two random samples of some classes. The namer sees the second only if the first shows a lead.

    backgrounds: the subjects are taken out first.
    """

    namer: Namer
    labels: Array
    selection: Array
    confirmation: Array
    backgrounds: bool = False

    @classmethod
    def of(cls, namer: Namer, labels: Array, rows: Array, backgrounds: bool = False) -> "Survey":
        """From the classes of `rows`, which are in random order."""
        place = pd.Series(rows).groupby(labels[rows]).cumcount().to_numpy()
        count = len(np.unique(labels[rows]))
        first, second = (max(n // count, k) for n, k in (_LIMITS.to_select, _LIMITS.to_confirm))
        later = (first <= place) & (place < first + second)
        return cls(namer, labels, rows[place < first], rows[later], backgrounds)

    @property
    def rows(self) -> Array:
        return np.concatenate([self.selection, self.confirmation])

    def logits(self, facet: str, rows: Array) -> pd.DataFrame:
        return self.namer.attributes(rows, self.backgrounds)[facet]

    def selected(self, among: Collection[str] | None = None) -> list[Naming]:
        """The attributes whose typical value differs between the classes, the clearest first."""
        labels, found = self.labels[self.selection], []
        for facet, logits in self.namer.attributes(self.selection, self.backgrounds).items():
            naming = Naming(facet, _typical_values(logits, labels))
            gap = _gap(naming, logits, labels)
            if gap >= _LIMITS.selected and (among is None or facet in among):
                found.append((gap, naming))
        return [naming for _, naming in sorted(found, key=lambda pair: -pair[0])]

    def is_of_the_majority(self, naming: Naming) -> bool:
        """Whether most samples of each class have its value, so that the others are a minority."""
        values, labels = self.logits(naming.facet, self.rows).idxmax(axis=1), self.labels[self.rows]
        return all(np.mean(values[labels == k] == word) >= 0.5 for k, word in naming.words.items())

    def confirmed(self, naming: Naming) -> Naming | None:
        """With the words that still hold in both samples together."""
        typical = _typical_values(self.logits(naming.facet, self.rows), self.labels[self.rows])
        held = Naming(naming.facet, {k: v for k, v in naming.words.items() if typical.get(k) == v})
        logits, labels = (
            self.logits(naming.facet, self.confirmation),
            self.labels[self.confirmation],
        )
        return held if _gap(held, logits, labels) >= _LIMITS.confirmed else None


def _typical_values(logits: pd.DataFrame, labels: Array) -> dict[int, str]:
    shares = pd.crosstab(labels, logits.idxmax(axis=1).to_numpy(), normalize="index")
    excess = (shares - shares.mean()).where(shares >= _LIMITS.typical)
    values = excess.dropna(how="all").idxmax(axis=1)
    return {int(label): str(value) for label, value in values.items() if value != NO_VALUE}


def _gap(naming: Naming, logits: pd.DataFrame, labels: Array) -> float:
    """How much more often a class has its own value than another class does, on average."""
    gaps = []
    for first, second in naming.pairs():
        leads = naming.lead(logits, first, second) > 0
        if (labels == first).any() and (labels == second).any():
            gaps.append(leads[labels == first].mean() - leads[labels == second].mean())
    return float(np.mean(gaps)) if gaps else 0.0
