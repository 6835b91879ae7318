"""Columns of metadata that go with the class, and the other cues that go with those columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from featrace.arrays import Array
from featrace.cues.cue import WHOLE_CLASS, Cue
from featrace.cues.description import Description
from featrace.cues.families import family_named
from featrace.data.split import Split
from featrace.data.wording import natural_order
from featrace.represent.metadata import INDIVIDUAL, SOURCE
from featrace.represent.representation import Column, Representation
from featrace.stats.association import agreement
from featrace.stats.binomial import excess_bound, opposed_bounds
from featrace.stats.separation import Evidence

# The chance that sampling alone makes any column pass for tied.
_RISK = 0.05
# A tie is a share this much higher in a class than elsewhere, or a smaller share that is many
# times as high. Both are asked of lower bounds.
_LARGE_EXCESS = 0.2
_SMALL_EXCESS, _LARGE_RATIO = 0.03, 4
# A value counts for a class if it is this many times as common there as elsewhere.
_ENRICHED = 1.5
_MOST_NAMED_VALUES = 3
_MOST_CUES = 8
_MANY_KINDS = 8
# A cue goes with a column that explains this share of who carries it within the classes.
_LEAST_EXPLAINED, _BY_CHANCE = 0.15, 1e-4
_SAME_CARRIERS = 0.7
_MOST_COMPARED_VALUES = 30


@dataclass(frozen=True, eq=False)
class Tie:
    """The `values` of a column that are commoner in class `target` than in the others.

    They were chosen on the discovering rows, and `evidence` comes from the confirming ones.
    carriers: (N,), which samples have one of them.
    """

    column: Column
    target: int
    values: tuple[str, ...]
    carriers: Array
    evidence: Evidence

    @property
    def holds(self) -> bool:
        excess, ratio = self.evidence.excess, self.evidence.ratio
        return excess > _LARGE_EXCESS or (excess > _SMALL_EXCESS and ratio > _LARGE_RATIO)

    @property
    def exclusive(self) -> bool:
        """Whether the class has these values throughout, and no other class has them."""
        return self.evidence.share >= WHOLE_CLASS and self.evidence.other_share <= 1 - WHOLE_CLASS

    @property
    def in_words(self) -> str:
        names = [value or "missing" for value in self.values]
        if len(names) > _MOST_NAMED_VALUES:
            return f"{', '.join(names[:2])} or {len(names) - 2:,} other values"
        return " or ".join(names)


def find_ties(metadata: Representation | None, labels: Array, split: Split) -> list[Tie]:
    """Every column against every class that is large enough to be searched."""
    if metadata is None or not len(split.discover):
        return []
    classes = np.intersect1d(labels[split.discover], labels[split.confirm])
    risk = _RISK / max(len(classes) * len(metadata.columns), 1)
    return [
        tie
        for column, codes in zip(metadata.columns, metadata.matrix.T, strict=True)
        for tie in _ties_of(column, codes, labels, classes, split, risk)
    ]


def metadata_cues(
    ties: list[Tie], labels: Array, rows: Array, classes: tuple[str, ...]
) -> list[Cue]:
    """A cue for each column's strongest tie, and for each class with a source of its own."""
    held = sorted((tie for tie in ties if tie.holds), key=_strength, reverse=True)
    chosen: list[Tie] = []
    for tie in held:
        same = [old for old in chosen if old.column is tie.column]
        told = any(
            abs(agreement(old.carriers[rows], tie.carriers[rows])) > WHOLE_CLASS for old in same
        )
        if not same or (tie.exclusive and tie.column.family == SOURCE and not told):
            chosen.append(tie)
        if len(chosen) == _MOST_CUES:
            break
    return [
        _as_cue(tie, [t for t in held if t.column is tie.column], labels, rows, classes)
        for tie in chosen
    ]


def with_their_columns(
    cues: list[Cue], metadata: Representation | None, labels: Array, rows: Array
) -> list[Cue]:
    """The cues, each with the columns that go with it. They are compared on `rows`."""
    if metadata is None:
        return cues
    tied = [cue for cue in cues if cue.source == "metadata"]
    return [
        cue
        if cue.source == "metadata"
        else replace(cue, columns=tuple(_columns_of(cue, metadata, tied, labels, rows)))
        for cue in cues
    ]


def _ties_of(
    column: Column, codes: Array, labels: Array, classes: Array, split: Split, risk: float
) -> Iterator[Tie]:
    size, first, second = len(column.levels), split.discover, split.confirm
    everyone = np.bincount(codes[first], minlength=size)
    for target in classes:
        own = np.bincount(codes[first[labels[first] == target]], minlength=size)
        others = everyone - own
        chosen = own * others.sum() > _ENRICHED * others * own.sum()
        chosen[np.argmax(own * others.sum() - others * own.sum())] = True
        in_class = labels[second] == target
        if in_class.all():
            continue
        values = sorted((column.levels[code] for code in np.flatnonzero(chosen)), key=natural_order)
        evidence = _evidence(chosen[codes[second]], in_class, risk)
        yield Tie(column, int(target), tuple(values), chosen[codes], evidence)


