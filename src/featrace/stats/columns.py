"""Which values of a column are correlated with a class, or with a mask within the classes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from featrace.arrays import Array
from featrace.data.columns import Column
from featrace.data.split import Split
from featrace.data.wording import natural_order
from featrace.stats.binomial import excess_bound, opposed_bounds
from featrace.stats.separation import Separation

# The chance that sampling alone lifts any column's bounds over the truth.
_RISK = 0.05
# A value counts for a class if it is this many times as common there as elsewhere.
_ENRICHED = 1.5
_MOST_NAMED_VALUES = 3
_THROUGHOUT = 0.97
# A column goes with a mask if it explains this share of its variance within the classes.
_LEAST_EXPLAINED, _BY_CHANCE = 0.15, 1e-4
_MOST_COMPARED_VALUES = 30


@dataclass(frozen=True, eq=False)
class Association:
    """The values of a column that are commoner in class `target` than in the others.

    They were `chosen` on the selection rows, and `separation` comes from the confirmation rows.
    """

    column: Column
    target: int
    chosen: Array
    separation: Separation

    @property
    def affected(self) -> Array:
        """(N,), which samples have one of the values."""
        return np.asarray(self.chosen[self.column.codes])

    @property
    def values(self) -> list[str]:
        names = (self.column.levels[code] for code in np.flatnonzero(self.chosen))
        return sorted(names, key=natural_order)

    @property
    def exclusive(self) -> bool:
        """Whether the class has these values throughout, and no other class has them."""
        own = self.separation
        return own.share >= _THROUGHOUT and own.other_share <= 1 - _THROUGHOUT

    @property
    def strength(self) -> tuple[float, float]:
        """Of two classes with mirrored associations, the one with the rarer values comes first."""
        own = self.separation
        return round(own.share - own.other_share, 1), -own.other_share - own.share

    @property
    def in_words(self) -> str:
        names = [value or "missing" for value in self.values]
        if len(names) > _MOST_NAMED_VALUES:
            return f"{', '.join(names[:2])} or {len(names) - 2:,} other values"
        return " or ".join(names)


def associations(columns: Sequence[Column], labels: Array, split: Split) -> list[Association]:
    """Every column against every class that is large enough to be searched."""
    classes = np.unique(labels[split.selection])
    risk = _RISK / max(len(classes) * len(columns), 1)
    return [own for column in columns for own in _of_column(column, labels, classes, split, risk)]


def explains(codes: Array, mask: Array, labels: Array) -> bool:
    """The adjusted R² and the F test of a column's values, in a regression beside the class.

    Two things that go with the class also go with each other, so the class is held fixed.
    """
    commonest = np.argsort(-np.bincount(codes, minlength=1), kind="stable")[:_MOST_COMPARED_VALUES]
    values = np.column_stack([within_classes(codes == code, labels) for code in commonest])
    wanted = within_classes(mask, labels)
    weights, _, rank, _ = np.linalg.lstsq(values, wanted, rcond=1e-6)
    freedom = len(wanted) - len(np.unique(labels))
    total, left = wanted @ wanted, np.square(wanted - values @ weights).sum()
    if not rank or freedom <= rank or not total:
        return False
    noise = max(left, total * np.finfo(float).eps) / (freedom - rank)
    by_chance = stats.f.sf((total - left) / rank / noise, rank, freedom - rank)
    return bool(1 - noise / (total / freedom) > _LEAST_EXPLAINED and by_chance < _BY_CHANCE)


def within_classes(values: Array, labels: Array) -> Array:
    means = np.bincount(labels, values) / np.bincount(labels).clip(1)
    return np.asarray(values - means[labels])


def _of_column(
    column: Column, labels: Array, classes: Array, split: Split, risk: float
) -> Iterator[Association]:
    codes, size = column.codes, len(column.levels)
    first, second = split.selection, split.confirmation
    everyone = np.bincount(codes[first], minlength=size)
    for target in classes.tolist():
        own = np.bincount(codes[first[labels[first] == target]], minlength=size)
        others = everyone - own
        chosen = own * others.sum() > _ENRICHED * others * own.sum()
        chosen[np.argmax(own * others.sum() - others * own.sum())] = True
        separation = _separation(chosen[codes[second]], labels[second] == target, risk)
        yield Association(column, target, chosen, separation)


def _separation(affected: Array, in_class: Array, risk: float) -> Separation:
    own, others = affected[in_class], affected[~in_class]
    counts = own.sum(), len(own), others.sum(), len(others)
    low, high = opposed_bounds(*counts, risk)
    return Separation(
        threshold=0.0,
        share=float(own.mean()),
        other_share=float(others.mean()),
        excess=float(excess_bound(*counts, risk)),
        ratio=float(low / high),
        effect=float(stats.norm.ppf(low) - stats.norm.ppf(high)),
        gap=0.0,
    )
