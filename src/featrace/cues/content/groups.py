"""The groups that cues made of content divide each class into: typical samples and exceptions."""

from collections.abc import Sequence

import numpy as np

from featrace.arrays import Array
from featrace.cues.content.content import NOT_EXAMINED, Content
from featrace.cues.cue import Cue
from featrace.data.dataset import Dataset
from featrace.stats.accuracy import Sample
from featrace.stats.association import agreement

# A group counts as this many samples more than it has, so that one image never carries a class.
_DAMPING = 2
# Classes with fewer exceptions than this among the scored rows are scored together.
_LEAST_ALONE = 5
SAME_SAMPLES = 0.6
_MOST_CLASSES_NAMED = 4


def balanced_away(cues: Sequence[Cue]) -> list[Cue]:
    """The cues that a model should do without, and that only their exceptions can price."""
    return [cue for cue in cues if cue.content and cue.flagged]


def go_together(cue: Cue, other: Cue, labels: Array) -> bool:
    """Whether, within the classes, `other` sets apart the exceptions of `cue`."""
    assert cue.content is not None
    sides = cue.content.sides
    rows = np.flatnonzero((sides != NOT_EXAMINED) & ~np.isnan(other.scores))
    if not len(rows):
        return False
    within = [
        values
        - (np.bincount(labels[rows], values) / np.bincount(labels[rows]).clip(1))[labels[rows]]
        for values in (sides[rows] == other.target, other.carriers[rows])
    ]
    return abs(agreement(*within)) >= SAME_SAMPLES


def traces_of(cue: Cue, others: Sequence[Cue], labels: Array) -> list[Cue]:
    """What comes with this content, such as a style's palette. Unnamed, it explains nothing."""
    if cue.content is None or not (cue.content.naming or cue.content.in_background):
        return []
    found = (other for other in others if other.flagged and not other.content)
    return [
        other for other in found if not other.own_shuffle and _follows(cue.content, other, labels)
    ]


def _follows(content: Content, other: Cue, labels: Array) -> bool:
    """Whether, among the exceptions, `other` goes with the side and not with the class."""
    rows = np.flatnonzero((content.sides != NOT_EXAMINED) & ~np.isnan(other.scores))
    odd, there = content.odd(labels)[rows], content.sides[rows] == other.target
    gaps = []
    for kind in (odd, ~odd):
        parts = [other.carriers[rows][kind & side] for side in (there, ~there)]
        gaps.append(parts[0].mean() - parts[1].mean() if all(map(len, parts)) else 0)
    return bool(gaps[0] > gaps[1] / 3 > 0)


def patterns(cues: Sequence[Cue], labels: Array) -> Array:
    """For each sample, a bit for each cue that it goes against.

    Those that go against several, and are too few to be a group, count under the first.
    """
    odd = [cue.content.odd(labels) for cue in cues if cue.content]
    bits = sum((mask << bit for bit, mask in enumerate(odd)), np.zeros_like(labels))
    _, group, sizes = np.unique(labels << len(odd) | bits, return_inverse=True, return_counts=True)
    return np.asarray(np.where(sizes[group] < _LEAST_ALONE, bits & -bits, bits))


def group_names(cues: Sequence[Cue], dataset: Dataset) -> Array | None:
    """Each sample's group. Many classes share theirs, or each would be too small to judge."""
    if not cues:
        return None
    pairs, index = np.unique(
        np.c_[dataset.labels, patterns(cues, dataset.labels)], axis=0, return_inverse=True
    )
    names = [_in_words(bits, len(cues)) for bits in pairs[:, 1]]
    if len(dataset.classes) <= _MOST_CLASSES_NAMED:
        names = [
            f"{dataset.classes[k]}: {name}" for k, name in zip(pairs[:, 0], names, strict=True)
        ]
    return np.asarray(np.array(names)[index.ravel()])


def balancing_weights(cues: Sequence[Cue], labels: Array, rows: Array) -> Array:
    """For `rows`: the same total for each class and, nearly, for its groups. Their mean is 1."""
    groups = np.unique(np.c_[labels, patterns(cues, labels)][rows], axis=0, return_inverse=True)[
        1
    ].ravel()
    weights = 1 / (np.bincount(groups) + _DAMPING)[groups]
    weights /= np.bincount(labels[rows], weights)[labels[rows]]
    return np.asarray(weights / weights.mean())


def even_sample(cues: Sequence[Cue], dataset: Dataset, rows: Array, odds: float = 1) -> Sample:
    """`rows`, weighed as if each class had `odds` exceptions to each typical sample."""
    labels, bits = dataset.labels[rows], patterns(cues, dataset.labels)[rows]
    groups, index, sizes = np.unique(
        np.c_[labels, bits], axis=0, return_inverse=True, return_counts=True
    )
    shares = odds ** np.array([int(own).bit_count() for own in groups[:, 1]], float)
    shares /= np.bincount(groups[:, 0], shares)[groups[:, 0]]
    groups[(sizes < _LEAST_ALONE) & (groups[:, 1] > 0), 0] = -1
    strata = np.unique(groups, axis=0, return_inverse=True)[1].ravel()
    sample = Sample.of(strata[index.ravel()], dataset.clusters[rows])
    return sample.weighed(np.bincount(strata, shares))


def without_the_doubtful(cue: Cue, labels: Array, rows: Array) -> Array:
    """Which of `rows` are typical, or in the plainer half of their class's exceptions."""
    assert cue.content is not None and cue.exceptions is not None
    odd, against = cue.content.odd(labels)[rows], cue.exceptions[rows]
    kept = ~odd
    for label in np.unique(labels[rows][odd]):
        own = odd & (labels[rows] == label)
        kept |= own & (against >= np.median(against[own]))
    return np.asarray(kept)


def _in_words(bits: int, n_cues: int) -> str:
    if not bits:
        return "typical"
    numbers = [str(bit + 1) for bit in range(n_cues) if bits >> bit & 1]
    return "exceptions" if n_cues == 1 else f"exceptions to cue {' and '.join(numbers)}"