def _evidence(carries: Array, in_class: Array, risk: float) -> Evidence:
    own, others = carries[in_class], carries[~in_class]
    counts = own.sum(), len(own), others.sum(), len(others)
    low, high = opposed_bounds(*counts, risk)
    return Evidence(
        threshold=0.0,
        share=float(own.mean()),
        other_share=float(others.mean()),
        excess=float(excess_bound(*counts, risk)),
        ratio=float(low / high),
        effect=float(stats.norm.ppf(low) - stats.norm.ppf(high)),
        gap=0.0,
    )


def _strength(tie: Tie) -> tuple[float, float]:
    """Of two classes with mirrored ties, the one with the rarer values is named."""
    return round(tie.evidence.share - tie.evidence.other_share, 1), -float(tie.carriers.mean())


def _as_cue(
    tie: Tie, of_column: list[Tie], labels: Array, rows: Array, classes: tuple[str, ...]
) -> Cue:
    """A column that never goes against the class may restate it, and a patient is no shortcut."""
    role, carriers = tie.column.family, tie.carriers[rows]
    may_restate = np.mean(labels[rows][carriers] == tie.target) >= WHOLE_CLASS and (
        tie.exclusive or len(tie.values) > _MOST_NAMED_VALUES
    )
    # What goes against a column of species, or of earlier labels, is more likely a wrong label.
    name = classes[tie.target]
    may_restate |= len(tie.values) > _MANY_KINDS or (tie.values == (name,) and _is_a_word(name))
    doubtful = role == INDIVIDUAL or (may_restate and role != SOURCE)
    typical, claimed = np.zeros(len(labels), bool), np.zeros(len(labels), bool)
    for other in of_column:
        typical |= other.carriers & (labels == other.target)
        claimed |= other.carriers
    return Cue(
        description=Description("value", tie.column.name, value=tie.in_words),
        family=family_named(role),
        looks="undetermined" if doubtful else "artificial",
        doubt="subject" if doubtful else None,
        target=tie.target,
        scores=np.where(tie.carriers, 0.5, -0.5),
        evidence=tie.evidence,
        source="metadata",
        exceptions=None if doubtful else np.where(claimed & ~typical, 1.0, -1.0),
        columns=(tie.column.name,),
    )


def _is_a_word(name: str) -> bool:
    """Unrelated columns share codes such as 0 and 1, or yes and no."""
    return any(map(str.isalpha, name)) and name.lower() not in ("yes", "no", "true", "false")


def _columns_of(
    cue: Cue, metadata: Representation, tied: list[Cue], labels: Array, rows: Array
) -> Iterator[str]:
    """Two things that go with the class also go with each other, so the class is held fixed.

    Where neither varies within a class, all that can be seen is that the same samples have both.
    """
    rows = rows[~np.isnan(cue.scores[rows])]
    carriers = cue.carriers[rows]
    whole_classes = np.var(_within_classes(carriers, labels[rows])) < 1 - WHOLE_CLASS
    alike = {
        other.description.subject
        for other in tied
        if whole_classes and abs(agreement(carriers, other.carriers[rows])) > _SAME_CARRIERS
    }
    for column, codes in zip(metadata.columns, metadata.matrix[rows].T, strict=True):
        if column.name in alike or _explains(codes, carriers, labels[rows]):
            yield column.name


def _explains(codes: Array, carriers: Array, labels: Array) -> bool:
    """The adjusted R² and the F test of the column's values, in a regression beside the class."""
    commonest = np.argsort(-np.bincount(codes, minlength=1), kind="stable")[:_MOST_COMPARED_VALUES]
    values = np.column_stack([_within_classes(codes == code, labels) for code in commonest])
    wanted = _within_classes(carriers, labels)
    weights, _, rank, _ = np.linalg.lstsq(values, wanted, rcond=1e-6)
    freedom = len(wanted) - len(np.unique(labels))
    total, left = wanted @ wanted, np.square(wanted - values @ weights).sum()
    if not rank or freedom <= rank or not total:
        return False
    noise = max(left, total * np.finfo(float).eps) / (freedom - rank)
    by_chance = stats.f.sf((total - left) / rank / noise, rank, freedom - rank)
    return bool(1 - noise / (total / freedom) > _LEAST_EXPLAINED and by_chance < _BY_CHANCE)


def _within_classes(values: Array, labels: Array) -> Array:
    means = np.bincount(labels, values) / np.bincount(labels).clip(1)
    return np.asarray(values - means[labels])
